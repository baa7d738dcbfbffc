"""Saves the tensors that really flow through chosen places of a graph."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Mapping, Sequence

from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.live.feeds import inputs_for, make_up_arrays, match_arrays, read_arrays
from ckptscope.live.process import PythonPath, local_path, start_worker
from ckptscope.live.running import GraphRun, recorded_tensor, tapped_run
from ckptscope.live.taps import Probe, Tap, find_tap
from ckptscope.model.artifact import Artifact
from ckptscope.model.capture import Capture, CapturedTensor
from ckptscope.model.graph import Graph
from ckptscope.model.tensor import Tensor
from ckptscope.storage.output import Output


def _add_array(archive: zipfile.ZipFile, tensor: Tensor) -> None:
    import numpy as np

    values = tensor.read()
    # An .npy file holds neither of these without pickling.
    values = values.astype({"string": "S", "bfloat16": "float32"}.get(tensor.dtype, values.dtype), copy=False)
    with archive.open(f"{tensor.name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, values, allow_pickle=False)


def capture(
    artifact: Artifact,
    graph: Graph,
    probes: Mapping[str, Probe],
    outputs: Sequence[str],
    inputs: str | os.PathLike[str] | None,
    output: str,
    *,
    force: bool = False,
    python: PythonPath | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Capture:
    """Runs `graph` on the arrays in `inputs`, and saves each probe's tensor under its key in the .npz file `output`.

    `outputs` are the top-level nodes whose run leads through the probes that lie in functions.
    """
    local_path(artifact.path)
    found = {name: find_tap(graph, probe) for name, probe in probes.items()}
    wanted = {name: tap for name, tap in found.items() if tap and tap.output.can_be_tapped}
    skipped = {
        name: f"a {tap.output.dtype} tensor cannot be saved" if tap else "its op or its type is unknown"
        for name, tap in found.items()
        if name not in wanted
    }
    taps: list[Tap] = list(dict.fromkeys(wanted.values()))
    leading = list(outputs) if any(tap.function for tap in taps) else []
    takers = inputs_for(graph, [*leading, *(tap.output.tensor for tap in taps if not tap.function)])
    arrays = read_arrays(inputs) if inputs else make_up_arrays(takers, artifact.path)
    feeds = match_arrays(takers, arrays, os.fspath(inputs or artifact.path))
    protected = [artifact.path, *(file.path for file in artifact.location.files), os.fspath(inputs or artifact.path)]
    saved = []
    with (
        Output(output, protected, force).staged() as draft,
        start_worker(python, timeout) as worker,
        tapped_run(worker, GraphRun(artifact, graph, leading, feeds, artifact), taps) as written,
        zipfile.ZipFile(draft, "w") as archive,
    ):
        by_tap = dict(zip(taps, written, strict=True))
        for name, tap in wanted.items():
            if records := by_tap[tap]:
                tensor = recorded_tensor(graph, name, records[0])
                _add_array(archive, tensor)
                saved.append(CapturedTensor(name, tensor.dtype, tensor.shape, len(records)))
            else:
                skipped[name] = "it was not computed for this input"
    return Capture(output, worker.tensorflow, tuple(saved), skipped)
