"""An operation as a node of `keras.ops`, which loads in safe mode and runs on every backend."""

from __future__ import annotations

from typing import Any

from ckptscope.keras.builder import Builder
from ckptscope.keras.description import Link
from ckptscope.keras.operators.algebra.expression import Expression
from ckptscope.keras.operators.algebra.table import OPERATIONS

MODULE = "keras.src.ops"


def write(builder: Builder, expression: Expression, operands: list[Any]) -> Link:
    name, config = expression.operation, dict(expression.attributes)
    module, _, kind = OPERATIONS[name].keras_3.partition(".")
    kwargs = {"constant_values": config.pop("constant_values")} if "constant_values" in config else {}
    if name in ("concatenate", "stack"):
        operands = [operands]
    elif name == "get_item":
        operands = [*operands, config.pop("key")]
    elif name == "resize":
        config |= {"interpolation": "bilinear", "data_format": "channels_last"}
    elif name == "one_hot":
        config["dtype"] = "float32"
    return builder.call(builder.layer(kind, config, f"{MODULE}.{module}"), *operands, **kwargs)
