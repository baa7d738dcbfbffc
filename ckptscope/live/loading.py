"""The real load of an artifact, or its real restore into another saved model."""

from __future__ import annotations

import re
from typing import Any

from ckptscope.findings import codes
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.live.process import JobError, PythonPath, Worker, local_path, start_worker
from ckptscope.model.artifact import Artifact
from ckptscope.model.load_trial import LoadTrial, Outcome
from ckptscope.storage import paths

_Job = tuple[str, dict[str, Any]]
_CALLS = {
    "read_checkpoint": "reading every tensor",
    "load_graph": "import_graph_def",
    "load_meta_graph": "import_meta_graph",
    "load_saved_model": "the SavedModel loader",
    "load_keras": "keras.models.load_model",
    "restore_names": "Saver.restore, into variables like its own",
    "restore_objects": "Checkpoint.restore, into objects like its own",
}
OUTCOMES: dict[str, Outcome] = {
    codes.LIVE_FAILED: "failed",
    codes.LIVE_CRASHED: "crashed",
    codes.LIVE_TIMEOUT: "timeout",
}


def weights_path(artifact: Artifact) -> str:
    """The local path that a restore is given."""
    if artifact.format.keras == "json":
        return local_path(artifact.location.files[-1].path)
    is_export = artifact.format.is_saved_model
    return local_path(paths.join(artifact.location.folder, "variables", "variables") if is_export else artifact.path)


def is_of_standalone_keras(artifact: Artifact) -> bool:
    """Whether Keras wrote it before it became part of TensorFlow."""
    version = artifact.keras.version if artifact.keras else None
    return bool(re.fullmatch(r"(0|1|2\.[0-3])\.[\d.]+", version or ""))


def keras_files(artifact: Artifact) -> dict[str, Any]:
    """What the worker needs to load a Keras model."""
    files = [local_path(file.path) for file in artifact.location.files]
    is_pair = artifact.format.keras == "json"
    return {
        "path": files[0] if is_pair else local_path(artifact.path),
        "is_json": is_pair,
        "json_weights": files[1] if is_pair and len(files) > 1 else None,
        "is_standalone": is_of_standalone_keras(artifact),
    }


def _load_job(artifact: Artifact) -> _Job | None:
    graph = artifact.graph
    if artifact.format.is_saved_model:
        tags = list(graph.tags) if graph else ["serve"]
        return "load_saved_model", {"path": local_path(artifact.location.folder), "tags": tags}
    if graph:
        job = "load_meta_graph" if graph.meta else "load_graph"
        return job, {"path": local_path(graph.file.file.path), "is_text": graph.file.is_text}
    return ("load_keras", keras_files(artifact)) if artifact.keras and artifact.keras.config else None


def _stand_in_job(model: Artifact) -> _Job | None:
    """A checkpoint without a graph still says which variables its model has."""
    numeric = {name: tensor for name, tensor in model.tensors.items() if tensor.is_numeric}
    if (not model.format.is_checkpoint and not model.object_graph) or not numeric:
        return None
    if not (objects := model.object_graph) or not objects.nodes:
        return "restore_names", {"variables": [(name, t.dtype, t.shape) for name, t in numeric.items()]}
    # Slots are left out, since only their own optimizer class can take them.
    held = ((number, objects.nodes[number].variable) for number, _, _ in objects.walk())
    variables = [(n, t.name, t.dtype, t.shape) for n, variable in held if variable and (t := numeric.get(variable.key))]
    return "restore_objects", {"variables": variables, "children": [node.children for node in objects.nodes]}


def _job(artifact: Artifact, into: Artifact | None, options: dict[str, bool]) -> _Job | None:
    weights = weights_path(artifact)
    if into:
        job = (None if into.object_graph else _load_job(into)) or _stand_in_job(into)
        if not job or job[0] == "load_graph":
            return None
        return job[0], {**job[1], "weights": weights, "options": options}
    if not artifact.format.is_checkpoint:
        return _load_job(artifact)
    job = _load_job(artifact)
    return (job[0], {**job[1], "weights": weights}) if job else ("read_checkpoint", {"path": weights})


def load_in(
    worker: Worker, artifact: Artifact, into: Artifact | None = None, by_name: bool = False, skip_mismatch: bool = False
) -> LoadTrial:
    """`try_load` in a worker that is already there."""
    trial = (artifact.path, into.path if into else None, worker.python, worker.tensorflow)
    options = {name: True for name, is_set in (("by_name", by_name), ("skip_mismatch", skip_mismatch)) if is_set}
    if not (job := _job(artifact, into, options)):
        return LoadTrial(*trial, None, "not_tried", f"{(into or artifact).path} holds no model to load weights into")
    name, arguments = job
    call = _CALLS[name]
    if "weights" in arguments and name.startswith("load_"):
        call += ", then load_weights" if name == "load_keras" else ", then a restore"
    try:
        skipped = tuple(worker.do(artifact.path, name, **arguments).get("not_restored", ()))
    except JobError as error:
        return LoadTrial(*trial, call, OUTCOMES[error.code], error.cause)
    return LoadTrial(*trial, call, "partial" if skipped else "loaded", not_restored=skipped)


def try_load(
    artifact: Artifact,
    into: Artifact | None = None,
    *,
    by_name: bool = False,
    skip_mismatch: bool = False,
    python: PythonPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> LoadTrial:
    """Loads `artifact` with default settings, or restores it `into` another. This runs the model's code.

    A URL, or a Python without TensorFlow, raises `UsageError`.
    """
    for given in (artifact, into or artifact):
        local_path(given.path)
    with start_worker(python, timeout) as worker:
        return load_in(worker, artifact, into, by_name, skip_mismatch)
