"""How far apart two tensors are, and may be. The comparison itself needs numpy, and this does not."""

from __future__ import annotations

from typing import NamedTuple

from ckptscope.formats.dtypes import Shape


class Gap(NamedTuple):
    """How far apart the values of two tensors of one shape are."""

    differing: int
    elements: int
    largest: float | None = None  # None for strings, and where only NaN or infinities differ
    position: tuple[int, ...] | None = None  # of the largest difference
    not_finite: int = 0  # differences in which one value is NaN or infinite


class Tolerance(NamedTuple):
    """Floats are equal where `|a - b| <= atol + rtol * |b|`. NaN equals NaN."""

    rtol: float = 0.0
    atol: float = 0.0


EXACT = Tolerance()


def position_in(shape: Shape, flat: int) -> tuple[int, ...]:
    """The index of the element that comes at `flat` in C order."""
    index = []
    for size in reversed(shape):
        flat, position = divmod(flat, size or 1)
        index.append(position)
    return tuple(reversed(index))
