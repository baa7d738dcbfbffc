"""From the decisions about each tensor to the contents of the copy."""

from __future__ import annotations

import re

from ckptscope.analyzers.verify.containers import trees_of
from ckptscope.analyzers.verify.examination import Examination
from ckptscope.analyzers.verify.graphs import FINGERPRINT
from ckptscope.findings import codes
from ckptscope.formats.hdf5 import declared_size
from ckptscope.model.artifact import Artifact
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_GRAPH_KEY
from ckptscope.model.saver import saved_entries
from ckptscope.model.tensor import Tensor
from ckptscope.readers.keras_h5 import Hdf5Source
from ckptscope.readers.keras_layout import name_list
from ckptscope.writers.contents import Attributes, ComputedValues, Contents, Hdf5Outline, Portion
from ckptscope.writers.salvage import object_graphs
from ckptscope.writers.salvage.result import SalvagedTensor
from ckptscope.writers.salvage.triage import Decision, lacks_names

_WEIGHT_NAMES = re.compile(r"weight_names\d*")


def plan(exam: Examination, decisions: dict[str, Decision], kind: str) -> Contents:
    best = exam.best
    if best.format.store in ("bundle", "table"):
        _fit_object_graph(decisions, lacks_names(exam))
    portions = {name: decision.portions for name, decision in decisions.items() if decision.portions}
    contents = Contents(best, {name: own[0].tensor for name, own in portions.items()})
    contents.portions = portions
    # The fingerprint is that of the old index. A SavedModel's graph stays although it cannot be read.
    stand_ins = {fault.path for fault in exam.faults if fault.code in (codes.GIT_LFS_POINTER, codes.HTML_PAGE)}
    keeps_meta = kind == "bundle" and not _is_graph_foreign(exam, decisions)
    for part in best.parts:
        if kind == "bundle":
            is_kept = keeps_meta and part.file.name.endswith(".meta") and not part.error
        else:
            is_kept = not part.error or (part.purpose == "graph" and part.state != "absent")
        if not is_kept or part.path in stand_ins or part.file.name == FINGERPRINT:
            contents.omitted.add(part.file)
    if best.format.keras and not (
        _is_sound(best) and contents.tensors == best.tensors and portions.keys() == decisions.keys()
    ):
        trees = trees_of(best).values()
        links = {name: first for tree in trees for name, first in tree.links.items() if name not in tree.outside}
        contents.outline = Hdf5Outline(_attributes(best, contents.tensors), links)
    return contents


def _is_graph_foreign(exam: Examination, decisions: dict[str, Decision]) -> bool:
    """Data that was paired with another model's index has nothing to do with this graph."""
    saved = {entry.key for graph in exam.best.graphs for entry in saved_entries(graph)}
    return any(fault.code == codes.MISMATCHED_FILES for fault in exam.faults) and saved != decisions.keys()


def _is_sound(artifact: Artifact) -> bool:
    """Whether its one HDF5 file can be copied. Any other is built anew, from what the guarded reader found."""
    sources = list({id(tensor.source): tensor.source for tensor in artifact.tensors.values()}.values())
    if len(sources) != 1 or not isinstance(source := sources[0], Hdf5Source) or artifact.format.keras == "shards":
        return False
    return bool(source.tree and not source.tree.broken and source.file.size >= (declared_size(source.file) or 0))


def _fit_object_graph(decisions: dict[str, Decision], lacks_names: bool) -> None:
    """Takes what is lost out of the object graph, or makes a new one where that is lost itself."""
    kept = [name for name, decision in decisions.items() if decision.portions]
    stored = decisions.get(OBJECT_GRAPH_KEY)
    if stored and stored.portions:
        lost, tensor = decisions.keys() - set(kept), stored.portions[0].tensor
        if not (lost or lacks_names) or tensor.dtype != "string" or tensor.shape:
            return
        value, row = object_graphs.restricted(b"".join(tensor.strings()), set(kept)), stored.row
    elif (stored or lacks_names) and any(ATTRIBUTES in name for name in kept):
        value = object_graphs.from_keys(kept)
        detail = "rebuilt from the keys of the other tensors"
        row = SalvagedTensor(OBJECT_GRAPH_KEY, OBJECT_GRAPH_KEY, "bookkeeping", len(value), "unverified", detail)
    else:
        return
    tensor = Tensor(OBJECT_GRAPH_KEY, "string", (), (), ComputedValues("", lambda: [value]))
    decisions[OBJECT_GRAPH_KEY] = Decision(row, (Portion(tensor),))


def _attributes(best: Artifact, tensors: dict[str, Tensor]) -> Attributes:
    """Those that survive, then a donor's, with each list of weights cut down to what is there."""
    donors = {
        id(t.source): t.source for t in tensors.values() if t.name not in best.tensors or t is not best.tensors[t.name]
    }
    trees = [source.tree for source in donors.values() if isinstance(source, Hdf5Source) and source.tree]
    merged: Attributes = {}
    for found in [*(tree.attributes for tree in trees), best.keras.attributes if best.keras else {}]:
        for path, own in found.items():
            merged[path] = {**merged.get(path, {}), **own}
    is_named = best.keras is not None and best.keras.layout == "named"
    listed = [layer.group for layer in best.keras.layers] if best.keras and is_named else []
    for group in {*listed, *(path for path, own in merged.items() if any(map(_WEIGHT_NAMES.fullmatch, own)))}:
        own = merged.get(group, {})
        names = [name for name in name_list(own, "weight_names") if f"{group}/{name}" in tensors]
        merged[group] = {key: value for key, value in own.items() if not _WEIGHT_NAMES.fullmatch(key)}
        if "nb_params" not in own:
            merged[group]["weight_names"] = names
    if is_named and "optimizer_weights" in merged:
        merged["optimizer_weights"].setdefault("weight_names", [])
    gone = best.tensors.keys() - tensors.keys()
    return {path: own for path, own in merged.items() if path not in gone}
