"""One graph of an artifact. Its nodes and functions are protobuf messages; leave them unchanged."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from google.protobuf.message import DecodeError

from ckptscope.errors import UnsupportedError
from ckptscope.formats import protos, tensor_proto
from ckptscope.formats.dtypes import dtype_name, shape_of
from ckptscope.formats.graph_file import GraphFile
from ckptscope.model.tensor import Tensor

if TYPE_CHECKING:  # building these classes takes a while, and many commands meet no graph
    from ckptscope.formats.protos import (
        AttrValue,
        CollectionDef,
        FunctionDef,
        GraphDef,
        MetaGraphDef,
        NodeDef,
        SignatureDef,
        TensorProto,
        VariableDef,
    )

VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp", "AutoReloadVariable"})
# Ops that hand a variable on as it is, without reading it.
FORWARDING_OPS = frozenset({"Switch", "RefSwitch", "Enter", "RefEnter", "RefIdentity"})
READING_OPS = FORWARDING_OPS | {"Identity", "ReadVariableOp"}


def node_name(reference: str) -> str:
    """The node in an input such as `^a`, `a:1` or, inside a function, `a:output:0`."""
    return reference.lstrip("^").partition(":")[0]


def data_inputs(node: NodeDef) -> list[str]:
    return [reference for reference in node.input if not reference.startswith("^")]


def attribute(node: NodeDef | FunctionDef | FunctionDef.ArgAttrs | None, name: str) -> AttrValue | None:
    """A node's AttrValue, if it has it. Indexing `node.attr` would add a missing one."""
    return node.attr[name] if node is not None and name in node.attr else None


def origin_name(nodes: Mapping[str, NodeDef], reference: str, through: Collection[str]) -> str:
    """The node that an input comes from, looking past the ops in `through`."""
    name = node_name(reference)
    for _ in range(64):  # a damaged graph can loop
        if (node := nodes.get(name)) is None or node.op not in through or not node.input:
            break
        name = node_name(node.input[0])
    return name


@dataclass(frozen=True)
class _ConstantSource:
    path: str
    file: GraphFile
    proto: TensorProto

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        if tensor.dtype == "string":
            return tensor_proto.iter_strings(self.proto, tensor.elements, self.path)
        if not tensor.is_numeric:
            raise UnsupportedError(self.path, f"the values of a {tensor.dtype} constant cannot be read")
        if held := self.file.held_content(self.proto):
            return held.chunks()
        return tensor_proto.iter_numeric(self.proto, tensor.dtype, tensor.elements, self.path)


@dataclass(frozen=True, eq=False)
class Graph:
    file: GraphFile
    graph_def: GraphDef
    meta: MetaGraphDef | None  # None for a bare GraphDef

    @cached_property
    def nodes(self) -> dict[str, NodeDef]:
        """The top-level nodes."""
        return {node.name: node for node in self.graph_def.node}

    @cached_property
    def functions(self) -> dict[str, FunctionDef]:
        return {function.signature.name: function for function in self.graph_def.library.function}

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(self.meta.meta_info_def.tags) if self.meta else ()

    @property
    def signatures(self) -> dict[str, SignatureDef]:
        """The SignatureDefs that users can call."""
        stored: Mapping[str, SignatureDef] = self.meta.signature_def if self.meta else {}
        return {name: stored[name] for name in sorted(stored) if not name.startswith("__saved_model_")}

    @property
    def tensorflow_version(self) -> str | None:
        return (self.meta.meta_info_def.tensorflow_version or None) if self.meta else None

    def iter_nodes(self) -> Iterator[tuple[str | None, NodeDef]]:
        """Every node, with the name of its function or None."""
        for node in self.graph_def.node:
            yield None, node
        for name, function in self.functions.items():
            for node in function.node_def:
                yield name, node

    def collection(self, name: str) -> CollectionDef | None:
        return self.meta.collection_def[name] if self.meta and name in self.meta.collection_def else None

    def collected_variables(self, name: str) -> Iterator[VariableDef]:
        """The VariableDefs in a collection of variables."""
        collection = self.collection(name)
        for stored in collection.bytes_list.value if collection else ():
            with suppress(DecodeError):
                yield protos.VariableDef.FromString(stored)

    def collected_nodes(self, name: str) -> Iterator[str]:
        """The ops, tensors and variables in a collection, by their nodes."""
        if (collection := self.collection(name)) is None:
            return
        yield from map(node_name, collection.node_list.value)
        # Other collections hold other messages, such as a loop's context, whose first field is no variable.
        if name.endswith(("variables", "global_step")):
            yield from (node_name(variable.variable_name) for variable in self.collected_variables(name))

    def tensor(self, name: str, proto: TensorProto) -> Tensor:
        """A TensorProto of this graph. Always read one through this: a large one's values are still in the file."""
        source = _ConstantSource(self.file.file.path, self.file, proto)
        return Tensor(name, dtype_name(proto.dtype), shape_of(proto.tensor_shape), (), source)

    def constant(self, node: NodeDef) -> Tensor | None:
        """The value of a Const node."""
        value = attribute(node, "value") if node.op in ("Const", "HostConst") else None
        return self.tensor(node.name, value.tensor) if value is not None and value.HasField("tensor") else None

    def origin(self, reference: str, through: frozenset[str] = READING_OPS) -> NodeDef | None:
        """The top-level node that an input comes from, looking past the ops in `through`."""
        return self.nodes.get(origin_name(self.nodes, reference, through))


def graphs_of(file: GraphFile) -> list[Graph]:
    kind = file.root.DESCRIPTOR.name
    if kind == "GraphDef":
        return [Graph(file, file.root, None)]
    metas = file.root.meta_graphs if kind == "SavedModel" else [file.root]
    return [Graph(file, meta.graph_def, meta) for meta in metas]
