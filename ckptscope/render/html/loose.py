"""Reads JSON that may have been edited or made up: any value can be absent, or of any type."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

from ckptscope.formats.limits import MAX_RANK
from ckptscope.model import wording
from ckptscope.render.escaping import printable

MAX_TEXT_CHARACTERS = 4000
_LARGEST_COUNT = 1 << 63
_NOT_FINITE = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}


def _spelled(value: Any, depth: int = 0) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"
    if depth > 2:
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return "; ".join(f"{key}: {_spelled(item, depth + 1)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        items = [str(item) if type(item) is int else _spelled(item, depth + 1) for item in value]
        return f"[{', '.join(items)}]" if depth else ", ".join(items)
    return "none" if depth else ""


class Loose:
    """Each property gives a value of its own type, whatever is stored. Text has its control characters escaped."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> Loose:
        return Loose(self.value.get(key) if isinstance(self.value, dict) else None)

    def __iter__(self) -> Iterator[Loose]:
        return map(Loose, self.value if isinstance(self.value, list) else ())

    def __len__(self) -> int:
        return len(self.value) if isinstance(self.value, list) else 0

    @property
    def pairs(self) -> list[tuple[str, Loose]]:
        stored = self.value if isinstance(self.value, dict) else {}
        return [(Loose(key).text, Loose(item)) for key, item in stored.items()]

    @property
    def text(self) -> str:
        text = self.value if type(self.value) is str else _spelled(self.value)
        return printable(text if len(text) <= MAX_TEXT_CHARACTERS else text[:MAX_TEXT_CHARACTERS] + "…")

    @property
    def real(self) -> float | None:
        """A number, which may be NaN or infinite."""
        if isinstance(self.value, str):
            return _NOT_FINITE.get(self.value)
        if type(self.value) is int:
            return float(max(-_LARGEST_COUNT, min(self.value, _LARGEST_COUNT)))
        return self.value if isinstance(self.value, float) else None

    @property
    def finite(self) -> float | None:
        real = self.real
        return real if real is not None and math.isfinite(real) else None

    @property
    def integer(self) -> int:
        if type(self.value) is int and abs(self.value) <= _LARGEST_COUNT:
            return self.value
        return int(max(-_LARGEST_COUNT, min(self.finite or 0, _LARGEST_COUNT)))

    @property
    def count(self) -> int:
        return max(self.integer, 0)

    @property
    def shape(self) -> str:
        if not isinstance(self.value, list):
            return ""
        return wording.shape_text([size if type(size) is int else None for size in self.value[:MAX_RANK]])
