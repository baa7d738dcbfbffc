"""An operation in Keras 2: a TFOpLambda from TensorFlow 2.4 on, a TensorFlowOpLayer from 1.15, else a plain layer."""

from __future__ import annotations

import base64
from dataclasses import replace
from typing import Any

from ckptscope.formats.dtypes import NUMBERS, is_float
from ckptscope.keras.builder import Builder, NoExactFormError
from ckptscope.keras.description import Constant, Link
from ckptscope.keras.operators.algebra import arrays, constants
from ckptscope.keras.operators.algebra.core import as_tensor, cast
from ckptscope.keras.operators.algebra.expression import Expression, dimensions, dtype_of
from ckptscope.keras.operators.algebra.table import OPERATIONS, REDUCTIONS
from ckptscope.releases.names import Release

_FIRST_WITH_FUNCTIONS = Release(2, 4)
_FIRST_WITH_OPS = Release(1, 15)
_COMMUTATIVE = frozenset({"add", "multiply", "maximum", "minimum", "equal", "not_equal", "logical_and", "logical_or"})
_ACTIVATIONS = frozenset({"relu", "elu", "selu", "tanh", "sigmoid", "softplus", "softsign", "softmax"})
_MERGES = frozenset({"add", "subtract", "multiply", "maximum", "minimum"})


def _is_function(builder: Builder, expression: Expression) -> bool:
    return builder.target.release >= _FIRST_WITH_FUNCTIONS and OPERATIONS[expression.operation].function is not None


def adapted(builder: Builder, expression: Expression) -> Expression:
    """The same, with tensors in place of the constants that a config cannot hold with their dtype."""
    name, operands = expression.operation, list(expression.operands)
    tensors = [each for each in operands if isinstance(each, Expression)]
    is_function = _is_function(builder, expression)
    if name == "repeat" and not is_function:
        count, axis = expression.attributes["repeats"], expression.attributes["axis"]
        indices = arrays.repeat(arrays.arange(constants.integer(dimensions(tensors[0])[axis])), count)
        taken: Expression = arrays.take(tensors[0], indices, axis)
        return taken
    if name in _COMMUTATIVE and not isinstance(operands[0], Expression):
        operands.reverse()
    common = expression.dtype if name == "where" else tensors[0].dtype
    for place, each in enumerate(operands):
        if isinstance(each, Expression):
            continue
        dtype = dtype_of(each) or ("bool" if (name, place) == ("where", 0) else common)
        is_default = dtype in ("float32", "int32", "bool", None)  # what a bare number or list is read as
        if not is_function and not is_default:
            wide = "float32" if is_float(str(dtype)) else "int32"
            operands[place] = cast(as_tensor(each, tensors[0], wide), dtype)
        elif is_function:
            is_first = OPERATIONS[name].operands is None or place == 0
            is_plain_float = is_default and isinstance(each, float)
            if (is_first and not is_plain_float) or (name == "where" and not is_default):
                operands[place] = as_tensor(each, tensors[0], dtype)
    return replace(expression, operands=tuple(operands))


def write(builder: Builder, expression: Expression, operands: list[Any]) -> Link:
    operands = [each.value if isinstance(each, Constant) else each for each in operands]
    if _is_function(builder, expression):
        return _function(builder, expression, operands)
    if builder.target.release >= _FIRST_WITH_OPS:
        return _op(builder, expression, operands)
    return _plain_layer(builder, expression, operands)


def _strided_slice(key: list[Any]) -> dict[str, Any]:
    """Numbers alone say what a SlicingOpLambda says with objects that not every container stores."""
    bounds = [
        part if isinstance(part, slice) else slice(part, part + 1) if isinstance(part, int) else slice(0, 0)
        for part in key
    ]

    def mask(flags: Any) -> int:
        return sum(1 << place for place, flag in enumerate(flags) if flag)

    return {
        "begin": [part.start or 0 for part in bounds],
        "end": [part.stop or 0 for part in bounds],
        "strides": [part.step or 1 for part in bounds],
        "begin_mask": mask(part.start is None for part in bounds),
        "end_mask": mask(part.stop is None for part in bounds),
        "ellipsis_mask": mask(part is ... for part in key),
        "new_axis_mask": mask(part is None for part in key),
        "shrink_axis_mask": mask(isinstance(part, int) for part in key),
    }


def _function(builder: Builder, expression: Expression, operands: list[Any]) -> Link:
    entry = OPERATIONS[expression.operation]
    kwargs = {entry.renamed.get(key, key): value for key, value in expression.attributes.items()}
    if "key" in kwargs:
        kwargs = _strided_slice(kwargs["key"] or [...])
    if entry.operands is not None:
        kwargs |= dict(zip(entry.operands[1:], operands[1:], strict=True))
    layer = builder.layer("TFOpLambda", {"function": entry.function}, "keras.src.layers.core.tf_op_layer")
    return builder.call(layer, operands if entry.operands is None else operands[0], **kwargs)


def _op_parts(expression: Expression) -> tuple[str | None, list[Any], dict[str, Any]]:
    """The op, the inputs that follow its operands, and its attributes. TensorFlow infers the dtypes of inputs."""
    name, given = expression.operation, expression.attributes
    op, count = OPERATIONS[name].op, {"N": len(expression.operands)}
    if name in REDUCTIONS:
        x = expression.operands[0]
        axes = list(range(len(dimensions(x)))) if given["axis"] is None else given["axis"]
        return op, [_filled(axes)], {"keep_dims": given["keepdims"]}
    match name:
        case "get_item":
            parts = _strided_slice(given["key"] or [...])
            return op, [parts.pop("begin"), parts.pop("end"), parts.pop("strides")], parts
        case "pad" if given["mode"] != "constant":
            return "MirrorPad", [given["pad_width"]], {"mode": given["mode"].upper()}
        case "pad" if not given["constant_values"]:
            return "Pad", [given["pad_width"]], {}
        case "pad" if expression.dtype not in ("float32", "int32"):
            return None, [], {}
        case "one_hot":
            return op, [given["num_classes"], 1.0, 0.0], {"axis": given["axis"], "T": _type("float32")}
        case "resize":
            return None if given["antialias"] else op, [given["size"]], {"half_pixel_centers": True}
        case "cast":
            return op, [], {"DstT": _type(given["dtype"])}
        case "squeeze":
            return op, [], {"squeeze_dims": [] if given["axis"] is None else [given["axis"]]}
        case "leaky_relu":
            return op, [], {"alpha": given["negative_slope"]}
        case "concatenate":
            return op, [given["axis"]], count
        case "stack":
            return op, [], count | given
        case "einsum":
            return op, [], count | {"equation": given["subscripts"]}
        case "depth_to_space" | "space_to_depth":
            return op, [], given
    return op, [_filled(value) for key, value in given.items() if key != "mode"], {}


def _filled(value: Any) -> Any:
    if value == []:  # it would be read as floats
        raise NoExactFormError("it works on a tensor without axes, which a TensorFlowOpLayer cannot say")
    return value


def _type(dtype: str) -> dict[str, int]:
    return {"type": NUMBERS[dtype]}


def _attribute(value: Any) -> Any:
    if isinstance(value, str):
        return {"s": base64.b64encode(value.encode()).decode()}
    if isinstance(value, list):
        return {"list": {"i": value}}
    return value if isinstance(value, dict) else {{bool: "b", int: "i", float: "f"}[type(value)]: value}


def _op(builder: Builder, expression: Expression, operands: list[Any]) -> Link:
    op, more, attributes = _op_parts(expression)
    if op is None:
        raise NoExactFormError(f"{builder.target} has no operator for this {expression.operation}")
    inputs = operands + more
    arguments = {
        "node_def": {
            "name": op,
            "op": op,
            "input": [f"{op}/input_{place}" for place in range(len(inputs))],
            "attr": {name: _attribute(value) for name, value in attributes.items()},
        },
        "constants": {str(place): each for place, each in enumerate(inputs) if not isinstance(each, Link)},
    }
    links = [each for each in inputs if isinstance(each, Link)]
    layer = builder.layer("TensorFlowOpLayer", arguments, "keras.src.engine.base_layer")
    return builder.call(layer, links if len(links) > 1 else links[0])


def _plain_layer(builder: Builder, expression: Expression, operands: list[Any]) -> Link:
    name = expression.operation
    if all(isinstance(each, Link) and len(each.shape or ()) > 1 for each in operands):
        if name in _ACTIVATIONS:
            return builder.apply("Activation", operands[0], activation=name)
        if name in _MERGES and operands[0].shape == operands[1].shape:
            return builder.apply(name.capitalize(), operands)
        if name == "concatenate" and expression.attributes["axis"]:
            return builder.apply("Concatenate", operands, **expression.attributes)
    raise NoExactFormError(f"{builder.target} has no layer for this {name}; operators came with TensorFlow 1.15")
