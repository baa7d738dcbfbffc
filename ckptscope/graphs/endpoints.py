"""Finds the outputs of a graph that has no signature.

The model is what the inputs' values flow through, less the machinery of training, saving and logging. Its outputs
are the places where that flow ends.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ckptscope.formats.dtypes import dtype_name, is_float
from ckptscope.graphs import shapes
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import ENTER_OPS, EXIT_OPS, MERGE_OPS, SHAPE_OPS, SOURCE_OPS, SWITCH_OPS
from ckptscope.graphs.tracing.feeding import is_setting
from ckptscope.graphs.wiring import Edge, Node, ancestors, in_stored_order
from ckptscope.model.graph import VARIABLE_OPS, attribute
from ckptscope.model.traversal import reachable

_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients|gradient_tape)(?:_\d+)?/(?:(.+?)_grad(?:_\d+)?/)?")
_LOSS_SCOPE = re.compile(
    r"(^|[/_])(loss|losses|cost|xent|xentropy|cross_?entropy|accuracy|metrics|regularizer)(_\d+)?(/|$)", re.IGNORECASE
)
_OUTPUT_NAME = re.compile(r"logit|prob|pred(?!_id)|output|score|class|embedding|detection|result", re.IGNORECASE)
_LOSS_OP = re.compile(r"CrossEntropy|Loss|^InTopK|Grad(V\d)?$|BackpropFilter")
_UPKEEP_OP = re.compile(r"Assign|Apply|^(Resource)?Scatter(?!Nd$)|Summary|^Restore|Initialized|^Queue(?!Deq)|Dataset")
_REDUCING_OPS = frozenset({"Sum", "Mean", "L2Loss"})
_WEIGHING_OPS = frozenset({"Mul", "RealDiv", "MatMul", "Conv2D"})
_ADDING_OPS = frozenset({"Add", "AddV2", "AddN"})
# What lies between a model's answer and its loss, or hangs on it unused.
_TRIMMING_OPS = _REDUCING_OPS | _ADDING_OPS | {
    "Reshape", "Squeeze", "ExpandDims", "Transpose", "Identity", "StopGradient", "Cast", "StridedSlice", "Slice",
    "Unpack", "GatherV2", "GatherNd", "Log", "Log1p", "Exp", "LogSoftmax", "Neg", "Abs", "Square", "Sqrt", "Pow", "Mul",
    "Sub", "Div", "RealDiv", "DivNoNan", "SquaredDifference", "Maximum", "Minimum", "ClipByValue", "Max", "Round",
    "Select", "SelectV2", "Greater", "GreaterEqual", "Less", "Equal", "NotEqual", "ArgMax", "TopKV2", "CheckNumerics",
}  # fmt: skip
_ANSWERING_OPS = frozenset({"Softmax", "LogSoftmax", "Sigmoid", "ArgMax", "TopKV2"})
_RESHAPING_OPS = frozenset({"Identity", "Reshape", "Squeeze", "Transpose"})
_PYTHON_NAMES = ("truediv", "unstack", "stack", "value", "clipbyvalue")
_MOST_STEPS_BACK = 32
_FLOW_ENDS = SHAPE_OPS | SOURCE_OPS  # to ask for a shape is not to use the values, and an input starts afresh


class Candidate(NamedTuple):
    name: str
    op: str
    reason: str


class Inferred(NamedTuple):
    outputs: list[Node]
    candidates: list[Candidate]
    labels: list[Edge]


def infer_outputs(index: GraphIndex, switches: Collection[str]) -> Inferred:
    """No data comes from the `switches`."""
    return _Flow(index, switches).ends()


def _is_setting(node: Node) -> bool:
    shape = attribute(node.proto, "shape")
    return shape is not None and is_setting(node.name, shapes.from_proto(shape.shape))


def _holds_weights(node: Node) -> bool:
    dtype, value = attribute(node.proto, "dtype"), attribute(node.proto, "value")
    is_real = dtype is not None and is_float(dtype_name(dtype.type))
    return is_real and (value is None or len(value.tensor.tensor_shape.dim) > 0)


def _is_named_output(node: Node) -> bool:
    return bool(_OUTPUT_NAME.search(node.name.rpartition("/")[2]))


def _has_own_name(node: Node) -> bool:
    """Whether somebody named it, where TensorFlow would name it after its op."""
    own = re.sub(r"_\d+$|_", "", node.name.rpartition("/")[2]).lower()
    return not node.op.lower().startswith(own) and own not in _PYTHON_NAMES


def _is_spare_result(node: Node) -> bool:
    return node.op in EXIT_OPS or (node.op == "Identity" and any(n.op.endswith(("If", "While")) for n in node.inputs))


def _upstream(seeds: Iterable[Node]) -> set[Node]:
    return ancestors(seeds, controls=False, stop=_FLOW_ENDS)


class _Flow:
    def __init__(self, index: GraphIndex, switches: Collection[str]) -> None:
        self.wiring = wiring = index.top.wiring
        self.users = wiring.consumers()
        self.source_users: dict[Edge, list[Node]] = {}
        sources = {node for node in wiring.with_op(SOURCE_OPS) if node.name not in switches and not _is_setting(node)}
        for user in in_stored_order({user for source in sources for user in self.users[source]}):
            for edge in user.edges:
                if edge[0] in sources:
                    self.source_users.setdefault(edge, []).append(user)
        self.awaited = {source for node in wiring.nodes for source in node.controls}

        silent = {
            op for op in wiring.ops if _UPKEEP_OP.search(op) or ((known := index.definitions[op]) and not known.outputs)
        }
        scopes = {n: found for n in wiring.nodes if "gradient" in n.name and (found := _GRADIENT_SCOPE.search(n.name))}
        self.differentiated = {wiring.by_name.get(found[1]) for found in scopes.values() if found[1]}
        # A differentiated While is handed lists to fill, which are made under the gradient's scope.
        backward = (node for node in scopes if node.op not in ("Const", "EmptyTensorList"))
        self.fed = self._downstream(user for users in self.source_users.values() for user in users)
        unheard = (node for node in wiring.with_op(silent) if not self._assigns_an_operand(node))
        self.upkeep = self._downstream([*unheard, *backward])

        variables, constants = (filter(_holds_weights, wiring.with_op(ops)) for ops in (VARIABLE_OPS, {"Const"}))
        self.weights = set(variables) or set(constants)
        self.layers = self._layers()
        seeds = {
            *wiring.with_op(set(filter(_LOSS_OP.search, wiring.ops))),
            *wiring.named(index.graph.collected_nodes("losses")),
        }
        seeds.update(n for n in self.fed or wiring.nodes if _LOSS_SCOPE.search(n.name) and n not in self.layers)
        self.labels = self._labels(seeds | scopes.keys())
        self.losses = self._downstream([*seeds, *(user for edge in self.labels for user in self.source_users[edge])])
        self.learned = self._downstream(self.layers)

    def _downstream(self, seeds: Iterable[Node]) -> set[Node]:
        def carrying(nodes: Iterable[Node]) -> list[Node]:
            return [node for node in nodes if node.op not in _FLOW_ENDS]

        return reachable(carrying(seeds), lambda node: carrying(self.users[node]))

    def _assigns_an_operand(self, node: Node) -> bool:
        """Weight and spectral normalization compute with the value that they assign."""
        users = (user for user in self.users[node] if user in self.fed and node in user.inputs)
        return node.op == "Assign" and node not in self.fed and any(user.op in _WEIGHING_OPS for user in users)

    def _layers(self) -> set[Node]:
        """The nodes where a weight meets the data."""
        ends = _REDUCING_OPS | SHAPE_OPS
        weights = reachable(
            self.weights, lambda node: (n for n in self.users[node] if n not in self.fed and n.op not in ends)
        )
        return {user for weight in weights for user in self.users[weight] if user in self.fed} - self.upkeep

    def _labels(self, training: set[Node]) -> list[Edge]:
        """The inputs that reach the loss, but no layer."""
        if not training or not self.layers:
            return []
        before_layers, before_loss = _upstream(self.layers), _upstream(training)
        return [
            edge
            for edge, users in self.source_users.items()
            if not before_loss.isdisjoint(users) and before_layers.isdisjoint(n for n in users if n.op not in SHAPE_OPS)
        ]

    @cached_property
    def _position(self) -> dict[Node, int]:
        return {node: position for position, node in enumerate(self.wiring.order)}

    def _head(self, node: Node) -> Node:
        """The answer that a node merely reshapes or scores."""
        for _ in range(_MOST_STEPS_BACK):
            sources = [source for source in node.inputs if source in self.learned]
            joins_branches = len(sources) > 1 and node.op in _ADDING_OPS
            if not sources or node in self.layers or node.op not in _TRIMMING_OPS:
                break
            if _is_named_output(node) or (joins_branches and sources[0].op not in _TRIMMING_OPS):
                break
            if node.op in _RESHAPING_OPS and _has_own_name(node):
                break
            node = max(sources, key=self._position.__getitem__)
        return node

    def _model(self) -> set[Node]:
        """The nodes that could be fetched as an answer."""
        wiring, ends = self.wiring, EXIT_OPS | MERGE_OPS

        def inner_users(node: Node) -> Iterator[Node]:
            return (user for user in self.users[node] if user.op not in ends or user in wiring.back_edges)

        ruled_out = self.upkeep | self.losses | reachable(wiring.with_op(SWITCH_OPS | ENTER_OPS), inner_users)
        if model := self.fed - ruled_out:
            return model
        idle = {"Const", "PlaceholderWithDefault", *VARIABLE_OPS, *_FLOW_ENDS}
        return {
            node
            for node in wiring.nodes
            if node not in ruled_out and node.op not in idle and self.upkeep.isdisjoint(node.controls)
            if not node.name.endswith(("/read", "/ReadVariableOp"))
        }

    def ends(self) -> Inferred:
        model = self._model()
        has_layers = not self.learned.isdisjoint(model)
        clear, unclear, scored, weightless = list[Node](), list[Node](), list[Node](), list[Node]()
        for node in in_stored_order(model):
            users, op = self.users[node], node.op
            if len(users) == 1 and users[0] in model:
                continue
            is_unused = not users and node not in self.awaited
            if has_layers and node not in self.learned:
                if is_unused:
                    weightless.append(node)
            elif (is_unused and op in _TRIMMING_OPS and node in self.differentiated) or any(
                user in self.losses and user not in self.upkeep for user in users
            ):
                scored.append(self._head(node))
            elif is_unused:
                is_clear = op in _ANSWERING_OPS or node in self.layers or _has_own_name(node)
                (clear if is_clear else unclear).append(node)
            elif (
                users
                and all("Summary" in user.op for user in users)
                and (op in _ANSWERING_OPS or _is_named_output(node))
            ):
                clear.append(node)

        covered = _upstream([*clear, *(source for head in scored for source in head.inputs)]) if scored else set()
        outputs = clear + [head for head in scored if head not in covered]
        # An end with no name of its own counts if it uses a weight that no other output does.
        unshown = self._downstream(self.weights - _upstream(outputs)) if has_layers and unclear else model
        promoted = [node for node in unclear if node in unshown]
        outputs += [node for node in promoted if not _is_spare_result(node)]
        # Where the answer itself is minimized, only the gradients use it.
        minimized = (n for n in model & self.learned if n in self.differentiated or _has_own_name(n))
        outputs = outputs or promoted or [node for node in minimized if model.isdisjoint(self.users[node])]

        ranked = dict.fromkeys(scored, "feeds the loss")
        for nodes, reason in (
            (
                [n for output in outputs if output.op in _ANSWERING_OPS for n in output.inputs[:1]],
                "comes just before an output",
            ),
            (
                in_stored_order(filter(_is_named_output, model & self.learned))[::-1],
                "named like an output, but others follow",
            ),
            ([n for n in reversed(unclear) if not _is_spare_result(n)], "unused, but adds no weight to the outputs"),
            (unclear[::-1], "an unused result of a loop or a branch"),
            (weightless[::-1], "unused, but depends on no weight"),
            (in_stored_order(filter(self._is_total, self.losses - self.upkeep)), "a loss or a metric"),
        ):
            ranked.update({node: reason for node in nodes if node not in ranked})
        chosen = set(outputs)
        candidates = [Candidate(node.name, node.op, why) for node, why in ranked.items() if node not in chosen]
        return Inferred(in_stored_order(chosen), candidates, self.labels)

    def _is_total(self, node: Node) -> bool:
        is_end = all(user.op in SHAPE_OPS or "Summary" in user.op for user in self.users[node])
        return is_end and node in self.fed and node not in self.awaited
