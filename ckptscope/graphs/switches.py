"""The inputs that switch a graph between training and inference, found by what they feed.

Each scalar input is tried with the values 0 and 1. Both are carried forward to where they choose a branch or set a
dropout's threshold, and there one of them is the value that leaves training out.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from ckptscope.formats.dtypes import dtype_name, is_float, is_integer
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs import shapes
from ckptscope.graphs.batch_norm import FUSED_NORM_OPS, is_batch_statistic
from ckptscope.graphs.body import Body
from ckptscope.graphs.index import GraphIndex, called_functions
from ckptscope.graphs.ops import ARGUMENT, CALL_OPS, MERGE_OPS, PLACEHOLDER_OPS, SWITCH_OPS, attribute_value
from ckptscope.graphs.scalars import ARITHMETIC, COPYING_OPS, Scalars
from ckptscope.graphs.wiring import Node
from ckptscope.model.graph import VARIABLE_OPS, attribute
from ckptscope.model.traversal import reachable

_Pair = tuple[float, float]  # a tensor's value when the input is 0, and when it is 1
_COPYING_OPS = COPYING_OPS | {"Cast", "PlaceholderWithDefault"}
# For `random OP threshold`, the threshold at which dropout keeps everything. The oldest form floors a sum.
_KEEPS_ALL = {"Add": 1, "AddV2": 1, "Less": 1, "LessEqual": 1, "Greater": 0, "GreaterEqual": 0}
RANDOM_OP = re.compile(r"(Stateless)?Random(Uniform|StandardNormal|Normal)(V2)?$")
_UPDATE_OP = re.compile(r"Assign(Sub|Add)?(VariableOp)?$")
_FLAG_NAME = re.compile(r"train|phase", re.IGNORECASE)
_MOST_NODES = 100_000  # that one input's values are carried to


class TrainingSwitch(NamedTuple):
    node: str
    kind: Literal["training flag", "Keras learning phase", "keep probability", "dropout rate", "condition"]
    inference_value: bool | int | float | None  # None where what it feeds does not settle that
    controls: tuple[str, ...]  # of dropout, noise, batch norm and moving averages; none if only its name tells
    default: bool | int | float | None = None  # of a PlaceholderWithDefault


class _Vote(NamedTuple):
    controls: str | None  # None for a branch that shows no sign of training
    inference: int | None
    is_threshold: bool = False


def find_switches(index: GraphIndex) -> list[TrainingSwitch]:
    """The top-level placeholders, and boolean variables, that choose a branch or set a dropout."""
    search, found = _Search(index), []
    for node in index.top.wiring.with_op(PLACEHOLDER_OPS | VARIABLE_OPS | {"PlaceholderWithDefault"}):
        dtype, shape = dtype_name(getattr(attribute(node.proto, "dtype"), "type", 0)), attribute(node.proto, "shape")
        if dtype != "bool" and (node.op in VARIABLE_OPS or not (is_float(dtype) or is_integer(dtype))):
            continue
        if shape is None or shapes.from_proto(shape.shape) in (None, (), (1,)):
            votes = list(search.votes(node))
            if any(vote.controls for vote in votes) or (votes and dtype == "bool"):
                found.append(_switch(node, dtype, votes, search.constant(node.inputs[0]) if node.inputs else None))
    return found


def _switch(node: Node, dtype: str, votes: list[_Vote], default: float | None) -> TrainingSwitch:
    cast = bool if dtype == "bool" else float if is_float(dtype) else int
    values = {vote.inference for vote in votes if vote.controls}
    if not values and _FLAG_NAME.search(node.name):
        values = {0}
    value = values.pop() if len(values) == 1 else None
    controls = tuple(sorted({vote.controls for vote in votes if vote.controls}))
    switch = TrainingSwitch(
        node.name,
        "condition",
        None if value is None else cast(value),
        controls,
        None if default is None else cast(default),
    )
    if value is None:
        return switch
    if cast is float and any(vote.is_threshold for vote in votes):
        return switch._replace(kind="keep probability" if value else "dropout rate")
    return switch._replace(kind="Keras learning phase" if "keras_learning_phase" in node.name else "training flag")


def _is_uniform(node: Node) -> bool:
    """`tf.random.uniform` scales and shifts the op's result."""
    return "RandomUniform" in node.origin(_COPYING_OPS | {"Add", "AddV2", "Mul"}).op


def _training_signs(nodes: Iterable[NodeDef]) -> set[str]:
    signs = set()
    for node in nodes:
        if node.op in FUSED_NORM_OPS and attribute_value(node, "is_training"):
            signs.add("batch norm")
        elif found := RANDOM_OP.match(node.op):
            signs.add("dropout" if found[2] == "Uniform" else "noise")
        elif _UPDATE_OP.match(node.op):
            signs.add("moving averages")
    return signs


def _branch_votes(pair: _Pair, if_false: set[str], if_true: set[str]) -> Iterator[_Vote]:
    yield _Vote(None, None)
    for sign in if_false ^ if_true if bool(pair[0]) != bool(pair[1]) else ():
        yield _Vote(sign, int(bool(pair[0]) == (sign in if_true)))


class _Search:
    def __init__(self, index: GraphIndex) -> None:
        self._index, self._scalars = index, Scalars(index.graph)
        self._consumers = cache(lambda body: body.wiring.consumers(controls=True))

    def constant(self, node: Node) -> float | None:
        value = self._scalars.of(node)
        return None if value is None else float(value)

    def votes(self, start: Node) -> Iterator[_Vote]:
        queue: list[tuple[Body, Node, _Pair]] = [(self._index.top, start, (0, 1))]
        seen = {start}
        for body, node, pair in queue:
            users = [user for user in dict.fromkeys(self._consumers(body)[node]) if node in user.inputs]
            if switches := [user for user in users if user.op in SWITCH_OPS and user.inputs[1:] == (node,)]:
                yield from _branch_votes(pair, *(self._signs_behind(body, switches, port) for port in (0, 1)))
            for user in users:
                yield from self._votes_at(user, node, pair)
                for onward in self._carried(body, user, node, pair):
                    if onward[1] not in seen and len(queue) < _MOST_NODES:
                        seen.add(onward[1])
                        queue.append(onward)

    def _votes_at(self, user: Node, node: Node, pair: _Pair) -> Iterator[_Vote]:
        if user.op in ("If", "StatelessIf") and user.inputs[0] is node:
            yield from _branch_votes(pair, *(self._signs_in(user, name) for name in ("else_branch", "then_branch")))
        elif user.op in _KEEPS_ALL and len(user.inputs) == 2 and _is_uniform(user.inputs[user.inputs[0] is node]):
            is_mirrored = user.inputs[0] is node and not user.op.startswith("Add")
            keeps_all = _KEEPS_ALL[user.op] ^ is_mirrored
            is_noise = user.op.startswith("Add") and "dropout" not in user.name.lower()
            if pair.count(keeps_all) == 1 and not is_noise:
                yield _Vote("dropout", pair.index(keeps_all), is_threshold=True)

    def _carried(self, body: Body, user: Node, node: Node, pair: _Pair) -> Iterator[tuple[Body, Node, _Pair]]:
        position = user.inputs.index(node)
        if user.op in CALL_OPS or user.op in self._index.graph.functions:
            position -= user.op.endswith(("If", "Case"))  # the selector is no argument
            for _, name in called_functions(self._index.graph, user.proto):
                if name in self._index.graph.functions and 0 <= position < len(
                    (inner := self._index.body(name)).arguments
                ):
                    yield inner, inner.wiring.nodes[position], pair
        elif user.op in _COPYING_OPS and not position:
            yield body, user, pair
        elif user.op == "LogicalNot":
            yield body, user, (not pair[0], not pair[1])
        elif user.op in ("Select", "SelectV2") and not position and len(user.inputs) == 3:
            yes, no = map(self.constant, user.inputs[1:])
            if yes is not None and no is not None:
                yield body, user, (yes if pair[0] else no, yes if pair[1] else no)
        elif user.op in ARITHMETIC and len(user.inputs) == 2:
            compute, other = ARITHMETIC[user.op], self.constant(user.inputs[1 - position])
            if other is not None:
                low, high = (compute(other, value) if position else compute(value, other) for value in pair)
                yield body, user, (low, high)

    def _signs_behind(self, body: Body, switches: list[Node], port: int) -> set[str]:
        """Of the side of a TensorFlow 1 `cond` that these Switch nodes feed."""
        consumers = self._consumers(body)
        taken = {switch: [user for user in consumers[switch] if (switch, port) in user.edges] for switch in switches}
        inside = reachable(
            (n for users in taken.values() for n in users), lambda n: () if n.op in MERGE_OPS else consumers[n]
        )
        passed = (switch.inputs[0] for switch, users in taken.items() if users)
        return _training_signs(node.proto for node in inside) | {"batch norm" for n in passed if is_batch_statistic(n)}

    def _signs_in(self, call: Node, branch: str) -> set[str]:
        name, functions = str(attribute_value(call.proto, branch)), self._index.graph.functions
        if name not in functions:
            return set()
        body = self._index.body(name)
        used = (node.number for node in body.wiring.with_op([ARGUMENT]) if self._consumers(body)[node])
        passed = (source for number in used for source in call.inputs[number + 1 : number + 2])
        signs = _training_signs(
            node for called in self._index.callees((), [name]) for node in functions[called].node_def
        )
        return signs | {"batch norm" for source in passed if is_batch_statistic(source)}
