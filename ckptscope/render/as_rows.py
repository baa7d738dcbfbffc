"""Results as tables of records, for pandas."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ckptscope.render.as_json import keys_of, plain


def _fields(value: Any) -> dict[str, Any] | None:
    kind: type = type(value)
    keys = keys_of(kind)
    return None if keys is None else {key: getattr(value, name) for name, key in keys.items()}


def tables_of(result: Any) -> dict[str, Iterable[Any]]:
    """The fields that hold records. A dict of them gets a column `key`; a method `FIELD_rows` overrides a field."""
    tables: dict[str, Iterable[Any]] = {}
    for key, value in (_fields(result) or {}).items():
        if hasattr(result, f"{key}_rows"):
            tables[key] = getattr(result, f"{key}_rows")()
        elif isinstance(value, dict) and value and _fields(next(iter(value.values()))) is not None:
            tables[key] = ({"key": name, **record(row)} for name, row in value.items())
        elif type(value) in (tuple, list) and all(_fields(row) is not None for row in value[:1]):
            tables[key] = value
    return tables


def record(row: Any) -> dict[str, Any]:
    """As in JSON, except that a NaN or an infinity stays a number, so that its column does."""
    fields = row if isinstance(row, dict) else _fields(row) or {}
    return {key: value if isinstance(value, float) else plain(value) for key, value in fields.items()}
