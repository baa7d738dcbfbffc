"""The operations, and what each is called in every generation. `scripts/lambdas/trial.py` checks them in real Keras.

Names and attributes are those of `keras.ops`, and so mostly numpy's, which computes them for constants.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ckptscope.keras.operators.algebra import shapes
from ckptscope.keras.operators.algebra.expression import Dimensions


@dataclass(frozen=True)
class Operation:
    keras_3: str  # a class under `keras.src.ops`, or a layer that all generations have
    function: str | None  # under `tf`, as a TFOpLambda names it
    op: str | None  # in a graph, as a TensorFlowOpLayer names it
    shape: Callable[..., Dimensions] = shapes.elementwise
    # What its operands are brought to: one dtype, a float dtype, bool, or nothing.
    takes: Literal["same", "float", "bool", "any"] = "same"
    gives: str | None = None  # a dtype other than that of the operands
    operands: tuple[str, ...] | None = ("x",)  # the function's names for them; None for one list
    renamed: Mapping[str, str] = field(default_factory=dict)  # the function's names for the attributes

    @property
    def is_layer(self) -> bool:
        return "." not in self.keras_3


def _real(keras_3: str, function: str, op: str) -> Operation:
    return Operation(keras_3, function, op, takes="float")


def _binary(keras_3: str, function: str, op: str, gives: str | None = None) -> Operation:
    return Operation(f"numpy.{keras_3}", f"math.{function}", op, gives=gives, operands=("x", "y"))


def _reduction(name: str) -> Operation:
    takes: Literal["bool", "same"] = "bool" if name in ("Any", "All") else "same"
    return Operation(f"numpy.{name}", f"math.reduce_{name.lower()}", name, shapes.reduction, takes)


_ANGULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

UNARY = {
    "abs": Operation("numpy.Absolute", "math.abs", "Abs"),
    "negative": Operation("numpy.Negative", "math.negative", "Neg"),
    "square": Operation("numpy.Square", "math.square", "Square"),
    "sign": Operation("numpy.Sign", "math.sign", "Sign"),
    "round": Operation("numpy.Round", "math.round", "Round"),
    **{
        name: _real(f"numpy.{name.capitalize()}", f"math.{name}", name.capitalize())
        for name in (
            *("exp", "expm1", "log", "log1p", "sqrt", "reciprocal", "floor", "ceil"),
            *("sin", "cos", "tan", "sinh", "cosh", "tanh"),
        )
    },
    **{f"arc{name}": _real(f"numpy.Arc{name}", f"math.a{name}", f"A{name}") for name in _ANGULAR},
    "rsqrt": _real("math.Rsqrt", "math.rsqrt", "Rsqrt"),
    "erf": _real("math.Erf", "math.erf", "Erf"),
    "sigmoid": _real("nn.Sigmoid", "math.sigmoid", "Sigmoid"),
    "softplus": _real("nn.Softplus", "math.softplus", "Softplus"),
    "softsign": _real("nn.Softsign", "nn.softsign", "Softsign"),
    "relu": Operation("nn.Relu", "nn.relu", "Relu"),
    "relu6": Operation("nn.Relu6", "nn.relu6", "Relu6"),
    "elu": _real("nn.Elu", "nn.elu", "Elu"),
    "selu": _real("nn.Selu", "nn.selu", "Selu"),
    "isnan": Operation("numpy.Isnan", "math.is_nan", "IsNan", takes="float", gives="bool"),
    "isinf": Operation("numpy.Isinf", "math.is_inf", "IsInf", takes="float", gives="bool"),
    "isfinite": Operation("numpy.Isfinite", "math.is_finite", "IsFinite", takes="float", gives="bool"),
    "logical_not": Operation("numpy.LogicalNot", "math.logical_not", "LogicalNot", takes="bool"),
    "stop_gradient": Operation("core.StopGradient", "stop_gradient", "StopGradient"),
    "ones_like": Operation("numpy.OnesLike", "ones_like", "OnesLike"),
    "zeros_like": Operation("numpy.ZerosLike", "zeros_like", "ZerosLike"),
}

BINARY = {
    "add": _binary("Add", "add", "Add"),
    "subtract": _binary("Subtract", "subtract", "Sub"),
    "multiply": _binary("Multiply", "multiply", "Mul"),
    "divide": Operation("numpy.TrueDivide", "math.truediv", "RealDiv", takes="float", operands=("x", "y")),
    "floor_divide": _binary("FloorDivide", "floordiv", "FloorDiv"),
    "mod": _binary("Mod", "floormod", "FloorMod"),
    "power": _binary("Power", "pow", "Pow"),
    "maximum": _binary("Maximum", "maximum", "Maximum"),
    "minimum": _binary("Minimum", "minimum", "Minimum"),
    "arctan2": Operation("numpy.Arctan2", "math.atan2", "Atan2", takes="float", operands=("y", "x")),
    "equal": _binary("Equal", "equal", "Equal", "bool"),
    "not_equal": _binary("NotEqual", "not_equal", "NotEqual", "bool"),
    "less": _binary("Less", "less", "Less", "bool"),
    "less_equal": _binary("LessEqual", "less_equal", "LessEqual", "bool"),
    "greater": _binary("Greater", "greater", "Greater", "bool"),
    "greater_equal": _binary("GreaterEqual", "greater_equal", "GreaterEqual", "bool"),
    "logical_and": Operation("numpy.LogicalAnd", "math.logical_and", "LogicalAnd", takes="bool", operands=("x", "y")),
    "logical_or": Operation("numpy.LogicalOr", "math.logical_or", "LogicalOr", takes="bool", operands=("x", "y")),
}

REDUCTIONS = {name.lower(): _reduction(name) for name in ("Sum", "Mean", "Max", "Min", "Prod", "Any", "All")}

OPERATIONS = {
    **UNARY,
    **BINARY,
    **REDUCTIONS,
    # Both over the last axis.
    "softmax": _real("nn.Softmax", "nn.softmax", "Softmax"),
    "log_softmax": _real("nn.LogSoftmax", "nn.log_softmax", "LogSoftmax"),
    "leaky_relu": Operation(
        "nn.LeakyRelu", "nn.leaky_relu", "LeakyRelu", takes="float", renamed={"negative_slope": "alpha"}
    ),
    "argmax": Operation("numpy.Argmax", "math.argmax", "ArgMax", shapes.reduction, gives="int64"),
    "argmin": Operation("numpy.Argmin", "math.argmin", "ArgMin", shapes.reduction, gives="int64"),
    "cumsum": Operation("numpy.Cumsum", "math.cumsum", "Cumsum"),
    "cumprod": Operation("numpy.Cumprod", "math.cumprod", "Cumprod"),
    "cast": Operation("core.Cast", "cast", "Cast", takes="any"),
    "where": Operation("numpy.Where", "where", "SelectV2", operands=("condition", "x", "y")),
    "matmul": Operation("numpy.Matmul", "linalg.matmul", "BatchMatMulV2", shapes.matrix_product, operands=("a", "b")),
    "einsum": Operation("numpy.Einsum", None, "Einsum", shapes.einsum, operands=None),
    "concatenate": Operation("numpy.Concatenate", "concat", "ConcatV2", shapes.concatenated, operands=None),
    "stack": Operation("numpy.Stack", "stack", "Pack", shapes.stacked, operands=None),
    "get_item": Operation("numpy.GetItem", "strided_slice", "StridedSlice", shapes.indexed, "any"),
    "reshape": Operation("numpy.Reshape", "reshape", "Reshape", shapes.reshaped, "any", renamed={"newshape": "shape"}),
    "expand_dims": Operation("numpy.ExpandDims", "expand_dims", "ExpandDims", shapes.inserted, "any"),
    "squeeze": Operation("numpy.Squeeze", "squeeze", "Squeeze", shapes.reduction, "any"),
    "transpose": Operation("numpy.Transpose", "transpose", "Transpose", shapes.transposed, renamed={"axes": "perm"}),
    "tile": Operation("numpy.Tile", "tile", "Tile", shapes.tiled, renamed={"repeats": "multiples"}),
    "repeat": Operation("numpy.Repeat", "repeat", None, shapes.repeated),
    "pad": Operation("numpy.Pad", "pad", "PadV2", shapes.padded, renamed={"pad_width": "paddings"}),
    "take": Operation("numpy.Take", "gather", "GatherV2", shapes.taken, "any", operands=("params", "indices")),
    "one_hot": Operation(
        "nn.OneHot", "one_hot", "OneHot", shapes.one_hot, gives="float32", renamed={"num_classes": "depth"}
    ),
    # These three take images with their channels last. The resize is bilinear, with pixel centres at halves.
    "resize": Operation("image.Resize", "image.resize", "ResizeBilinear", shapes.resized),
    "depth_to_space": Operation("nn.DepthToSpace", "nn.depth_to_space", "DepthToSpace", shapes.depth_to_space),
    "space_to_depth": Operation("nn.SpaceToDepth", "nn.space_to_depth", "SpaceToDepth", shapes.space_to_depth),
    # It keeps the first axis, and so can leave two sizes open where `reshape` can leave one.
    "reshape_items": Operation("Reshape", None, None, shapes.items_reshaped),
    "max_pool": Operation("MaxPooling2D", None, None, shapes.pooled),
    "average_pool": Operation("AveragePooling2D", None, None, shapes.pooled),
}
