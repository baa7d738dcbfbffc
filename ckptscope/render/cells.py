"""What a table's cell can be besides plain text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ckptscope.model.wording import shape_text, size

Status = Literal["error", "warning", "good", "plain"]


class Number(str):
    """Text that sorts by the number which it spells."""

    value: float

    def __new__(cls, text: str, value: float) -> Number:
        number = super().__new__(cls, text)
        number.value = value
        return number


class Bytes(Number):
    """A size, which a table can add up."""


class Marked(str):
    """A word that stands out on the HTML page."""

    status: Status

    def __new__(cls, text: str, status: Status) -> Marked:
        marked = super().__new__(cls, text)
        marked.status = status
        return marked


class Meter(NamedTuple):
    part: float
    whole: float
    screen_share: float | None = None  # of the terminal's width, where a short bar would say too little

    @property
    def share(self) -> float:
        return min(abs(self.part) / self.whole, 1) if self.whole > 0 else 0


class Sparkline(NamedTuple):
    values: Sequence[float]
    low: float | None = None


Cell = str | Meter | Sparkline


def count_cell(count: int) -> Number:
    return Number(f"{count:,}", count)


def size_cell(count: int) -> Bytes:
    return Bytes(size(count), count)


def added_cell(count: int) -> Bytes:
    return Bytes(("+" if count >= 0 else "-") + size(abs(count)), count)


def shape_change(old: Sequence[int | None] | None, new: Sequence[int | None] | None) -> str:
    return " → ".join(dict.fromkeys(shape_text(shape) for shape in (old, new) if shape is not None))


def real_cell(value: float | None) -> str:
    return "" if value is None else Number(f"{value:.4g}", value)
