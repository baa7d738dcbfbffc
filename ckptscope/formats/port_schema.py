"""The field numbers and enums of ONNX and TFLite, harvested from their own packages."""

from __future__ import annotations

import json
import os
from functools import cache

# Both call some dtypes by other names than TensorFlow does.
_DTYPES = {"float": "float32", "double": "float64"}


@cache
def numbers(format: str) -> dict[str, dict[str, int]]:
    """By message or enum, the number of each name."""
    with open(os.path.join(os.path.dirname(__file__), "port_schemas.json"), "rb") as stream:
        schema: dict[str, dict[str, int]] = json.load(stream)[format]
    return schema


@cache
def names(format: str, owner: str) -> dict[int, str]:
    return {number: name for name, number in numbers(format)[owner].items()}


def dtype_name(format: str, enum: str, number: int) -> str:
    name = names(format, enum).get(number, f"dtype{number}").lower()
    return _DTYPES.get(name) or name.replace("float8e", "float8_e").replace("float4e2m1", "float4_e2m1fn")
