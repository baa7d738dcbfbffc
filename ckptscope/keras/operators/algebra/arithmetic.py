"""Reductions, activations and products, in terms of the table's operations. Arguments are checked here."""

from __future__ import annotations

import math
import string
from typing import Any

from ckptscope.formats.dtypes import is_float
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra import arrays
from ckptscope.keras.operators.algebra.constants import integer, integers, listed, number
from ckptscope.keras.operators.algebra.core import apply, cast, ensure_dtype, operand
from ckptscope.keras.operators.algebra.expression import axis_in, dtype_of, rank, shape_of


def add(x: Any, y: Any) -> Any:
    return apply("add", x, y)


def subtract(x: Any, y: Any) -> Any:
    return apply("subtract", x, y)


def multiply(x: Any, y: Any) -> Any:
    return apply("multiply", x, y)


def divide(x: Any, y: Any) -> Any:
    return apply("divide", x, y)


def is_whole(*values: Any) -> bool:
    """Whether all are integers or booleans. A tensor of unknown dtype is taken for floats."""
    operands = [operand(value) for value in values]
    return all(isinstance(each, int) or not is_float(dtype_of(each) or "float32") for each in operands)


def as_float(x: Any) -> Any:
    return cast(x, "float32") if is_whole(x) else x


def floor_divide(x: Any, y: Any) -> Any:
    # JAX rounds the exact quotient of floats, and TensorFlow the computed one.
    return apply("floor_divide", x, y) if is_whole(x, y) else apply("floor", divide(x, y))


def classic_divide(x: Any, y: Any) -> Any:
    return floor_divide(x, y) if is_whole(x, y) else divide(x, y)


def divide_no_nan(x: Any, y: Any) -> Any:
    is_zero = apply("equal", y, 0)
    return apply("where", is_zero, 0.0, divide(x, apply("where", is_zero, 1.0, y)))


def squared_difference(x: Any, y: Any) -> Any:
    return apply("square", subtract(x, y))


def logical_xor(x: Any, y: Any) -> Any:
    return apply("not_equal", ensure_dtype(x, "bool"), ensure_dtype(y, "bool"))


def clip(x: Any, low: Any, high: Any) -> Any:
    x = x if high is None else apply("minimum", x, high)
    return x if low is None else apply("maximum", x, low)


def reduce(name: str, x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    x = operand(x)
    if name == "mean" and is_whole(x):
        raise NoExactFormError("it takes a mean of integers, which TensorFlow rounds and Keras 3 does not")
    if name in ("sum", "prod") and dtype_of(x) in ("int8", "uint8", "int16", "uint16"):
        raise NoExactFormError(f"it takes a {name} in {dtype_of(x)}, which overflows in TensorFlow and not in Keras 3")
    if axis is not None and not listed(axis):
        return x
    return apply(name, x, axis=None if axis is None else integers(axis), keepdims=bool(keepdims))


def variance(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return reduce("mean", squared_difference(x, reduce("mean", x, axis, True)), axis, keepdims)


def deviation(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    return apply("sqrt", variance(x, axis, keepdims))


def moments(x: Any, axes: Any, shift: None = None, keepdims: Any = False) -> tuple[Any, Any]:
    return reduce("mean", x, axes, keepdims), variance(x, axes, keepdims)


def logsumexp(x: Any, axis: Any = None, keepdims: Any = False) -> Any:
    peak = reduce("max", x, axis, True)
    peak = apply("stop_gradient", apply("where", apply("isfinite", peak), peak, 0.0))
    total = apply("log", reduce("sum", apply("exp", subtract(x, peak)), axis, True))
    return reduce("sum", add(total, peak), axis, keepdims)


def norm(tensor: Any, ord: Any = "euclidean", axis: Any = None, keepdims: Any = False) -> Any:
    is_matrix = axis is not None and len(listed(axis)) > 1
    if ord in ("euclidean", "fro") or (ord == 2 and not is_matrix):
        return apply("sqrt", reduce("sum", apply("square", tensor), axis, keepdims))
    if is_matrix or number(ord) <= 0:
        raise NoExactFormError("it takes a norm that has no form here")
    if ord in (1, math.inf):
        return reduce("sum" if ord == 1 else "max", apply("abs", tensor), axis, keepdims)
    return apply("power", reduce("sum", apply("power", apply("abs", tensor), ord), axis, keepdims), 1 / ord)


def l2_normalize(x: Any, axis: Any = None, epsilon: Any = 1e-12) -> Any:
    return multiply(x, apply("rsqrt", apply("maximum", reduce("sum", apply("square", x), axis, True), epsilon)))


def cumulate(name: str, x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False) -> Any:
    result = apply(name, arrays.flip(x, axis) if reverse else x, axis=integer(axis))
    if exclusive:
        start = apply("zeros_like" if name == "cumsum" else "ones_like", arrays.along(x, axis, slice(1)))
        result = arrays.concatenate([start, arrays.along(result, axis, slice(-1))], axis)
    return arrays.flip(result, axis) if reverse else result


def softmax(x: Any, axis: Any = -1, name: str = "softmax") -> Any:
    axes = integers(-1 if axis is None else axis)
    if axes == [-1] or (shape_of(x) is not None and axes == [rank(x) - 1]):
        return apply(name, x)
    logarithm = subtract(x, logsumexp(x, axes, True))
    return apply("exp", logarithm) if name == "softmax" else logarithm


def leaky_relu(x: Any, slope: Any) -> Any:
    return apply("leaky_relu", x, negative_slope=number(slope))


def relu(x: Any, alpha: Any = 0.0, max_value: Any = None, threshold: Any = 0.0) -> Any:
    if threshold:
        positive = apply("where", apply("greater", x, threshold), x, 0.0)
    elif alpha and max_value is None:
        return leaky_relu(x, alpha)
    else:
        positive = apply("relu", x)
    positive = positive if max_value is None else clip(positive, 0.0, max_value)
    return subtract(positive, multiply(apply("relu", subtract(threshold, x)), alpha)) if alpha else positive


def elu(x: Any, alpha: Any = 1.0) -> Any:
    result = apply("elu", x)
    return result if alpha == 1 else apply("where", apply("greater", x, 0), result, multiply(result, alpha))


def silu(features: Any, beta: Any = 1.0) -> Any:
    return multiply(features, apply("sigmoid", features if beta == 1 else multiply(features, beta)))


def gelu(features: Any, approximate: Any = False) -> Any:
    x = features
    if approximate:
        curve = apply("tanh", multiply(add(x, multiply(apply("power", x, 3), 0.044715)), math.sqrt(2 / math.pi)))
    else:
        curve = apply("erf", divide(x, math.sqrt(2)))
    return multiply(multiply(x, 0.5), add(curve, 1))


def hard_sigmoid(x: Any, slope: float) -> Any:
    return clip(add(multiply(x, slope), 0.5), 0.0, 1.0)


def log_sigmoid(x: Any) -> Any:
    return apply("negative", apply("softplus", apply("negative", x)))


def one_hot(indices: Any, depth: Any, axis: Any = None, dtype: Any = None) -> Any:
    attributes = {"num_classes": integer(depth), "axis": -1 if axis is None else integer(axis)}
    return ensure_dtype(apply("one_hot", ensure_dtype(indices, "int32"), **attributes), dtype)


def bias_add(x: Any, bias: Any, is_channels_first: bool) -> Any:
    if is_channels_first:
        if rank(operand(bias)) != 1:
            raise NoExactFormError("it adds a bias of several axes to a tensor with its channels first")
        bias = arrays.get_item(bias, [slice(None), *[None] * (rank(x) - 2)])
    return add(x, bias)


def where_by_rows(condition: Any, x: Any, y: Any) -> Any:
    """The condition covers the first axes, not the last, as in TensorFlow 1."""
    added = rank(operand(x)) - rank(operand(condition))
    return apply("where", arrays.get_item(condition, [..., *[None] * added]) if added > 0 else condition, x, y)


def matmul(a: Any, b: Any) -> Any:
    a, b = operand(a), operand(b)
    if any(shape is not None and len(shape) == 1 for shape in map(shape_of, (a, b))):
        return tensordot(a, b, [[-1], [0 if rank(b) == 1 else -2]])
    return apply("matmul", a, b)


def einsum(equation: str, *inputs: Any) -> Any:
    """An ellipsis is spelled out, and an implied result is written down."""
    operands = [operand(each) for each in inputs]
    left, arrow, output = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if not arrow:
        once = sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1)
        output = ("..." if "..." in left else "") + "".join(once)
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)
    counts = [rank(each) + 3 - len(term) if "..." in term else 0 for term, each in zip(terms, operands, strict=True)]
    terms = [term.replace("...", spare[:count][::-1]) for term, count in zip(terms, counts, strict=True)]
    output = output.replace("...", spare[: max(counts)][::-1])
    if len(terms) > 2 or any(len(set(term) & set(string.ascii_letters)) < len(term) for term in (*terms, output)):
        raise NoExactFormError("its einsum has more than two operands, or an axis twice in one")
    return apply("einsum", *operands, subscripts=f"{','.join(terms)}->{output}")


def contract(a: Any, b: Any, axes_a: list[int], axes_b: list[int], shares_batch: bool = False) -> Any:
    left, right = list(string.ascii_lowercase[: rank(a)]), list(string.ascii_uppercase[: rank(b)])
    summed = [left[axis_in(axis, len(left))] for axis in axes_a]
    for letter, axis in zip(summed, axes_b, strict=True):
        right[axis_in(axis, len(right))] = letter
    if shares_batch:
        right[0] = left[0]
    output = dict.fromkeys(letter for letter in left + right if letter not in summed)
    return einsum(f"{''.join(left)},{''.join(right)}->{''.join(output)}", a, b)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = operand(a), operand(b)
    if len(listed(axes)) == 1:
        last = list(range(rank(a)))[::-1][: integer(axes)]
        axes = [last[::-1], list(range(len(last)))]
    first, second = axes
    return contract(a, b, integers(first), integers(second))


def dot(x: Any, y: Any) -> Any:
    x, y = operand(x), operand(y)
    return matmul(x, y) if rank(y) <= 2 else contract(x, y, [-1], [-2])
