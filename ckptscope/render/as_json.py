"""Results as strict JSON."""

from __future__ import annotations

import dataclasses
import json
import math
from functools import cache
from typing import Any

from ckptscope.storage.paths import redact

SCHEMA = 1


@cache
def keys_of(kind: type) -> dict[str, str] | None:
    """A record's JSON keys by field. A trailing underscore only dodges a Python keyword."""
    names = getattr(kind, "_fields", None)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if field.metadata.get("json", True)]
    return None if names is None else {name: name.removesuffix("_") for name in names}


def plain(value: Any) -> Any:
    """Dicts, lists, strings and finite numbers. NaN and infinities become "nan", "inf" and "-inf"."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return redact(str(value))
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    kind: type = type(value)
    if (keys := keys_of(kind)) is not None:
        return {key: plain(getattr(value, name)) for name, key in keys.items()}
    if isinstance(value, dict):
        return {redact(str(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    raise TypeError(f"a result holds a {kind.__name__}, which is not plain data")


def dumps(document: Any) -> str:
    return json.dumps(document, allow_nan=False)
