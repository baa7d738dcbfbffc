"""The differences between two bodies: two top levels, or two functions."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ckptscope.analyzers.diff.attributes import (
    RENUMBERED,
    Unequal,
    compare_constants,
    default_value,
    shown_value,
    why_noise,
)
from ckptscope.analyzers.diff.node_pairs import pair_nodes
from ckptscope.analyzers.diff.pairing import unnumbered
from ckptscope.analyzers.diff.result import ChangeKind, GraphChange, Noise, Value
from ckptscope.analyzers.diff.scope import Scope, place_of
from ckptscope.analyzers.diff.tensor_pairs import LARGE_ELEMENTS
from ckptscope.analyzers.diff.values import Tolerance
from ckptscope.errors import CkptscopeError
from ckptscope.formats.protos import AttrValue, NodeDef, TensorProto
from ckptscope.graphs.batch_norm import batch_norms
from ckptscope.graphs.body import Body, function_stem
from ckptscope.graphs.ops import ARGUMENT, RESULT
from ckptscope.model.graph import attribute, data_inputs, node_name

# What TensorFlow builds around a model, from the model.
_DERIVED_NODE = re.compile(
    r"(^|/)(save(_\d+)?|gradients(_\d+)?|gradient_tape|report_uninitialized_\w+|update_\w+|Adam(_\d+)?)/"
    r"|^(init(_\d+)?|NoOp(_\d+)?)$|/(Assign|Read/ReadVariableOp|IsInitialized/\w+)$|/Initializer/.*(shape|min|max|shape_as_tensor)$"
)
_DERIVED_FUNCTION = re.compile(r"__inference__(traced_save|traced_restore|_backward)")
_DERIVED_ATTRIBUTES = ("T", "Tin", "Tout", "N", "_class", "output_shapes")
_DEVICE = re.compile(r"/(?:device:)?(cpu|gpu):", re.IGNORECASE)
_COUNTED_SCOPE = re.compile(r"(key_value_init|text_file_init|table_init)\d+")


@dataclass
class GraphComparison:
    """What to compare, and what was found."""

    scope: Scope
    tolerance: Tolerance
    frozen: frozenset[str]  # A's top-level constants that are compared as tensors
    changes: list[GraphChange] = field(default_factory=list)
    noise: list[Noise] = field(default_factory=list)
    nodes: int = 0
    crowded: list[str] = field(default_factory=list)  # functions with more counterparts than were compared
    unreadable: dict[str, CkptscopeError] = field(default_factory=dict)
    node_pairs: dict[tuple[str | None, str | None], dict[str, str]] = field(default_factory=dict)  # by pair of bodies


def _device(name: str) -> str:
    return _DEVICE.sub(lambda match: f"/device:{match[1].upper()}:", name)


def _is_object_list(node: NodeDef) -> bool:
    """A TF2 SavedModel keeps a copy of its object graph in a constant."""
    value = attribute(node, "value")
    return value is not None and any(
        b"VARIABLE_VALUE" in text and text[:1] == b"\n" for text in value.tensor.string_val[:1]
    )


def _is_of_mode(change: GraphChange, scopes: tuple[str, ...]) -> bool:
    """A batch norm's other settings stay causes of their own."""
    return change.node.startswith(scopes) and (
        change.field == "attr:is_training" or not change.field.startswith("attr:")
    )


class BodyComparison:
    def __init__(self, a: Body, b: Body, found: GraphComparison) -> None:
        self._a, self._b, self._found = a, b, found
        self._stem = a.function and function_stem(a.function)
        self._is_derived = bool(_DERIVED_FUNCTION.match(a.function or ""))
        self.pairing = pair_nodes(a, b)
        self._moved = {x: y for x, y in self.pairing.pairs.items() if x != y}
        self._taken = set(self._moved.values())

    def _note(self, node: NodeDef, field: str, a: Value, b: Value, kind: ChangeKind = "cause") -> None:
        if kind == "cause" and (self._is_derived or _DERIVED_NODE.search(node.name)):
            kind = "consequence"
        functions = self._a.function, self._b.function
        self._found.changes.append(GraphChange(self._stem, node.name, node.op, field, a, b, kind, *functions))

    def _dismiss(self, node: NodeDef, field: str, a: Value, b: Value, why: str) -> None:
        self._found.noise.append(Noise(place_of(self._stem, node.name), field, a, b, why))

    def compare(self) -> None:
        start = len(self._found.changes)
        self._compare_bodies()
        if len(self._found.changes) > start:
            self._name_modes(start)

    def _name_modes(self, start: int) -> None:
        """A batch norm in another mode is one cause, and what differs in its nodes follows from it."""
        changes, ours, theirs = self._found.changes, batch_norms(self._a), batch_norms(self._b)
        modes = {
            s: (norm.mode, theirs[s].mode) for s, norm in ours.items() if s in theirs and theirs[s].mode != norm.mode
        }
        modes = {scope: pair for scope, pair in modes.items() if self._found.scope.holds_node(self._stem, scope)}
        inside = tuple(f"{scope}/" for scope in modes)
        changes[start:] = [
            *(
                GraphChange(self._stem, s, "batch norm", "mode", *modes[s], "cause", self._a.function, self._b.function)
                for s in modes
            ),
            *(
                c._replace(kind="consequence") if c.kind == "cause" and _is_of_mode(c, inside) else c
                for c in changes[start:]
            ),
        ]

    def _compare_bodies(self) -> None:
        holds, pairs = self._found.scope.holds_node, self.pairing.pairs
        for name, x in self._a.nodes.items():
            if (partner := pairs.get(name)) is None:
                if holds(self._stem, name):
                    self._note(x, "node", name, None, self._lone_kind(x))
            elif holds(self._stem, name) or holds(self._b.function, partner):
                self._found.nodes += x.op not in (ARGUMENT, RESULT)
                self._compare_nodes(x, self._b.nodes[partner])
        for name in self.pairing.only_b:
            if holds(self._b.function and function_stem(self._b.function), name):
                self._note(self._b.nodes[name], "node", None, name, self._lone_kind(self._b.nodes[name]))
        if (ours := self._a.function_def) and (theirs := self._b.function_def) and holds(self._stem, ""):
            self._compare_attributes(NodeDef(attr=ours.attr), theirs.attr)

    @staticmethod
    def _lone_kind(node: NodeDef) -> ChangeKind:
        return "consequence" if node.op in (ARGUMENT, RESULT) else "cause"

    def _compare_nodes(self, x: NodeDef, y: NodeDef) -> None:
        # The bytes of a large constant are not in its message, so equal messages prove nothing there.
        if x == y and x.op != "Const" and not (self._moved and self._reads_moved(x)):
            return
        if x.name != y.name:
            if x.op == ARGUMENT or _COUNTED_SCOPE.sub("", x.name) == _COUNTED_SCOPE.sub("", y.name):
                self._dismiss(x, "node", x.name, y.name, RENUMBERED)
            else:
                self._note(x, "node", x.name, y.name, "rename")
        if (ops := (self._a.op(x.name), self._b.op(y.name)))[0] != ops[1]:
            self._note(x, "op", *ops)
        if _device(x.device) != _device(y.device):
            self._note(x, "device", x.device, y.device)
        self._compare_inputs(x, y)
        self._compare_attributes(x, y.attr, y.op)

    def _reads_moved(self, node: NodeDef) -> bool:
        return any(name in self._moved or name in self._taken for name in map(node_name, node.input))

    def _is_same_input(self, a: str, b: str) -> bool:
        (name_a, _, port_a), (name_b, _, port_b) = a.partition(":"), b.partition(":")
        if self.pairing.pairs.get(name_a, None if name_a in self._a.nodes else name_a) != name_b:
            return False
        if name_a in self._a.nodes and self._a.op(name_a) != self._b.op(name_b):
            # Another op calls its outputs by other names, and that change is already noted.
            port_a, port_b = port_a.rpartition(":")[2], port_b.rpartition(":")[2]
        return (port_a or "0") == (port_b or "0")

    def _compare_inputs(self, x: NodeDef, y: NodeDef) -> None:
        inputs_a, inputs_b = data_inputs(x), data_inputs(y)
        for position in range(max(len(inputs_a), len(inputs_b))):
            a, b = (inputs[position] if position < len(inputs) else None for inputs in (inputs_a, inputs_b))
            if a is None or b is None or not self._is_same_input(a, b):
                is_new = node_name(a or "") in self.pairing.only_a or node_name(b or "") in self.pairing.only_b
                is_passed_on = "Tin" in x.attr and len(inputs_a) != len(inputs_b)
                self._note(x, f"input:{position}", a, b, "consequence" if is_new or is_passed_on else "cause")
        controls_a = {self._moved.get(name[1:], name[1:]): name for name in x.input if name.startswith("^")}
        controls_b = {name[1:]: name for name in y.input if name.startswith("^")}
        if controls_a.keys() != controls_b.keys():
            lost = tuple(sorted(name for key, name in controls_a.items() if key not in controls_b))
            won = tuple(sorted(name for key, name in controls_b.items() if key not in controls_a))
            is_new = any(n[1:] in self.pairing.only_a for n in lost) or any(n[1:] in self.pairing.only_b for n in won)
            self._note(x, "control", lost, won, "consequence" if is_new else "cause")

    def _default(self, op: str, name: str) -> Value:
        definition = self._a.definitions[op] or self._b.definitions[op]
        return default_value(definition.attrs[name]) if definition and name in definition.attrs else None

    def _compare_attributes(self, x: NodeDef, others: Mapping[str, AttrValue], other_op: str = "") -> None:
        for name in sorted({*x.attr, *others}):
            a, b = attribute(x, name), others[name] if name in others else None  # noqa: SIM401
            kind: ChangeKind | None = None
            if a is None or b is None:
                unequal: Unequal | None = Unequal(
                    self._default(x.op, name) if a is None else shown_value(a),
                    self._default(other_op, name) if b is None else shown_value(b),
                )
            elif a.HasField("tensor") and b.HasField("tensor"):
                unequal, kind = self._compare_constants(x, a.tensor, b.tensor)
            else:
                unequal = None if a == b else Unequal(shown_value(a), shown_value(b))
            if not unequal or unequal.a == unequal.b:
                continue
            lists_objects = name == "value" and _is_object_list(x)
            if why := ("the list of saved objects" if lists_objects else why_noise(x.op, name, *unequal)):
                self._dismiss(x, f"attr:{name}", *unequal, why)
            else:
                self._note(x, f"attr:{name}", *unequal, kind or self._attribute_kind(x, name, unequal, other_op))

    def _compare_constants(self, node: NodeDef, a: TensorProto, b: TensorProto) -> tuple[Unequal | None, ChangeKind]:
        is_weight = self._a.function is None and node.name in self._found.frozen
        is_alike = a.dtype == b.dtype and a.tensor_shape == b.tensor_shape
        if is_weight and is_alike:
            return None, "values"
        try:
            unequal = compare_constants((self._a.graph, self._b.graph), node.name, (a, b), self._found.tolerance)
        except CkptscopeError as error:
            self._found.unreadable[node.name] = error
            unequal = None
        if unequal and is_alike and (tensor := self._a.graph.tensor(node.name, a)).is_numeric:
            is_initial = tensor.elements > 1 and node.name.endswith("/initial_value")
            return unequal, "values" if is_initial or tensor.elements >= LARGE_ELEMENTS else "cause"
        return unequal, "consequence" if is_weight else "cause"

    def _attribute_kind(self, node: NodeDef, name: str, unequal: Unequal, other_op: str) -> ChangeKind:
        if name in _DERIVED_ATTRIBUTES or (node.op != other_op and None in unequal) or node.op == ARGUMENT:
            return "consequence"
        is_name = name == "shared_name" or (name in node.attr and node.attr[name].HasField("func"))
        if is_name and (node.name in self._moved or unnumbered(str(unequal.a)) == unnumbered(str(unequal.b))):
            return "rename"
        return "cause"
