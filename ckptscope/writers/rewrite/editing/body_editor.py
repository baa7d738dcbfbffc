"""The nodes of a graph's top level or of one function, edited alike although they spell their inputs differently."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.protos import AttrValue, FunctionDef, NodeDef
from ckptscope.graphs.body import OUTPUT_SHAPES, Body
from ckptscope.graphs.ops import ENTER_OPS, Definitions, attribute_value
from ckptscope.model.graph import Graph, attribute, data_inputs, node_name
from ckptscope.releases import newest_op

INT32, FLOAT, STRING = NUMBERS["int32"], NUMBERS["float32"], NUMBERS["string"]
_VALUE_LISTS = {INT32: "int_val", FLOAT: "float_val", STRING: "string_val"}
_COLOCATION = b"loc:@"


def keep_only(items: Any, wanted: Callable[[Any], object]) -> None:
    """Filters a repeated field in place."""
    for position in reversed([position for position, item in enumerate(items) if not wanted(item)]):
        del items[position]


def delete_at(items: Any, positions: Iterable[int]) -> None:
    for position in sorted(positions, reverse=True):
        del items[position : position + 1]


def control_inputs(node: NodeDef) -> list[str]:
    return [reference for reference in node.input if reference.startswith("^")]


def set_type(node: NodeDef, name: str, dtype: int | AttrValue) -> None:
    """`dtype` is a number, or an AttrValue, which in a function may be a placeholder."""
    if isinstance(dtype, int):
        node.attr[name].type = dtype
    else:
        node.attr[name].CopyFrom(dtype)


def type_of(node: NodeDef, name: str = "T") -> int | AttrValue:
    return node.attr[name] if name in node.attr else attribute_value(node, name) or FLOAT


def fill_constant(node: NodeDef, dtype: int, values: Any) -> None:
    """A list makes a vector, and anything else a scalar."""
    node.attr.pop(OUTPUT_SHAPES, None)
    node.attr["dtype"].type = dtype
    tensor = node.attr["value"].tensor
    tensor.Clear()
    tensor.dtype = dtype
    tensor.tensor_shape.SetInParent()
    if isinstance(values, list):
        tensor.tensor_shape.dim.add(size=len(values))
    getattr(tensor, _VALUE_LISTS[dtype]).extend(values if isinstance(values, list) else [values])


class BodyEditor(Body):
    """`nodes` follows the edits, and has neither arguments nor results. `wiring` stays as it was at its first use."""

    def __init__(self, graph: Graph, function_def: FunctionDef | None, definitions: Definitions | None = None) -> None:
        super().__init__(graph, function_def, Definitions(graph) if definitions is None else definitions)
        self.nodes = {node.name: node for node in self.stored}
        self._has_frames = any(node.op in ENTER_OPS for node in self.stored)
        self._moved: dict[str, str] = {}

    def with_op(self, *ops: str) -> list[NodeDef]:
        return [node for node in self.stored if node.op in ops]

    def output(self, node: NodeDef, index: int = 0) -> str:
        """How an input names an output. The op has either one list of outputs, or none."""
        if self.function is None:
            return f"{node.name}:{index}" if index else node.name
        definition = newest_op(node.op)
        assert definition
        outputs = definition.outputs
        return f"{node.name}:{outputs[0].name}:{index}" if len(outputs) == 1 else f"{node.name}:{outputs[index].name}:0"

    def add(self, beside: NodeDef, suffix: str, op: str, inputs: Sequence[str], **types: int | AttrValue) -> NodeDef:
        """A node that is named after `beside` and placed with it."""
        name = stem = f"{beside.name}/{suffix}"
        number = 0
        while name in self.nodes or name in self.arguments:
            name = f"{stem}_{(number := number + 1)}"
        node = self.nodes[name] = self.stored.add(name=name, op=op, input=inputs, device=beside.device)
        for key, dtype in types.items():
            set_type(node, key, dtype)
        return node

    def compute(self, beside: NodeDef, suffix: str, op: str, inputs: Sequence[str], **types: int | AttrValue) -> str:
        """The first output of a new node."""
        return self.output(self.add(beside, suffix, op, inputs, **types))

    def constant(self, beside: NodeDef, suffix: str, dtype: int, values: Any) -> str:
        # Without an input, a constant would lie outside the `while` loop that `beside` runs in.
        anchor = [f"^{node_name(reference)}" for reference in beside.input[:1] if self._has_frames]
        node = self.add(beside, suffix, "Const", anchor)
        fill_constant(node, dtype, values)
        return self.output(node)

    def clone(self, node: NodeDef, suffix: str) -> NodeDef:
        copy = self.add(node, suffix, node.op, node.input)
        for name in node.attr.keys() - {OUTPUT_SHAPES}:
            copy.attr[name].CopyFrom(node.attr[name])
        return copy

    def forward(self, node: NodeDef, values: Sequence[str], types: Sequence[int | AttrValue]) -> None:
        """Makes `node` hand on `values` in place of its outputs, so that its name keeps its meaning everywhere."""
        before = [self.output(node, index) for index in range(len(values))]
        inputs = [*values, *control_inputs(node)]
        if len(values) == 1:
            set_type(node, "T", types[0])
            node.op = "Identity"
        else:
            node.attr["T"].list.type[:] = [dtype if isinstance(dtype, int) else dtype.type for dtype in types]
            node.op = "IdentityN"
        node.input[:] = inputs
        for name in node.attr.keys() - {"T", OUTPUT_SHAPES}:
            del node.attr[name]
        for index, old in enumerate(before):
            self.redirect(old, self.output(node, index))

    def redirect(self, old: str, new: str) -> None:
        """Takes effect when the `editing` block ends."""
        if old != new:
            self._moved[self._spelled_out(old)] = new

    def _spelled_out(self, reference: str) -> str:
        return reference + ":0" if reference.count(":") == (self.function is not None) else reference

    @contextmanager
    def editing(self) -> Iterator[None]:
        yield
        moved, self._moved = self._moved, {}
        for node in self.stored if moved else ():
            node.input[:] = [moved.get(self._spelled_out(reference), reference) for reference in node.input]
        if function := self.function_def:
            function.ret.update({key: moved.get(self._spelled_out(old), old) for key, old in function.ret.items()})

    def remove(self, names: set[str]) -> None:
        """No other node may take their data. One that waited for them now waits for what they waited for."""
        inherited: dict[str, list[str]] = {}
        for name in names & self.nodes.keys():
            inherited[f"^{name}"] = control_inputs(self.nodes.pop(name))
        keep_only(self.stored, lambda node: node.name not in names)
        gone = {_COLOCATION + name.encode() for name in names}
        for node in self.stored:
            if not inherited.keys().isdisjoint(waits := control_inputs(node)):
                seen = set(waits)
                for wait in waits:
                    waits += [other for other in inherited.get(wait, ()) if other not in seen]
                    seen.update(inherited.get(wait, ()))
                node.input[:] = [*data_inputs(node), *(wait for wait in waits if wait not in inherited)]
            if (group := attribute(node, "_class")) is not None:
                keep_only(group.list.s, lambda member: member not in gone)
                if not group.list.s:
                    del node.attr["_class"]
        if function := self.function_def:
            for output in [output for output, name in function.control_ret.items() if name in names]:
                del function.control_ret[output]
                keep_only(function.signature.control_output, output.__ne__)


def body_editors(graph: Graph) -> list[BodyEditor]:
    """The top level, then each function."""
    definitions = Definitions(graph)
    return [BodyEditor(graph, function, definitions) for function in (None, *graph.graph_def.library.function)]
