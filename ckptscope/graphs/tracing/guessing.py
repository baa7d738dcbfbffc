"""A shape for an input that is declared without one, from the first op that uses it."""

from __future__ import annotations

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs.shapes import MaybeShape, UnknownError, from_sizes, possible
from ckptscope.graphs.tracing.rules.table import MALFORMED
from ckptscope.graphs.tracing.steps import Step
from ckptscope.graphs.tracing.trace import Trace

_ELEMENTWISE = frozenset({"Add", "AddV2", "Sub", "Mul", "RealDiv", "Div"})


def _taken_by(step: Step, position: int) -> MaybeShape:
    if "dropout" in step.name.rpartition("/")[0].rpartition("/")[2] and step.op in ("Sub", "Add", "AddV2"):
        return ()  # the share to keep
    if step.op in _ELEMENTWISE:
        return (None,) if step.dims(1 - position) in ((), (1,)) else None
    if position:
        return None
    if step.op in ("MatMul", "BatchMatMulV2") and not (step.attr("transpose_a") or step.attr("adj_x")):
        return None, step.dims(1)[-1 if step.attr("transpose_b") or step.attr("adj_y") else -2]
    if step.op == "Conv2D" and step.attr("data_format") == "NHWC":
        return None, None, None, step.dims(1)[2]
    if step.op == "Reshape":
        return from_sizes(step.ints(1))
    return (None,) if step.op.startswith("ParseExample") else None


def guess_shapes(trace: Trace) -> dict[str, Shape]:
    """By tensor. The first size is open, for the batch."""
    shapeless = {fed.value: tensor for tensor, fed in trace.fed.items() if fed.value.shape is None}
    guesses: dict[str, Shape] = {}
    for step in trace.steps if shapeless else ():
        for position, value in enumerate(step.inputs):
            if value.shape is None and (tensor := shapeless.get(value)):
                if step.op in ("Identity", "Cast") and step.outputs:
                    shapeless[step.outputs[0]] = tensor
                try:
                    if (shape := possible(_taken_by(step, position))) is not None:
                        guesses.setdefault(tensor, shape)
                except (UnknownError, *MALFORMED):
                    continue
    return guesses
