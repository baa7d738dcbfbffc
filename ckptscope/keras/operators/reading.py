"""An operator's call, in any generation, as expressions."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ckptscope.formats.dtypes import is_float
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.description import (
    RAGGED_OPERATORS,
    Call,
    Constant,
    Layer,
    Link,
    Model,
    TensorSpec,
    leaves,
    map_leaves,
)
from ckptscope.keras.operators.algebra import constants
from ckptscope.keras.operators.algebra.core import ensure_dtype, operand
from ckptscope.keras.operators.algebra.expression import Dimension, Expression, Size, dtype_of, shape_of
from ckptscope.keras.operators.sources import keras_ops
from ckptscope.keras.operators.sources.dialect import Dialect
from ckptscope.keras.operators.sources.graph_ops import apply_op_layer
from ckptscope.keras.operators.sources.lambdas import apply_lambda
from ckptscope.keras.operators.sources.names import call_named, sensible_arguments
from ckptscope.releases.kerases import all_kerases

_MAX_SHAPE_CHAIN = 6


def read_call(layer: Layer, args: list[Any], kwargs: dict[str, Any], dialect: Dialect) -> list[Any]:
    """The flat outputs. In the arguments, expressions stand in place of links."""
    with sensible_arguments("its operator"):
        args, kwargs = map_leaves(_without_constants, [args, kwargs])
        return [operand(output) for output in leaves(_result(layer, args, kwargs, dialect))]


def _without_constants(leaf: Any) -> Any:
    return constants.array(leaf.value, leaf.dtype) if isinstance(leaf, Constant) else leaf


def _result(layer: Layer, args: list[Any], kwargs: dict[str, Any], dialect: Dialect) -> Any:
    if layer.kind == "Lambda":
        if layer.arguments.get("mask") is not None:
            raise NoExactFormError("it computes a mask of its own")
        inputs = args[0] if args else kwargs["inputs"]
        return apply_lambda(layer, autocast(layer, inputs) if dialect.is_tensorflow_2 else inputs, dialect)
    if layer.kind == "TensorFlowOpLayer":
        return apply_op_layer(layer, list(leaves(args)))
    if layer.kind in RAGGED_OPERATORS:
        raise NoExactFormError("it works on ragged or sparse tensors, for which Keras 3 has no operations")
    if layer.is_operation:
        config = {key: _without_constants(value) for key, value in layer.arguments.items()}
        leading = [config.pop("subscripts")] if layer.kind == "Einsum" else []
        return call_named(
            f"keras.ops.{keras_ops.function_of_class(layer.kind)}", leading + args, config | kwargs, dialect
        )
    # These layers came with 2.4, whatever the file says.
    return call_named(f"tf.{layer.arguments['function']}", args, kwargs, Dialect(2, False, True))


def autocast(layer: Layer, inputs: Any) -> Any:
    """From TensorFlow 2 on, a layer brings floats to its own dtype."""

    def brought(leaf: Any) -> Any:
        return ensure_dtype(leaf, layer.dtype) if is_float(dtype_of(leaf) or "") and is_float(layer.dtype) else leaf

    return map_leaves(brought, inputs)


def input_of(link: Link, first_size: Callable[[], Dimension]) -> Expression:
    sizes = [(Size() if axis else first_size()) if size is None else size for axis, size in enumerate(link.shape or ())]
    return Expression("input", (), {}, None if link.shape is None else tuple(sizes), link.spec.dtype)


def spec_of(value: Any) -> TensorSpec:
    if (shape := shape_of(value)) is None:
        return TensorSpec(None, dtype_of(value))
    return TensorSpec(tuple(size if isinstance(size, int) else None for size in shape), dtype_of(value))


def outputs_of(call: Call, batch: Size, depth: int = 0) -> list[Any]:
    """Of one call by itself, where each input's first size is `batch`."""

    def value(leaf: Any) -> Any:
        if not isinstance(leaf, Link):
            return leaf
        may_be_sizes = leaf.spec.dtype == "int32" and leaf.shape is not None and len(leaf.shape) < 2
        if may_be_sizes and leaf.call.layer.is_operator and depth < _MAX_SHAPE_CHAIN and len(leaf.call.inputs) < 5:
            with suppress(NoExactFormError, IndexError):
                return outputs_of(leaf.call, batch, depth + 1)[leaf.output]
        return input_of(leaf, lambda: batch)

    args, kwargs = map_leaves(value, [call.args, call.kwargs])
    return read_call(call.layer, args, kwargs, Dialect(call.layer.generation, False, True))


def keeps_first_axis(call: Call) -> bool:
    """Whether its outputs are known to have as many rows as its first input."""
    layer = call.layer
    if isinstance(layer, Model):
        return all(keeps_first_axis(inner) for inner in layer.calls if inner.inputs)
    if layer.is_operator:
        batch = Size()
        try:
            return all((shape_of(output) or ())[:1] == (batch,) for output in outputs_of(call, batch))
        except NoExactFormError:
            return False
    if layer.kind == "Concatenate":
        return layer.get("axis") not in (0, -len(call.inputs[0].shape or ()))
    return any(keras.find_class("layer", layer.kind) for keras in reversed(all_kerases()))
