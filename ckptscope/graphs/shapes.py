"""Arithmetic on shapes that may be known only in part."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from ckptscope.formats.dtypes import Shape, shape_of
from ckptscope.formats.limits import MAX_RANK
from ckptscope.formats.protos import TensorShapeProto
from ckptscope.model.wording import shape_text

Size = int | None
MaybeShape = Shape | None  # None where even the rank is unknown
MAX_ELEMENTS = 1 << 63  # TensorFlow's own


class UnknownError(Exception):
    """A rule needs something that only running the graph would tell."""


class ConflictError(Exception):
    """TensorFlow would refuse these shapes."""


def from_proto(proto: TensorShapeProto) -> MaybeShape:
    return None if proto.unknown_rank else shape_of(proto)


def to_proto(shape: MaybeShape) -> TensorShapeProto:
    sizes = [TensorShapeProto.Dim(size=-1 if size is None else size) for size in shape or ()]
    return TensorShapeProto(dim=sizes, unknown_rank=shape is None)


def from_sizes(sizes: Any) -> MaybeShape:
    """From the form that attributes and shape tensors have: -1 for an unknown size, no list for an unknown rank."""
    return tuple(None if n is None or n < 0 else n for n in sizes) if isinstance(sizes, list | tuple) else None


def is_known(shape: MaybeShape) -> bool:
    return shape is not None and None not in shape


def check(shape: Shape) -> None:
    elements = 1
    for size in shape[: MAX_RANK + 1]:
        if size is not None:
            if type(size) is not int or size < 0:
                raise ConflictError(f"it would give the shape {shape_text(shape[:8])}")
            elements *= size or 1
    if elements >= MAX_ELEMENTS or len(shape) > MAX_RANK:
        raise ConflictError("it would give a tensor larger than TensorFlow allows")


def possible(shape: MaybeShape) -> MaybeShape:
    """A shape that a file states, unless no tensor could have it."""
    try:
        check(shape or ())
    except ConflictError:
        return None
    return shape


def product(sizes: Iterable[Size] | None) -> Size:
    if sizes is None:
        return None
    known: list[Any] = list(sizes)
    return None if None in known else math.prod(known)


def total(sizes: Iterable[Size]) -> Size:
    known: list[Any] = list(sizes)
    return None if None in known else sum(known)


def count(*sizes: Size) -> int:
    """The product of sizes that must all be known."""
    if (known := product(sizes)) is None:
        raise UnknownError
    return known


def divided(size: Size, parts: Size) -> Size:
    if size is None or parts is None:
        return None
    if not parts or size % parts:
        raise ConflictError(f"{size} does not divide into parts of {parts}")
    return size // parts


def same_size(a: Size, b: Size) -> Size:
    if a is not None and b is not None and a != b:
        raise ConflictError(f"the sizes {a} and {b} must be equal")
    return b if a is None else a


def agree(a: MaybeShape, b: MaybeShape) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(m is None or n is None or m == n for m, n in zip(a, b, strict=True))


def refined(shape: MaybeShape, hint: MaybeShape) -> MaybeShape:
    """`shape` with its gaps filled from `hint`, unless the two disagree."""
    if shape is None:
        return hint
    if hint is None or not agree(shape, hint):
        return shape
    return tuple(n if m is None else m for m, n in zip(shape, hint, strict=True))


def either(a: MaybeShape, b: MaybeShape) -> MaybeShape:
    """What is known of a tensor that has one shape or the other."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b, strict=True))


def broadcast(a: Shape, b: Shape) -> Shape:
    if a == b or not b:
        return a
    sizes = []
    for m, n in zip_longest(reversed(a), reversed(b), fillvalue=1):
        if m not in (1, None) and n not in (1, None, m):
            raise ConflictError(f"{shape_text(a)} and {shape_text(b)} do not broadcast")
        sizes.append(n if m == 1 or (m is None and n != 1) else m)
    return tuple(reversed(sizes))


def axis_in(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ConflictError(f"a tensor of rank {rank} has no axis {axis}")
    return axis % rank


def with_size(shape: Shape, axis: int, *sizes: Size) -> Shape:
    """`shape` with one axis replaced by any number of others."""
    axis = axis_in(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def window_count(size: Size, window: Size, stride: int, padding: int | None) -> Size:
    """How often a window fits along an axis. A padding of None is TensorFlow's SAME."""
    if size is None or (window is None and padding is not None):
        return None
    if padding is None or window is None:
        return -(-size // stride)
    if size + padding - window + stride < 0:
        raise ConflictError(f"a window of {window} does not fit a size of {size}")
    return (size + padding - window + stride) // stride
