"""Turns models that others wrote into cases, fed as `ckptscope graph` says."""

import json
from pathlib import Path

import ckptscope
from ckptscope.errors import CkptscopeError
from ckptscope.findings import codes

_FORMS = {"GraphDef": "graph_def", "MetaGraphDef": "checkpoint", "SavedModel": "saved_model"}
_UNSAFE = {codes.RUNS_CODE, codes.WRITES_FILES, codes.USES_NETWORK}
_OPEN_SIZE, _OPEN_IMAGE_SIZE = 8, 64


def case_of(path):
    """A sentence, for a model that is not to be run."""
    artifact = ckptscope.open(path)
    graph = artifact.graph
    if not artifact.is_whole:
        return "a file is absent or damaged"
    if not graph or graph.file.is_text or artifact.kind == "meta_graph":
        return "no binary graph with its weights"
    if _UNSAFE & {finding.code for finding in ckptscope.audit(path).findings}:
        return "audit finds code in it"
    result = ckptscope.graph(path).result
    if not result.outputs or any(one.shape is None for one in result.inputs):
        return "no outputs, or an input of unknown rank"
    feeds, switches = {}, {f"{switch.node}:0": switch.inference_value for switch in result.training_switches}
    for one in (*result.inputs, *(one for one in result.optional_inputs if one.tensor in switches)):
        shape = [size or (_OPEN_IMAGE_SIZE if len(one.shape) == 4 else _OPEN_SIZE) for size in one.shape or ()]
        value = {"shape": shape} if switches.get(one.tensor) is None else switches[one.tensor]
        if not result.signature or one in result.inputs:
            feeds[one.name if result.signature else one.tensor] = [one.dtype, value]
    return {
        "path": artifact.location.folder if artifact.format.is_saved_model else artifact.path,
        "meta": graph.file.file.path,
        "form": _FORMS[graph.file.root.DESCRIPTOR.name],
        "feeds": feeds,
        "fetches": [one.tensor for one in result.outputs],
        "keys": [one.name for one in result.outputs],
        "tags": list(graph.tags),
        "signature": result.signature,
    }


def add_cases(folder, paths):
    """Each path gets a case.json, or a left-out.txt that says why it has none."""
    for path in (str(Path(path).resolve()) for path in paths):
        home = folder / "+".join(Path(path).parts[-3:])
        if home.exists():
            continue
        try:
            case = case_of(path)
        except CkptscopeError as error:
            case = error.cause
        home.mkdir(parents=True)
        if isinstance(case, str):
            (home / "left-out.txt").write_text(f"{path}: {case}\n")
        else:
            (home / "case.json").write_text(json.dumps({**case, "reference": str(home / "reference.npz")}))
