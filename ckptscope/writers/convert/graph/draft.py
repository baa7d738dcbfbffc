"""The graph of a copy, while it is edited. The values of its variables stay in their files."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ckptscope.formats.protos import FunctionDef, GraphDef, MetaGraphDef, NodeDef
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import RESULT
from ckptscope.graphs.wiring import Node, ancestors
from ckptscope.model.finding import Finding
from ckptscope.model.graph import Graph
from ckptscope.model.tensor import Tensor
from ckptscope.storage.files import File
from ckptscope.writers.convert.result import Adaptation
from ckptscope.writers.rewrite.editing.body_editor import BodyEditor

# These two are nodes of the draft until it is finished, so that they follow every edit. No real name has a space.
OUTPUTS = "the outputs"  # takes each as an input
SETUP = "the setup"  # waits for what runs once after loading


class RefusedError(Exception):
    """No copy would compute what the source does."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


class GraphDraft:
    def __init__(self, source: GraphIndex, outputs: Iterable[str], setup: Iterable[str] = ()) -> None:
        """It starts with what these top-level tensors and nodes need."""
        self.file, self.meta = replace(source.graph.file, is_text=False), MetaGraphDef()
        if source.graph.meta:
            self.meta.meta_info_def.stripped_op_list.CopyFrom(source.graph.meta.meta_info_def.stripped_op_list)
        outputs, setup = list(outputs), [node.name for node in source.top.wiring.named(setup)]
        self._keep(source, source.top.wiring.named([*outputs, *setup]))
        self.meta.graph_def.node.add(name=OUTPUTS, op=RESULT, input=outputs)
        self.meta.graph_def.node.add(name=SETUP, op="NoOp", input=[f"^{name}" for name in dict.fromkeys(setup)])
        self.stored: dict[str, Tensor] = {}  # by node, the values that come from the checkpoint
        self.assets: dict[str, tuple[str, File]] = {}  # by the node that holds its path, a file and its new name
        self.changes: list[Adaptation] = []
        self.findings: list[Finding] = []

    def _keep(self, index: GraphIndex, roots: list[Node]) -> None:
        kept, graph_def = ancestors(roots), GraphDef()
        graph_def.versions.CopyFrom(index.graph.graph_def.versions)
        graph_def.node.extend(node.proto for node in index.top.wiring.order if node in kept)
        called = index.callees(graph_def.node)
        graph_def.library.function.extend(own for name, own in index.graph.functions.items() if name in called)
        # A new message, since protobuf frees nothing of an old one.
        self.meta = MetaGraphDef(meta_info_def=self.meta.meta_info_def, graph_def=graph_def)

    @property
    def graph(self) -> Graph:
        """A fresh view each time, since a view remembers the nodes that it saw."""
        return Graph(self.file, self.meta.graph_def, self.meta)

    def top(self) -> BodyEditor:
        return BodyEditor(self.graph, None)

    def prune(self, also: Iterable[str] = ()) -> None:
        """Keeps what the outputs and the setup need, with inputs before their users."""
        index = GraphIndex(self.graph)
        self._keep(index, index.top.wiring.named([OUTPUTS, SETUP, *also]))
        names = self.graph.nodes
        self.stored = {name: tensor for name, tensor in self.stored.items() if name in names}

    def record(self, description: str, subjects: Iterable[str]) -> None:
        """Does nothing without subjects."""
        if unique := tuple(dict.fromkeys(subjects)):
            self.changes.append(Adaptation(description, unique))

    def copy_function(self, function: FunctionDef) -> FunctionDef:
        library = self.meta.graph_def.library.function
        copy = library.add()
        copy.CopyFrom(function)
        copy.signature.name = f"{function.signature.name}_copy{len(library)}"
        return copy


def reference_to(node: Node, port: int) -> str:
    return f"{node.name}:{port}" if port else node.name


def become(node: NodeDef, op: str, inputs: Iterable[str], **types: int) -> None:
    """Keeps only its name."""
    inputs = list(inputs)
    node.op, node.input[:] = op, inputs
    node.ClearField("attr")
    for name, dtype in types.items():
        node.attr[name].type = dtype


def free_name(top: BodyEditor, stem: str) -> str:
    name, number = stem, 0
    while name in top.nodes:
        name = f"{stem}_{(number := number + 1)}"
    return name


def add_node(top: BodyEditor, stem: str, op: str, inputs: Iterable[str] = (), **types: int) -> NodeDef:
    node = top.stored.add(name=free_name(top, stem))
    top.nodes[node.name] = node
    become(node, op, inputs, **types)
    return node
