"""Follows calls, branches and loops into their functions."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from ckptscope.graphs import shapes
from ckptscope.graphs.body import Body
from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import BRANCH_OPS, LOOP_OPS, PLAIN_CALL_OPS
from ckptscope.graphs.tracing.evaluation import assign
from ckptscope.graphs.tracing.loops import count_trips, settle_sequences
from ckptscope.graphs.tracing.steps import BRANCH_RESULT, LOOP_VARIABLE, Loop, Place, Step, Value

MAX_CALL_DEPTH = 64
# Each call inlines its function's nodes again, and so does each pass over a loop's body.
MAX_INLINED_NODES, INLINED_FOR_EACH_STORED = 100_000, 4
_UNNAMED_CALL = re.compile(r"(^|(?<=/))(Stateful)?PartitionedCall(_\d+)?/$")
_MOST_PASSES = 8


class _NotFollowedError(Exception):
    """The call stays one step of unknown cost."""


class Calls:
    """`run` adds the steps of a function's body to `steps`, and returns its results."""

    def __init__(
        self, index: GraphIndex, steps: list[Step], run: Callable[[Body, Place, Sequence[Value]], list[Value]]
    ) -> None:
        self._index, self._steps, self._run = index, steps, run
        self.too_large: dict[str, None] = {}  # the functions that were not followed
        self._sizes: dict[str, int] = {}
        stored = sum(len(function.node_def) for function in index.graph.functions.values())
        self._nodes_left = MAX_INLINED_NODES + INLINED_FOR_EACH_STORED * stored

    def follow(self, step: Step) -> None:
        """Replaces the step's outputs by those of its function."""
        start = len(self._steps)
        try:
            if step.op in LOOP_OPS:
                results = self._loop(step)
            elif step.op in BRANCH_OPS:
                results = self._branch(step)
            else:
                function = step.attr("f") if step.op in PLAIN_CALL_OPS else step.op
                results = self._inline(step, function, step.inputs, step.loop)
        except _NotFollowedError:
            del self._steps[start:]
            return
        step.outputs[: len(results)] = results
        step.after = [*step.after, *(inner for inner in self._steps[start:] if _has_effect(inner, step))]
        step.op = f"({step.op})"

    def _inlined_size(self, name: str, depth: int = 0) -> int:
        """Known beforehand, so that calls which double at each level are refused at once."""
        functions = self._index.graph.functions
        if name not in self._sizes and name in functions and depth < MAX_CALL_DEPTH:
            self._sizes[name] = 0  # what a recursive call adds
            nodes = functions[name].node_def
            called = [n.attr["f"].func.name if n.op in PLAIN_CALL_OPS and "f" in n.attr else n.op for n in nodes]
            self._sizes[name] = len(nodes) + sum(self._inlined_size(c, depth + 1) for c in called if c in functions)
        return self._sizes.get(name, 0)

    def _inline(self, call: Step, name: object, arguments: Sequence[Value], loop: Loop | None) -> list[Value]:
        outer = call.place
        if not isinstance(name, str) or name not in self._index.graph.functions or name in outer.functions:
            raise _NotFollowedError
        if len(outer.calls) >= MAX_CALL_DEPTH or self._inlined_size(name) > self._nodes_left:
            self.too_large[name] = None
            raise _NotFollowedError
        body, own = self._index.body(name), call.name.removeprefix(outer.prefix)
        self._nodes_left -= len(body.stored) + len(arguments)
        # The nodes of a loop or a branch often carry its name already.
        is_prefixed = bool(body.stored) and body.stored[-1].name.startswith(own + "/")
        prefix = outer.prefix if is_prefixed else _UNNAMED_CALL.sub("", call.name + "/")
        return self._run(body, Place(name, (*outer.calls, own), (*outer.functions, name), prefix, loop), arguments)

    def _joint(self, call: Step, op: str, inputs: list[Value]) -> Value:
        step = Step(call.name, op, inputs, call.place, call.loop)
        step.outputs = [Value(step, 0)]
        assign(step.outputs[0], inputs[0])
        self._steps.append(step)
        return step.outputs[0]

    def _branch(self, step: Step) -> list[Value]:
        names = step.attr("branches") if "Case" in step.op else [step.attr("else_branch"), step.attr("then_branch")]
        if not step.inputs or not names or not isinstance(names, list):
            raise _NotFollowedError
        selector = step.inputs[0]
        if isinstance(chosen := selector.scalar, int):
            names = [names[chosen if 0 <= chosen < len(names) else -1]]
        branches = [self._inline(step, name, step.inputs[1:], step.loop) for name in names]
        results = []
        for options in zip(*branches, strict=False):
            value = self._joint(step, BRANCH_RESULT, [*options, selector])
            value.step.passes_on = len(options) == 1
            for other in options[1:]:
                _widen(value, other)
            results.append(value)
        return results

    def _loop(self, step: Step) -> list[Value]:
        steps, loop = self._steps, Loop(step.name, step.loop)
        variables = [self._joint(step, LOOP_VARIABLE, [value]) for value in step.inputs]
        start = len(steps)
        for passes_left in reversed(range(_MOST_PASSES)):
            del steps[start:]
            if not passes_left:
                for variable in variables:
                    variable.shape = variable.content = None
            following = self._inline(step, step.attr("body"), variables, loop)
            changes = [_widen(variable, value) for variable, value in zip(variables, following, strict=False)]
            if not any(changes):
                break
        condition = self._inline(step, step.attr("cond"), variables, loop)[:1]
        for variable, value in zip(variables, following, strict=False):
            variable.step.inputs += [value, *condition]
        for variable, value in zip(variables, following, strict=False):
            variable.step.passes_on = value.origin() is variable
        if condition:
            count_trips(loop, condition[0])
        settle_sequences(inner for inner in steps[start:] if inner.loop is loop)
        return variables


def _has_effect(inner: Step, call: Step) -> bool:
    is_direct = len(inner.place.calls) == len(call.place.calls) + 1
    return is_direct and inner.node is not None and (not inner.outputs or inner.is_joint)


def _widen(value: Value, other: Value) -> bool:
    """Keeps in `value` only what holds for `other` too. True if that loses something."""
    shape = shapes.either(value.shape, other.shape)
    changed = shape != value.shape
    if value.content is not None and (other.content is None or not np.array_equal(value.content, other.content)):
        value.content, changed = None, True
    value.shape = shape
    return changed
