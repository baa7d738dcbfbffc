"""Ops that work element by element, reductions and normalizations. Those that shapes are computed with are folded."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ckptscope.formats.dtypes import is_integer
from ckptscope.graphs import shapes
from ckptscope.graphs.tracing.rules.table import (
    Outcomes,
    content,
    fixed,
    like,
    partly_known,
    per_input,
    per_output,
    rule,
)
from ckptscope.graphs.tracing.steps import MAX_FOLDED_ELEMENTS, Step

_Fold = Callable[..., Any]


def _divide(a: Any, b: Any) -> Any:
    return math.trunc(a / b) if isinstance(a, int) else a / b


_FOLDS: dict[str, _Fold] = {
    "Add": operator.add, "AddV2": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": _divide,
    "RealDiv": operator.truediv, "TruncateDiv": _divide, "FloorDiv": operator.floordiv, "FloorMod": operator.mod,
    "Maximum": max, "Minimum": min, "Neg": operator.neg, "Abs": abs, "Floor": math.floor, "Ceil": math.ceil,
    "Round": round, "Sqrt": math.sqrt, "Log": math.log, "Pow": math.pow, "Square": lambda a: a * a,
    "Less": operator.lt, "LessEqual": operator.le, "Greater": operator.gt, "GreaterEqual": operator.ge,
    "Equal": operator.eq, "NotEqual": operator.ne, "LogicalAnd": operator.and_, "LogicalOr": operator.or_,
    "LogicalNot": operator.not_, "Cast": lambda a: a,
}  # fmt: skip
_REDUCTIONS: dict[str, _Fold] = {"Prod": math.prod, "Sum": sum, "Max": max, "Min": min, "All": all, "Any": any}


def _as(dtype: str, fold: _Fold, *operands: Any) -> Any:
    """One folded element, rounded as TensorFlow would round it."""
    try:
        if None in operands or not abs(value := fold(*operands)) < shapes.MAX_ELEMENTS:
            return None
    except (ArithmeticError, ValueError):
        return None
    if dtype in ("float32", "float64"):
        return float(np.float32(value) if dtype == "float32" else value)
    return bool(value) if dtype == "bool" else int(value) if is_integer(dtype) else None


def _elementwise(step: Step) -> Outcomes:
    inputs = step.inputs
    shape = step.dims(0)
    for position in range(1, len(inputs)):
        shape = shapes.broadcast(shape, step.dims(position))
    if step.op not in _FOLDS or any(value.content is None for value in inputs):
        return shape
    if shapes.count(*shape) > MAX_FOLDED_ELEMENTS:
        return shape
    fold = np.frompyfunc(partial(_as, step.outputs[0].dtype or "", _FOLDS[step.op]), len(inputs), 1)
    with np.errstate(all="ignore"):
        return content(fold(*(value.content for value in inputs)))


rule(
    "Add AddV2 Sub Mul MulNoNan Div RealDiv DivNoNan TruncateDiv FloorDiv FloorMod Mod TruncateMod Pow Maximum Minimum "
    "Less LessEqual Greater GreaterEqual Equal NotEqual ApproximateEqual Atan2 Xlogy Xdivy Xlog1py Igamma Igammac "
    "Neg Abs Sign Floor Ceil Round Rint Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p Erf Erfc Erfinv Lgamma "
    "Digamma Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Sigmoid Relu Relu6 LeakyRelu Elu Selu "
    "Softplus Softsign Angle ComplexAbs Conj ReluGrad Relu6Grad LeakyReluGrad",
    per_output(1),
)(_elementwise)
rule("SquaredDifference ClipByValue EluGrad SeluGrad SqrtGrad", per_output(2))(_elementwise)
rule("TanhGrad SigmoidGrad RsqrtGrad ReciprocalGrad SoftplusGrad SoftsignGrad", per_output(3))(_elementwise)
rule(
    "Cast LogicalAnd LogicalOr LogicalNot IsNan IsInf IsFinite Complex Real Imag BitwiseAnd BitwiseOr BitwiseXor "
    "Invert LeftShift RightShift StringJoin"
)(_elementwise)
rule("AddN AccumulateNV2", lambda step: (len(step.inputs) - 1) * step.output_elements())(
    lambda step: reduce(shapes.refined, [value.shape for value in step.inputs])
)
rule("BiasAdd BiasAddV1 Cumsum Cumprod Dequantize AdjustContrastv2 AdjustHue AdjustSaturation", per_output(1))(like(0))
rule("Softmax LogSoftmax", per_output(5))(like(0))
rule(
    "FakeQuantWithMinMaxVars FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVarsPerChannel QuantizeAndDequantizeV2 "
    "QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 RGBToHSV HSVToRGB",
    per_output(5),
)(like(0))
rule("QuantizeV2", per_output(2))(lambda step: [step.inputs[0].shape, step.inputs[1].shape, step.inputs[2].shape])
rule("LRN", lambda step: (2 * step.attr("depth_radius") + 5) * step.output_elements())(like(0))
rule("BatchNormWithGlobalNormalization", per_output(2))(like(0))
rule("L2Loss", lambda step: max(3 * step.elements() - 1, 0))(fixed(()))
rule("BiasAddGrad", lambda step: step.elements() - step.output_elements())(lambda step: (_channels(step),))
rule("SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", per_input(7))(
    lambda step: [step.ranked(0, 2)[:1], step.ranked(0, 2)]
)
rule("InTopK InTopKV2", per_input(1))(lambda step: step.ranked(0, 2)[:1])


def _channels(step: Step) -> shapes.Size:
    return step.dims()[1 if step.attr("data_format").startswith("NC") else -1]


@rule("Select SelectV2")
def _select(step: Step) -> Outcomes:
    condition, yes, no = step.inputs
    if step.op == "Select":
        shape = shapes.refined(yes.shape, no.shape)
    else:
        shape = reduce(shapes.broadcast, map(step.dims, range(3)))
    elements = shapes.product(shape)
    if condition.content is None or None in condition.content or elements is None or elements > MAX_FOLDED_ELEMENTS:
        return shape
    if not (shapes.is_known(yes.shape) and shapes.is_known(no.shape)) or len(shape or ()) > 1:
        return shape
    return np.where(condition.content.astype(bool), partly_known(yes), partly_known(no))


@rule(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    lambda step: (6 if step.attr("is_training") else 2) * step.output_elements(),
)
def _batch_norm(step: Step) -> Outcomes:
    channels = step.ranked(1, 1)
    if (shape := step.inputs[0].shape) is not None:
        axis = 1 if step.attr("data_format").startswith("NC") else -1
        shape = shapes.with_size(shape, axis, shapes.same_size(shape[axis], channels[0]))
    return [shape, *[channels] * 4, ()]


rule("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", per_input(9))(
    lambda step: [step.inputs[0].shape, step.inputs[2].shape, step.inputs[2].shape]
)


def _combining(step: Step) -> int:
    return max(step.elements() - step.output_elements(), 0)


@rule("Sum Prod Max Min", _combining)
@rule("Mean", per_input(1))
@rule("EuclideanNorm", per_input(2))
@rule("All Any ReduceJoin")
def _reduce(step: Step) -> Outcomes:
    shape, keeps = step.dims(), step.attr("keep_dims")
    if keeps and step.inputs[1].content is None:
        return (None,) * len(shape)
    axes = {shapes.axis_in(axis, len(shape)) for axis in step.ints(1)}
    result = tuple(1 if axis in axes else size for axis, size in enumerate(shape) if keeps or axis not in axes)
    values = step.inputs[0].content
    if values is not None and step.op in _REDUCTIONS and shapes.product(result) == 1 and None not in values:
        return content(_as(step.outputs[0].dtype or "", _REDUCTIONS[step.op], list(values.flat))).reshape(
            (1,) * len(result)
        )
    return result


rule("ArgMax ArgMin", _combining)(lambda step: shapes.with_size(step.dims(), step.number(1)))


@rule("TopK TopKV2", per_input(1))
def _top(step: Step) -> Outcomes:
    return [(*step.dims()[:-1], step.attr("k") if step.op == "TopK" else step.inputs[1].scalar)] * 2


rule("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", per_input(1))(lambda step: (None, *step.dims()[1:]))
rule("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", per_input(1))(
    lambda step: (step.inputs[2].scalar, *step.dims()[len(step.dims(1)) :])
)
