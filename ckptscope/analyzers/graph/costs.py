"""What each needed step costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from ckptscope.analyzers.graph.result import NodeCost
from ckptscope.graphs import shapes
from ckptscope.graphs.ops import STORED_OPS
from ckptscope.graphs.tracing.loops import Repeats
from ckptscope.graphs.tracing.parameters import find_parameters, size_of
from ckptscope.graphs.tracing.rules import RULES
from ckptscope.graphs.tracing.rules.table import MALFORMED
from ckptscope.graphs.tracing.steps import INPUT, Step, Value

_NOT_ARITHMETIC = frozenset({"int32", "int64", "uint32", "uint64", "bool", "string"})


def flops_of(step: Step) -> int | None:
    """For one run; None if the op has no rule, or the shapes are not known."""
    if (rule := RULES.get(step.op)) is None:
        return None
    if rule.flops is None or (step.inputs and all(value.dtype in _NOT_ARITHMETIC for value in step.inputs)):
        return 0
    try:
        return None if step.conflict else max(rule.flops(step), 0)
    except (shapes.UnknownError, shapes.ConflictError, *MALFORMED):
        return None


def is_view(step: Step) -> bool:
    rule = RULES.get(step.op)
    return step.op != INPUT and (step.is_joint or (rule is not None and rule.is_view))


class Costs:
    """`needed` is in the order of the trace, and `results` are the values that are asked for."""

    def __init__(self, needed: Sequence[Step], results: Iterable[Value]) -> None:
        self.needed, self._results = needed, list(results)
        self._used = {value for step in needed for value in step.inputs if not value.dead}.union(self._results)
        self.parameters = find_parameters(needed)
        self.parameter_bytes = sum(size_of(step)[1] for step in self.parameters)
        owned, repeats = self._parameters_by_user(), Repeats()
        self.rows: dict[Step, NodeCost] = {}
        for step in needed:
            if not step.is_joint:
                runs, flops, held = repeats[step.loop], flops_of(step), self._bytes(step)
                self.rows[step] = NodeCost(
                    step.name,
                    step.op,
                    step.place.function,
                    step.outputs[0].shape if step.outputs else None,
                    runs,
                    owned[step],
                    flops and flops * runs,
                    held and held * runs,
                )

    def _bytes(self, step: Step) -> int | None:
        return 0 if is_view(step) else shapes.total(value.nbytes for value in step.outputs if value in self._used)

    def _parameters_by_user(self) -> Counter[Step]:
        """A parameter counts where it is first computed with: a variable's own name need not be in that scope."""
        carried = {step: step for step in self.parameters}
        owners = dict(carried)
        for step in self.needed:
            for value in step.inputs:
                if (parameter := carried.get(value.step)) is None or (owners[parameter] is not parameter):
                    continue
                if step.is_joint or (step.op in RULES and not RULES[step.op].flops and "Gather" not in step.op):
                    carried.setdefault(step, parameter)
                else:
                    owners[parameter] = step
        owned: Counter[Step] = Counter()
        for parameter, owner in owners.items():
            owned[owner] += size_of(parameter)[0]
        return owned

    def shape_counts(self) -> tuple[int, int]:
        """How many of the computed tensors in use have a fully known shape, and how many there are."""
        computed = [value for value in self._used if value.step.op not in STORED_OPS and value.step.node is not None]
        return sum(shapes.is_known(value.shape) for value in computed), len(computed)

    def peak_bytes(self) -> int:
        """The most that is alive at once when the steps run in order, with each loop's body run once."""
        buffers: dict[Value, Value] = {}
        last_use: dict[Value, int] = {}
        for time, step in enumerate(self.needed):
            for value in step.inputs:
                last_use[buffers.get(value, value)] = time
            if step.inputs and is_view(step):
                paired = step.inputs if step.op == "IdentityN" else [step.inputs[0]] * len(step.outputs)
                buffers.update((out, buffers.get(of, of)) for out, of in zip(step.outputs, paired, strict=False))
        last_use.update((buffers.get(value, value), len(self.needed)) for value in self._results)
        freed, alive, peak = [0] * (len(self.needed) + 1), 0, 0
        for time, step in enumerate(self.needed):
            for value in () if is_view(step) else step.outputs:
                if value in self._used and (size := value.nbytes):
                    alive += size
                    freed[max(last_use.get(value, time), time)] += size
            peak = max(peak, alive)
            alive -= freed[time]
        return peak
