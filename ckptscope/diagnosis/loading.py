"""The lines that load an artifact, or a copy of it, in the way that the user's program was trying to."""

from __future__ import annotations

from ckptscope.diagnosis import snippets
from ckptscope.diagnosis.case import Case
from ckptscope.model.fix import PythonCode
from ckptscope.releases import Release

_MOST_ROOTS = 8


def root_names(case: Case) -> list[str]:
    graph = case.saved.graph
    edges = graph.nodes[0].children if graph and graph.nodes else {}
    return [name for name in edges if name not in ("root", "save_counter")]


def is_from_save_weights(case: Case) -> bool:
    return any(name.startswith(("layer-", "layer_with_weights-")) for name in root_names(case))


def _checkpoint(case: Case, path: str) -> list[str]:
    calls = case.error.calls
    if case.saved.layout == "names":
        has_own_graph = "restore" in calls and "import_meta_graph" not in calls and not case.error.has("no-variables")
        if case.artifact.graph and not has_own_graph and not case.error.has("missing-key"):
            return snippets.restore_with_graph(path)
        return [f"v1.train.Saver().restore(sess, {path!r})"]
    roots = root_names(case)
    if is_from_save_weights(case) or "load_weights" in calls or not 0 < len(roots) <= _MOST_ROOTS:
        return [f"model.load_weights({path!r})"]
    return [f"checkpoint.restore({path!r})  # your tf.train.Checkpoint"]


def _saved_model(case: Case, path: str, tags: tuple[str, ...]) -> list[str]:
    calls = case.error.calls
    if "load_weights" in calls:
        return [f"model.load_weights({path + '/variables/variables'!r})"]
    if "load_model" in calls and case.is_keras_model and case.generation != 3:
        return [f"model = keras.models.load_model({path!r})"]
    is_for_session = not case.saved.graph and bool({"ParseFromString", "import_graph_def", "restore"} & set(calls))
    if case.releases[-1] < Release(2, 0) or is_for_session or "loader.load" in calls:
        return snippets.load_in_session(path, tags)
    tagged = f", tags={list(tags)!r}" if len(case.artifact.graphs) > 1 or tags != ("serve",) else ""
    return [f"model = tf.saved_model.load({path!r}{tagged})"]


def load_lines(case: Case, path: str | None = None, tags: tuple[str, ...] | None = None) -> list[str]:
    artifact, path = case.artifact, path or case.path
    held = artifact.format
    if held.is_checkpoint:
        return _checkpoint(case, path)
    if held.is_saved_model:
        return _saved_model(case, path, tags or (artifact.graph.tags if artifact.graph else ("serve",)))
    if held.keras == "json":
        weights = [f"model.load_weights({file.path!r})" for file in artifact.location.files[1:]]
        return [f"model = keras.models.model_from_json(open({path!r}).read())", *weights]
    if held.keras:
        is_whole_model = case.is_keras_model and "load_weights" not in case.error.calls
        return [f"model = keras.models.load_model({path!r})" if is_whole_model else f"model.load_weights({path!r})"]
    if held.holds_constants and artifact.graphs:
        return snippets.import_graph(artifact, path)
    if held.graph:
        return ["with tf.Graph().as_default() as graph:", f"    v1.train.import_meta_graph({path!r})"]
    return [f"model = {held.load_call.format(path=repr(path))}"] if held.load_call else []


def signature_name(case: Case) -> str | None:
    names = list(case.artifact.graph.signatures) if case.artifact.graph else []
    return "serving_default" if "serving_default" in names else next(iter(names), None)


def signature_line(case: Case, target: str, loaded: str) -> str:
    """Puts a function of the SavedModel in the variable `loaded` into the variable `target`."""
    if name := signature_name(case):
        return f"{target} = {loaded}.signatures[{name!r}]"
    meta = case.artifact.graph.meta if case.artifact.graph else None
    nodes = meta.object_graph_def.nodes if meta else []
    children = [child for child in nodes[0].children if 0 <= child.node_id < len(nodes)] if nodes else []
    functions = [child.local_name for child in children if nodes[child.node_id].HasField("function")]
    if functions and "__call__" not in functions:
        return f"{target} = getattr({loaded}, {functions[0]!r})"
    return f"{target} = {loaded}"


def load_code(case: Case, path: str | None = None) -> PythonCode | None:
    return case.code(*lines) if (lines := load_lines(case, path)) else None
