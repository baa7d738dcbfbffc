"""Writes a finished draft as a frozen graph or a SavedModel. Weights stream from the checkpoint into the copy."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ckptscope.formats.protos import AttrValue, GraphDef, NodeDef, SavedModel
from ckptscope.formats.wire import field_header
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph
from ckptscope.writers.contents import Contents, Portion
from ckptscope.writers.convert.graph.draft import GraphDraft
from ckptscope.writers.formats.bundle import write_bundle
from ckptscope.writers.meter import Meter

MAX_MESSAGE_BYTES = (1 << 31) - 1  # protobuf's own


def _head_of_constant(node: NodeDef, length: int) -> bytes:
    """A GraphDef of this one node, up to where the `length` bytes of its values begin."""
    rest = NodeDef(
        name=node.name, op=node.op, input=node.input, attr={"dtype": AttrValue(type=node.attr["dtype"].type)}
    )
    head = field_header(4, length)  # TensorProto.tensor_content
    for before, number in (
        (node.attr["value"].tensor.SerializeToString(), 8),  # AttrValue.tensor
        (b"", 2),  # the value of a map's entry
        (field_header(1, len(b"value")) + b"value", 5),  # NodeDef.attr
        (rest.SerializeToString(), 1),  # GraphDef.node
    ):
        head = field_header(number, len(before) + len(head) + length) + before + head
    return head


class GraphContents(Contents):
    def __init__(self, draft: GraphDraft, checkpoint: Artifact) -> None:
        super().__init__(checkpoint, draft.stored)
        self.portions = {name: (Portion(tensor),) for name, tensor in self.tensors.items()}
        self._draft, self._graph = draft, draft.graph

    @property
    def graph_bytes(self) -> int:
        """Of the graph's file, with whatever constants it has."""
        graph, size = self._graph, self._draft.meta.ByteSize()
        for _, node in graph.iter_nodes():
            if node.op == "Const" and (held := graph.file.held_content(node.attr["value"].tensor)):
                size += held.size
        return size + sum(self.tensors[node.name].nbytes for node in self._without_values())

    def _without_values(self) -> list[NodeDef]:
        stored = ((self._graph.nodes[name], tensor) for name, tensor in self.tensors.items() if tensor.is_numeric)
        return [n for n, t in stored if n.op == "Const" and t.nbytes and not n.attr["value"].tensor.tensor_content]

    def _frozen(self) -> Iterator[bytes]:
        """Messages that follow one another in a file are read as one."""
        large, source = self._without_values(), self._graph.graph_def
        for node in large:
            yield _head_of_constant(node, self.tensors[node.name].nbytes)
            yield from self.values(node.name)
        names = {node.name for node in large}
        rest = GraphDef(node=[node for node in source.node if node.name not in names], versions=source.versions)
        rest.library.function.extend(source.library.function)
        yield from replace(self._draft.file, root=rest).encode()

    def write_frozen(self, path: Path, meter: Meter) -> None:
        meter.write(path, self._frozen())

    def write_saved_model(self, folder: Path, meter: Meter) -> None:
        (folder / "variables").mkdir(parents=True)
        root = SavedModel(saved_model_schema_version=1, meta_graphs=[self._draft.meta])
        meter.write(folder / "saved_model.pb", replace(self._draft.file, root=root).encode())
        if self.tensors:
            write_bundle(self, folder / "variables" / "variables", meter)
        for name, file in dict(self._draft.assets.values()).items():
            meter.write(folder / "assets" / name, file.chunks())

    def fault_in(self, written: Artifact) -> str | None:
        if not written.is_whole or not written.graph:
            return "it does not open whole"
        return None if _outline(written.graph) == _outline(self._graph) else "its graph differs"


def _outline(graph: Graph) -> set[tuple[str | None, ...]]:
    return {(function, node.name, node.op, *node.input) for function, node in graph.iter_nodes()}
