"""Finds the outputs of a graph that has no signature.

The model is what the inputs' values flow through, less the machinery of training, saving and logging. Its outputs
are the places where that flow ends.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ckptscope.analyzers.graph import shapes
from ckptscope.analyzers.graph.feeding import SOURCE_OPS, is_setting
from ckptscope.analyzers.graph.result import Candidate
from ckptscope.analyzers.graph.rules.layout import SHAPE_OPS
from ckptscope.analyzers.graph.steps import MERGE_OPS, SWITCH_OPS
from ckptscope.analyzers.graph.wiring import EXIT_OPS, Definitions, Edge, Wiring
from ckptscope.formats.dtypes import dtype_name, is_float
from ckptscope.model.graph import VARIABLE_OPS, Graph, attribute

_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients|gradient_tape)(?:_\d+)?/(?:(.+?)_grad(?:_\d+)?/)?")
_LOSS_SCOPE = re.compile(
    r"(^|[/_])(loss|losses|cost|xent|xentropy|cross_?entropy|accuracy|metrics|regularizer)(_\d+)?(/|$)", re.IGNORECASE
)
_OUTPUT_NAME = re.compile(r"logit|prob|pred(?!_id)|output|score|class|embedding|detection|result", re.IGNORECASE)
_LOSS_OP = re.compile(r"CrossEntropy|Loss|^InTopK|Grad(V\d)?$|BackpropFilter")
_UPKEEP_OP = re.compile(r"Assign|Apply|^(Resource)?Scatter(?!Nd$)|Summary|^Restore|Initialized|^Queue(?!Deq)|Dataset")
_REDUCING_OPS = frozenset({"Sum", "Mean", "L2Loss"})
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


class Inferred(NamedTuple):
    outputs: list[int]
    candidates: list[Candidate]
    labels: list[Edge]


def infer_outputs(graph: Graph, wiring: Wiring, definitions: Definitions) -> Inferred:
    return _Flow(graph, wiring, definitions).ends()


def _closure(seeds: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    found = set(seeds)
    pending = list(found)
    while pending:
        for other in neighbours(pending.pop()):
            if other not in found:
                found.add(other)
                pending.append(other)
    return found


class _Flow:
    def __init__(self, graph: Graph, wiring: Wiring, definitions: Definitions) -> None:
        self.wiring, self.ops, self.names = wiring, wiring.ops, wiring.names
        self.users: list[list[int]] = [[] for _ in self.ops]
        self.source_users: dict[Edge, list[int]] = {}
        for number, edges in enumerate(wiring.inputs):
            for edge in [*edges, wiring.back_edges[number]] if number in wiring.back_edges else edges:
                if edge[0] >= 0:
                    self.users[edge[0]].append(number)
                    if self.ops[edge[0]] in SOURCE_OPS and not self._is_setting(edge[0]):
                        self.source_users.setdefault(edge, []).append(number)
        self.position = {number: position for position, number in enumerate(wiring.order)}
        self.awaited = {source for sources in wiring.controls.values() for source in sources}

        kinds = set(self.ops)
        silent = {op for op in kinds if _UPKEEP_OP.search(op) or ((known := definitions(op)) and not known.outputs)}
        scopes = [(number, found) for number, name in enumerate(self.names) if (found := _GRADIENT_SCOPE.search(name))]
        self.gradients = {number for number, _ in scopes}
        self.differentiated = {wiring.numbers.get(found[1]) for _, found in scopes if found[1]}
        self.upkeep = self._downstream([*self._with_op(silent), *self.gradients])

        self.fed = self._downstream(user for users in self.source_users.values() for user in users)
        variables, constants = (filter(self._holds_weights, self._with_op(ops)) for ops in (VARIABLE_OPS, {"Const"}))
        self.weights = set(variables) or set(constants)
        self.layers = self._layers()
        marked = map(wiring.numbers.get, graph.collected_nodes("losses"))
        named = (n for n, name in enumerate(self.names) if _LOSS_SCOPE.search(name) and n not in self.layers)
        seeds = {*self._with_op({op for op in kinds if _LOSS_OP.search(op)}), *(n for n in marked if n is not None)}
        seeds.update(number for number in named if number in self.fed or not self.fed)
        self.labels = self._labels(seeds | self.gradients)
        self.losses = self._downstream([*seeds, *(user for edge in self.labels for user in self.source_users[edge])])
        self.learned = self._downstream(self.layers)

    def _with_op(self, ops: set[str] | frozenset[str]) -> list[int]:
        return [number for number, op in enumerate(self.ops) if op in ops]

    def _is_setting(self, number: int) -> bool:
        shape = attribute(self.wiring.nodes[number], "shape")
        return shape is not None and is_setting(self.names[number], shapes.from_proto(shape.shape))

    def _downstream(self, seeds: Iterable[int]) -> set[int]:
        """Where values flow. To ask for a shape is not to use the values, and an input starts afresh."""

        def carrying(numbers: Iterable[int]) -> list[int]:
            return [n for n in numbers if self.ops[n] not in SHAPE_OPS and self.ops[n] not in SOURCE_OPS]

        return _closure(carrying(seeds), lambda number: carrying(self.users[number]))

    def _upstream(self, seeds: Iterable[int]) -> set[int]:
        return self.wiring.ancestors(seeds, controls=False, stop=SHAPE_OPS | SOURCE_OPS)

    def _holds_weights(self, number: int) -> bool:
        node = self.wiring.nodes[number]
        dtype, value = attribute(node, "dtype"), attribute(node, "value")
        is_real = dtype is not None and is_float(dtype_name(dtype.type))
        return is_real and (value is None or len(value.tensor.tensor_shape.dim) > 0)

    def _layers(self) -> set[int]:
        """The nodes where a weight meets the data."""
        weights = _closure(
            self.weights,
            lambda number: (
                user
                for user in self.users[number]
                if user not in self.fed and self.ops[user] not in _REDUCING_OPS and self.ops[user] not in SHAPE_OPS
            ),
        )
        return {user for weight in weights for user in self.users[weight] if user in self.fed} - self.upkeep

    def _labels(self, training: set[int]) -> list[Edge]:
        """The inputs that reach the loss, but no layer."""
        if not training or not self.layers:
            return []
        before_layers, before_loss = self._upstream(self.layers), self._upstream(training)
        return [
            edge
            for edge, users in self.source_users.items()
            if not before_loss.isdisjoint(users)
            and before_layers.isdisjoint(user for user in users if self.ops[user] not in SHAPE_OPS)
        ]

    def _is_named_output(self, number: int) -> bool:
        return bool(_OUTPUT_NAME.search(self.names[number].rpartition("/")[2]))

    def _head(self, number: int) -> int:
        """The answer that a node merely reshapes or scores."""
        for _ in range(_MOST_STEPS_BACK):
            sources = [source for source in self.wiring.sources(number) if source in self.learned]
            joins_branches = len(sources) > 1 and self.ops[number] in _ADDING_OPS
            if not sources or number in self.layers or self.ops[number] not in _TRIMMING_OPS:
                break
            if self._is_named_output(number) or (joins_branches and self.ops[sources[0]] not in _TRIMMING_OPS):
                break
            if self.ops[number] in _RESHAPING_OPS and self._has_own_name(number):
                break
            number = max(sources, key=self.position.__getitem__)
        return number

    def _has_own_name(self, number: int) -> bool:
        """Whether somebody named it, where TensorFlow would name it after its op."""
        own = re.sub(r"_\d+$|_", "", self.names[number].rpartition("/")[2]).lower()
        return not self.ops[number].lower().startswith(own) and own not in _PYTHON_NAMES

    def _model(self) -> set[int]:
        """The nodes that could be fetched as an answer."""

        def inner_users(number: int) -> Iterator[int]:
            ends = EXIT_OPS | MERGE_OPS
            return (n for n in self.users[number] if self.ops[n] not in ends or n in self.wiring.back_edges)

        ruled_out = self.upkeep | self.losses | _closure(self._with_op(SWITCH_OPS | {"Enter"}), inner_users)
        if model := self.fed - ruled_out:
            return model
        idle = {"Const", "PlaceholderWithDefault", *VARIABLE_OPS, *SOURCE_OPS, *SHAPE_OPS}
        saving = {n for n, awaited in self.wiring.controls.items() if not self.upkeep.isdisjoint(awaited)}
        reads = {n for n, name in enumerate(self.names) if name.endswith(("/read", "/ReadVariableOp"))}
        return set(range(len(self.ops))) - ruled_out - reads - saving - set(self._with_op(idle))

    def ends(self) -> Inferred:
        model = self._model()
        has_layers = not self.learned.isdisjoint(model)
        clear, unclear, scored, weightless = list[int](), list[int](), list[int](), list[int]()
        for number in sorted(model):
            users, op = self.users[number], self.ops[number]
            is_unused = not users and number not in self.awaited
            if has_layers and number not in self.learned:
                weightless += [number] * is_unused
            elif (is_unused and op in _TRIMMING_OPS and number in self.differentiated) or any(
                user in self.losses and user not in self.upkeep for user in users
            ):
                scored.append(self._head(number))
            elif is_unused:
                is_clear = op in _ANSWERING_OPS or number in self.layers or self._has_own_name(number)
                (clear if is_clear else unclear).append(number)
            elif users and all("Summary" in self.ops[user] for user in users):
                clear += [number] * (op in _ANSWERING_OPS or self._is_named_output(number))

        covered = self._upstream([*clear, *(source for head in scored for source in self.wiring.sources(head))])
        outputs = clear + [head for head in scored if head not in covered]
        # An end with no name of its own counts if it uses a weight that no other output does.
        unshown = self._downstream(self.weights - self._upstream(outputs)) if has_layers else model
        promoted = [number for number in unclear if number in unshown]
        outputs += [number for number in promoted if not self._is_spare_result(number)]
        outputs = outputs or promoted

        ranked = dict.fromkeys(scored, "feeds the loss")
        for number in outputs:
            for source in self.wiring.sources(number)[:1] if self.ops[number] in _ANSWERING_OPS else ():
                ranked.setdefault(source, "comes just before an output")
        named = (n for n in sorted(model & self.learned, reverse=True) if self._is_named_output(n))
        for numbers, reason in (
            (named, "named like an output, but others follow"),
            (
                reversed([n for n in unclear if not self._is_spare_result(n)]),
                "unused, but adds no weight to the outputs",
            ),
            (reversed(unclear), "an unused result of a loop or a branch"),
            (reversed(weightless), "unused, but depends on no weight"),
            (filter(self._is_total, sorted(self.losses - self.upkeep)), "a loss or a metric"),
        ):
            ranked.update({number: reason for number in numbers if number not in ranked})
        chosen = set(outputs)
        candidates = [Candidate(self.names[n], self.ops[n], why) for n, why in ranked.items() if n not in chosen]
        return Inferred(sorted(chosen), candidates, self.labels)

    def _is_spare_result(self, number: int) -> bool:
        sources = self.wiring.sources(number) if self.ops[number] == "Identity" else ()
        return self.ops[number] in EXIT_OPS or any(self.ops[source].endswith(("If", "While")) for source in sources)

    def _is_total(self, number: int) -> bool:
        is_end = all(self.ops[user] in SHAPE_OPS or "Summary" in self.ops[user] for user in self.users[number])
        return is_end and number in self.fed and number not in self.awaited
