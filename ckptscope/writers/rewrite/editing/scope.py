"""The nodes of a graph's top level or of one function, edited alike although they spell their inputs differently."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.schema import Message
from ckptscope.model.graph import Graph, attribute, data_inputs, node_name
from ckptscope.releases import newest_op, plain_value

INT32, FLOAT, STRING = NUMBERS["int32"], NUMBERS["float32"], NUMBERS["string"]
SHAPES = "_output_shapes"
_VALUE_LISTS = {INT32: "int_val", FLOAT: "float_val", STRING: "string_val"}
_COLOCATION = b"loc:@"


def keep_only(items: Any, wanted: Callable[[Any], object]) -> None:
    """Filters a repeated field in place."""
    for position in reversed([position for position, item in enumerate(items) if not wanted(item)]):
        del items[position]


def delete_at(items: Any, positions: Iterable[int]) -> None:
    for position in sorted(positions, reverse=True):
        del items[position : position + 1]


def control_inputs(node: Message) -> list[str]:
    return [reference for reference in node.input if reference.startswith("^")]


def setting(node: Message, name: str) -> Any:
    """An attribute as plain data; its default where the node leaves it out."""
    if name in node.attr:
        return plain_value(node.attr[name])
    definition = newest_op(node.op)
    return definition.attrs[name].default if definition and name in definition.attrs else None


def set_type(node: Message, name: str, dtype: int | Message) -> None:
    """`dtype` is a number, or an AttrValue, which in a function may be a placeholder."""
    if isinstance(dtype, int):
        node.attr[name].type = dtype
    else:
        node.attr[name].CopyFrom(dtype)


def type_of(node: Message, name: str = "T") -> int | Message:
    return node.attr[name] if name in node.attr else setting(node, name) or FLOAT


def fill_constant(node: Message, dtype: int, values: Any) -> None:
    """A list makes a vector, and anything else a scalar."""
    node.attr.pop(SHAPES, None)
    node.attr["dtype"].type = dtype
    tensor = node.attr["value"].tensor
    tensor.Clear()
    tensor.dtype = dtype
    tensor.tensor_shape.SetInParent()
    if isinstance(values, list):
        tensor.tensor_shape.dim.add(size=len(values))
    getattr(tensor, _VALUE_LISTS[dtype]).extend(values if isinstance(values, list) else [values])


class Scope:
    def __init__(self, graph: Graph, function: Message | None) -> None:
        self.graph, self.function = graph, function
        self._list = graph.graph_def.node if function is None else function.node_def
        self.nodes: dict[str, Message] = {node.name: node for node in self._list}
        self.arguments = [] if function is None else [argument.name for argument in function.signature.input_arg]
        self._has_frames = any(node.op in ("Enter", "RefEnter") for node in self._list)
        self._moved: dict[str, str] = {}

    def label(self, name: str) -> str:
        return name if self.function is None else f"{name}@{self.function.signature.name}"

    def with_op(self, *ops: str) -> list[Message]:
        return [node for node in self._list if node.op in ops]

    def consumers(self) -> dict[str, list[Message]]:
        """For each node or argument, the nodes that take its data or wait for it."""
        found = defaultdict(list)
        for node in self._list:
            for name in dict.fromkeys(map(node_name, node.input)):
                found[name].append(node)
        return found

    def trace(self, reference: str, through: Iterable[str]) -> str:
        """The node or argument behind an input, looking past the ops in `through`."""
        name, seen = node_name(reference), set()
        while (node := self.nodes.get(name)) is not None and node.op in through and node.input and name not in seen:
            seen.add(name)
            name = node_name(node.input[0])
        return name

    def stored_shape(self, reference: str) -> list[int] | None:
        """The shape that the writer noted for a first output, with -1 for an unknown size."""
        name = node_name(reference)
        if self.function is not None and name in self.arguments:
            owner = self.function.arg_attr.get(self.arguments.index(name))
        else:
            owner = self.nodes.get(name)
        shapes = attribute(owner, SHAPES) if owner is not None else None
        if shapes is None or len(shapes.list.shape) != 1 or shapes.list.shape[0].unknown_rank:
            return None
        return [dim.size for dim in shapes.list.shape[0].dim]

    def output(self, node: Message, index: int = 0) -> str:
        """How an input names an output. The op has either one list of outputs, or none."""
        if self.function is None:
            return f"{node.name}:{index}" if index else str(node.name)
        definition = newest_op(node.op)
        assert definition
        outputs = definition.outputs
        return f"{node.name}:{outputs[0].name}:{index}" if len(outputs) == 1 else f"{node.name}:{outputs[index].name}:0"

    def add(self, beside: Message, suffix: str, op: str, inputs: Sequence[str], **types: int | Message) -> Message:
        """A node that is named after `beside` and placed with it."""
        name = stem = f"{beside.name}/{suffix}"
        number = 0
        while name in self.nodes or name in self.arguments:
            name = f"{stem}_{(number := number + 1)}"
        node = self.nodes[name] = self._list.add(name=name, op=op, input=inputs, device=beside.device)
        for key, dtype in types.items():
            set_type(node, key, dtype)
        return node

    def compute(self, beside: Message, suffix: str, op: str, inputs: Sequence[str], **types: int | Message) -> str:
        """The first output of a new node."""
        return self.output(self.add(beside, suffix, op, inputs, **types))

    def constant(self, beside: Message, suffix: str, dtype: int, values: Any) -> str:
        # Without an input, a constant would lie outside the `while` loop that `beside` runs in.
        anchor = [f"^{node_name(reference)}" for reference in beside.input[:1] if self._has_frames]
        node = self.add(beside, suffix, "Const", anchor)
        fill_constant(node, dtype, values)
        return self.output(node)

    def clone(self, node: Message, suffix: str) -> Message:
        copy = self.add(node, suffix, node.op, node.input)
        for name in node.attr.keys() - {SHAPES}:
            copy.attr[name].CopyFrom(node.attr[name])
        return copy

    def forward(self, node: Message, values: Sequence[str], types: Sequence[int | Message]) -> None:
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
        for name in node.attr.keys() - {"T", SHAPES}:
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
        for node in self._list if moved else ():
            node.input[:] = [moved.get(self._spelled_out(reference), reference) for reference in node.input]
        for name, reference in list(self.function.ret.items()) if self.function is not None else ():
            self.function.ret[name] = moved.get(self._spelled_out(reference), reference)  # type: ignore[union-attr]

    def data_closure(self, names: Iterable[str], consumers: dict[str, list[Message]]) -> set[str]:
        """`names`, and every node that computes from them."""
        found = set(names)
        pending = list(found)
        while pending:
            name = pending.pop()
            for node in consumers.get(name, ()):
                if node.name not in found and name in map(node_name, data_inputs(node)):
                    found.add(node.name)
                    pending.append(node.name)
        return found

    def remove(self, names: set[str]) -> None:
        """No other node may take their data. One that waited for them now waits for what they waited for."""
        inherited: dict[str, list[str]] = {}
        for name in names & self.nodes.keys():
            inherited[f"^{name}"] = control_inputs(self.nodes.pop(name))
        keep_only(self._list, lambda node: node.name not in names)
        gone = {_COLOCATION + name.encode() for name in names}
        for node in self._list:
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
        if self.function is not None:
            for output in [output for output, name in self.function.control_ret.items() if name in names]:
                del self.function.control_ret[output]
                keep_only(self.function.signature.control_output, output.__ne__)


def scopes(graph: Graph) -> list[Scope]:
    """The top level, then each function."""
    return [Scope(graph, None), *(Scope(graph, function) for function in graph.graph_def.library.function)]
