"""Which of the stored tensors that a model needs are its parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ckptscope.formats.dtypes import dtype_name, item_size
from ckptscope.graphs import shapes
from ckptscope.graphs.ops import CONSTANT_OPS
from ckptscope.graphs.tracing.steps import Step, Value
from ckptscope.model.graph import VARIABLE_OPS

_WEIGHTED_OPS = (
    "Conv",
    "Depthwise",
    "MatMul",
    "BatchMatMul",
    "Einsum",
    "Gather",
    "BiasAdd",
    "FusedBatchNorm",
    "_Fused",
)
_INDEX_DTYPES = ("int32", "int64", "bool", "string")


def stored_form(value: Value) -> tuple[str | None, shapes.MaybeShape]:
    """The dtype and shape of a value or, for a variable's handle, of the variable."""
    if value.step.op == "VarHandleOp" and value.container:
        number = value.step.attr("dtype")
        return dtype_name(number) if isinstance(number, int) else None, value.container.element
    return value.dtype, value.shape


def size_of(step: Step) -> tuple[int, int]:
    """A parameter's elements and bytes."""
    dtype, shape = stored_form(step.outputs[0])
    elements = shapes.product(shape) or 0
    return elements, elements * item_size(dtype or "")


def _was_a_read(step: Step) -> bool:
    """Freezing keeps the node that read a variable, and its name."""
    own = step.name.rpartition("/")[2]
    return step.op == "Identity" and (own == "read" or own.startswith("ReadVariableOp"))


def _sources(needed: Sequence[Step], is_user: Callable[[Step], bool]) -> set[Step]:
    """The steps whose values reach such a user unchanged."""
    reaching: set[Value] = set()
    for step in reversed(needed):
        if is_user(step):
            reaching.update(step.inputs)
        reaching.update([source for value in step.outputs if value in reaching and (source := value.copy_of)])
    return {value.step for value in reaching}


def find_parameters(needed: Sequence[Step]) -> list[Step]:
    """The variables, and the constants that replaced variables.

    An optimized frozen graph keeps no sign of the latter. There, each constant array that is no index counts.
    """
    variables = [step for step in needed if step.op in VARIABLE_OPS and step.outputs]
    constants = [step for step in needed if step.op in CONSTANT_OPS and step.outputs]
    frozen = _sources(needed, _was_a_read).intersection(constants) if constants else set()
    if constants and not variables:
        arrays = {step for step in constants if step.outputs[0].shape and step.outputs[0].dtype not in _INDEX_DTYPES}
        frozen |= arrays & _sources(needed, lambda step: step.op.startswith(_WEIGHTED_OPS)) if frozen else arrays
    return variables + [step for step in constants if step in frozen]
