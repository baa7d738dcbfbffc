"""Expressions, and the sizes that are known only when a model runs.

A value that flows between operators is an `Expression`, a `Size`, a Python or numpy constant, or lists of these.
A shape tensor is a numpy array, of objects if it holds a `Size`, so that most shape arithmetic is done here and now.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ckptscope.keras.builder import NoExactFormError

_serials = itertools.count()


@dataclass(eq=False)
class Unknown:
    """One size at run time: that of an axis of some tensor, or the result of arithmetic."""

    axis_of: tuple[Expression, int] | None = None
    compute: Callable[[], Expression] | None = None
    serial: int = field(default_factory=lambda: next(_serials))


@dataclass(frozen=True)
class Size:
    """A whole number times a product of unknowns. Equal sizes are equal at run time."""

    factor: int = 1
    unknowns: tuple[Unknown, ...] = field(default_factory=lambda: (Unknown(),))


Dimension: TypeAlias = int | Size
Dimensions: TypeAlias = tuple[Dimension, ...]


def _sized(factor: int, unknowns: Iterable[Unknown]) -> Dimension:
    ordered = tuple(sorted(unknowns, key=lambda unknown: unknown.serial))
    if len(ordered) > 64 or abs(factor) >> 63:
        raise NoExactFormError("it multiplies sizes past what a tensor can hold")
    return Size(factor, ordered) if ordered and factor else factor


def _parts(size: Dimension) -> tuple[int, tuple[Unknown, ...]]:
    return (size.factor, size.unknowns) if isinstance(size, Size) else (int(size), ())


def product(sizes: Iterable[Dimension]) -> Dimension:
    result: Dimension = 1
    for size in sizes:
        (factor, unknowns), (more, others) = _parts(result), _parts(size)
        result = _sized(factor * more, unknowns + others)
    return result


def quotient(whole: Dimension, part: Dimension) -> Dimension | None:
    """None unless `part` always divides `whole`."""
    (factor, unknowns), (divisor, others) = _parts(whole), _parts(part)
    if not divisor or factor % divisor or Counter(others) - Counter(unknowns):
        return None
    return _sized(factor // divisor, (Counter(unknowns) - Counter(others)).elements())


@dataclass(eq=False, repr=False)
class Expression:
    """A tensor: an operation of `table.OPERATIONS` on expressions and constants, or an `input` from another layer."""

    operation: str
    operands: tuple[Any, ...]
    attributes: dict[str, Any]
    shape: Dimensions | None
    dtype: str | None

    def __post_init__(self) -> None:
        for axis, size in enumerate(self.shape or ()):
            if isinstance(size, Size) and size == Size(1, size.unknowns[:1]) and size.unknowns[0].axis_of is None:
                size.unknowns[0].axis_of = (self, axis)


def shape_of(value: Any) -> Dimensions | None:
    """Of an expression, an array or a number."""
    shape: Dimensions | None = getattr(value, "shape", ())
    return shape


def dimensions(value: Any) -> Dimensions:
    if (shape := shape_of(value)) is None:
        raise NoExactFormError("it depends on the shape of its input, which the file does not tell")
    return shape


def rank(value: Any) -> int:
    return len(dimensions(value))


def dtype_of(value: Any) -> str | None:
    """None also for a Python number, which takes the dtype of what it meets."""
    dtype = getattr(value, "dtype", None)
    return None if dtype is None else "int32" if str(dtype) == "object" else str(dtype)


def axis_in(axis: int, count: int) -> int:
    if not -count <= axis < count:
        raise NoExactFormError(f"it uses axis {axis} of a tensor of rank {count}")
    return axis % count
