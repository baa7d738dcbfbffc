"""How often a loop runs, from a counter in its condition."""

from __future__ import annotations

from collections.abc import Iterable

from ckptscope.graphs.ops import MERGE_OPS
from ckptscope.graphs.shapes import MAX_ELEMENTS
from ckptscope.graphs.tracing.steps import LOOP_VARIABLE, Loop, Step, Value

# Which input of a comparison is the smaller one while the loop runs, and whether the two may be equal.
_COMPARISONS = {"Less": (0, 0), "LessEqual": (0, 1), "Greater": (1, 0), "GreaterEqual": (1, 1)}
_READING_OPS = ("TensorArrayReadV3", "TensorListGetItem")
_WALKING_OPS = (*_READING_OPS, "TensorArrayWriteV3", "TensorListSetItem")
_WALKS = ((0, 1), (1, 1))  # a decoder reads one step ahead
_MOST_CONDITIONS = 64


def count_trips(loop: Loop, condition: Value) -> None:
    bounds: list[int | None] = []
    pending = [condition]
    for _ in range(_MOST_CONDITIONS):
        if not pending:
            break
        value = pending.pop().origin()
        if value.step.op == "LogicalAnd":
            pending += value.step.inputs
        elif value.scalar is not True:
            bounds.append(_bound(value))
    known = [bound for bound in bounds if bound is not None]
    loop.trips = min(known, default=None)
    loop.may_stop_early = len(known) < len(bounds) or bool(pending)


def settle_sequences(steps: Iterable[Step]) -> bool:
    """Ties loops to the lists that they walk through. True if that gives a growing list its length.

    A loop with no counter in its condition, such as a decoder's, ends at the latest with the list that it reads.
    """
    walking = [
        (step, step.loop)
        for step in steps
        if step.op in _WALKING_OPS and step.loop and len(step.inputs) > 1 and _progression(step.inputs[1]) in _WALKS
    ]
    for step, loop in walking:
        if loop.trips is None and step.op in _READING_OPS:
            loop.trips, loop.may_stop_early = step.container().length, True
    grown = [(s, loop) for s, loop in walking if s.op not in _READING_OPS and s.container().length is None]
    for step, loop in grown:
        if loop.trips is not None and step.container().starts_empty:
            step.container().length = loop.filled[step.name] = loop.trips
    return any(step.container().length is not None for step, _ in grown)


def _bound(comparison: Value) -> int | None:
    step = comparison.step
    if step.op not in _COMPARISONS or len(step.inputs) != 2:
        return None
    smaller, inclusive = _COMPARISONS[step.op]
    low, high = _progression(step.inputs[smaller]), _progression(step.inputs[1 - smaller])
    if low is None or high is None or (closing := low[1] - high[1]) <= 0:
        return None
    return max(0, -(-(high[0] - low[0] + inclusive) // closing))


def _progression(value: Value) -> tuple[int, int] | None:
    """The first value of a counter or a constant, and what each trip adds."""
    if isinstance(value.scalar, int):
        return value.scalar, 0
    variable, offset = _uncast(value), 0
    if (
        variable.step.op in ("Add", "AddV2")
        and variable.step.inputs
        and isinstance(variable.step.inputs[-1].scalar, int)
    ):
        variable, offset = _uncast(variable.step.inputs[0]), variable.step.inputs[-1].scalar
    if variable.step.op not in (LOOP_VARIABLE, *MERGE_OPS) or len(variable.step.inputs) < 2:
        return None
    start, update = variable.step.inputs[0].scalar, variable.step.inputs[1].origin()
    if not isinstance(start, int):
        return None
    start += offset
    if update is variable:
        return start, 0
    operands = update.step.inputs
    if update.step.op not in ("Add", "AddV2", "Sub") or len(operands) != 2:
        return None
    for counter, stride in (operands,) if update.step.op == "Sub" else (operands, operands[::-1]):
        if counter.origin() is variable and isinstance(stride.scalar, int):
            return start, -stride.scalar if update.step.op == "Sub" else stride.scalar
    return None


def _uncast(value: Value) -> Value:
    value = value.origin()
    return value.step.inputs[0].origin() if value.step.op == "Cast" and value.step.inputs else value


class Repeats(dict[Loop | None, int]):
    """How often the steps of each loop run in all. A loop of unknown length counts once."""

    def __missing__(self, loop: Loop | None) -> int:
        chain = []
        while loop is not None and loop not in self:
            chain.append(loop)
            loop = loop.parent
        times = self.get(loop, 1)
        for inner in reversed(chain):
            times = self[inner] = min(times * (1 if inner.trips is None else inner.trips), MAX_ELEMENTS)
        return times
