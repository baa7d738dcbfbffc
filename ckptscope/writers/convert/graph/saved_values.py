"""Which tensor of the checkpoint belongs to each variable and table of a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ckptscope.formats.slices import Box, parse_slice_spec, resolve
from ckptscope.graphs import entry_points
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.inference import resource_of
from ckptscope.graphs.ops import ASSIGN_OPS, PLAIN_CALL_OPS, attribute_value
from ckptscope.graphs.wiring import Node
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph, data_inputs, node_name
from ckptscope.model.saver import constant_strings
from ckptscope.model.tensor import Tensor
from ckptscope.readers.bundle import BundleSource
from ckptscope.readers.v1 import V1Source
from ckptscope.writers.contents import computed
from ckptscope.writers.convert.graph.draft import GraphDraft
from ckptscope.writers.convert.graph.inlining import inline_calls

RESTORE_OPS = ("RestoreV2", "RestoreSlice", "Restore")
IMPORT_OPS = ("LookupTableImport", "LookupTableImportV2")


class SavedAs(NamedTuple):
    key: str
    slice_spec: str = ""  # as "200 3 0,67:0,3"


class SavedValues:
    """The graph's own saver knows best. Where it is silent, the objects or the names tell."""

    def __init__(self, index: GraphIndex, checkpoint: Artifact | None) -> None:
        self.tensors = checkpoint.tensors if checkpoint and checkpoint.format.holds_variables else {}
        self._saved: dict[tuple[bool, str], list[SavedAs]] = {}
        if not checkpoint or not self.tensors:
            return
        for node, saved in (*_restored(index), *_captured(index, checkpoint), *_partitioned(index)):
            if all(one.key in self.tensors for one in saved):
                self._saved.setdefault(resource_of(node), saved)

    def of_variable(self, node: Node) -> SavedAs | None:
        by_name = (SavedAs(name) for name in (node.name, resource_of(node)[1]) if name in self.tensors)
        return next(iter(self._saved.get(resource_of(node), by_name)), None)

    def of_table(self, node: Node) -> list[Tensor]:
        """Its keys and its values, or nothing."""
        return [self.tensors[saved.key] for saved in self._saved.get(resource_of(node), ())]

    def tensor(self, saved: SavedAs) -> Tensor | None:
        """None for a slice of a tensor that has another shape."""
        whole = self.tensors[saved.key]
        if not (part := parse_slice_spec(saved.slice_spec)):
            return whole
        return _part_of(whole, resolve(part[1], whole.shape)) if part[0] == whole.shape else None


def _part_of(whole: Tensor, box: Box) -> Tensor:
    def values() -> Iterator[bytes]:
        piece = next((piece for piece in whole.pieces if piece.box and resolve(piece.box, whole.shape) == box), None)
        if piece and isinstance(whole.source, BundleSource | V1Source):
            return whole.source.stream_piece(whole, piece)
        part = whole.read()[tuple(slice(start, start + length) for start, length in box)]
        return iter([part.tobytes()] if whole.is_numeric else part.flat)

    return computed(whole, values, shape=tuple(length for _, length in box))


def _restored(index: GraphIndex) -> Iterator[tuple[Node, list[SavedAs]]]:
    """A graph.pbtxt has the nodes of its savers, but no record of which they are."""
    unrecorded = (node.name for node in index.top.wiring.with_op(["NoOp"]) if node.name.endswith("/restore_all"))
    draft = GraphDraft(index, (), entry_points.restore_nodes(index.graph) or unrecorded)
    inline_calls(draft)
    top = draft.top()
    for node in top.wiring.with_op({*ASSIGN_OPS, *IMPORT_OPS}):
        saved = [_saved_as(top.graph, *edge) for edge in node.edges[1:]]
        if saved and all(saved):
            yield node.inputs[0].origin(["Identity"]), [one for one in saved if one]


def _saved_as(graph: Graph, source: Node, port: int) -> SavedAs | None:
    for _ in range(4):
        if source.op in ("Identity", "Reshape") and source.inputs:
            source, port = source.edges[0]
    if source.op not in RESTORE_OPS or not (strings := data_inputs(source.proto)[1:3]):
        return None
    return SavedAs(*(constant_strings(graph, reference, port + 1)[port] for reference in strings))


def _captured(index: GraphIndex, checkpoint: Artifact) -> Iterator[tuple[Node, list[SavedAs]]]:
    """TensorFlow 2 notes which objects a function takes after its own arguments."""
    if not index.graph.meta or not checkpoint.object_graph:
        return
    functions, objects = index.graph.meta.object_graph_def.concrete_functions, checkpoint.object_graph.nodes
    for call in index.top.wiring.with_op(PLAIN_CALL_OPS):
        if (name := str(attribute_value(call.proto, "f"))) in functions:
            for node, number in zip(reversed(call.inputs), reversed(functions[name].bound_inputs), strict=False):
                if 0 <= number < len(objects) and (variable := objects[number].variable):
                    yield node, [SavedAs(variable.key)]


def _partitioned(index: GraphIndex) -> Iterator[tuple[Node, list[SavedAs]]]:
    """A module of TensorFlow Hub has no saver."""
    for variable in index.graph.collected_variables("variables"):
        part = variable.save_slice_info_def
        if part.full_name and (node := index.top.wiring.by_name.get(node_name(variable.variable_name))):
            extents = ":".join(f"{start},{size}" for start, size in zip(part.var_offset, part.var_shape, strict=False))
            yield node, [SavedAs(part.full_name, " ".join([*map(str, part.full_shape), extents]))]
