"""Which of the stored tensors that a model needs are its parameters."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.graph import shapes
from ckptscope.analyzers.graph.steps import CONSTANT_OPS, Step, Value
from ckptscope.formats.dtypes import dtype_name, item_size
from ckptscope.model.graph import VARIABLE_OPS

_WEIGHTED_OPS = ("Conv", "Depthwise", "MatMul", "BatchMatMul", "Einsum", "BiasAdd", "FusedBatchNorm", "_Fused")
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


def _was_variable(constant: Step, user: Step) -> bool:
    """Freezing keeps the node that read the variable, and its name."""
    return user.op == "Identity" and (
        user.name == constant.name + "/read" or "ReadVariableOp" in user.name.rpartition("/")[2]
    )


def find_parameters(needed: Sequence[Step]) -> list[Step]:
    """The variables, and the constants that replaced variables.

    An optimized frozen graph keeps no sign of the latter. There, each constant array that is no index counts.
    """
    stored = [step for step in needed if step.outputs and (step.op in VARIABLE_OPS or step.op in CONSTANT_OPS)]
    variables = {step for step in stored if step.op in VARIABLE_OPS}
    arrays = {step for step in stored if step.outputs[0].shape and step.outputs[0].dtype not in _INDEX_DTYPES}
    frozen, weighted = set[Step](), set[Step]()
    for user in reversed(needed):
        if user in weighted and user.outputs and (source := user.outputs[0].copy_of):
            weighted.add(source.step)
        for value in user.inputs:
            if value.step.op in CONSTANT_OPS and _was_variable(value.step, user):
                frozen.add(value.step)
            elif user.op.startswith(_WEIGHTED_OPS):
                weighted.add(value.step)
    if not variables:
        frozen |= arrays & weighted if frozen else arrays
    return [step for step in stored if step in variables or step in frozen]
