"""The shape of each kind of operation's result. A rule takes the operands' shapes, then the attributes by name."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra.expression import Dimension, Dimensions, Size, axis_in, product, quotient


def _common(sizes: Sequence[Dimension]) -> Dimension:
    """Of sizes that must be the same."""
    fixed = {size for size in sizes if isinstance(size, int)}
    if len(fixed) > 1:
        raise NoExactFormError(f"it combines axes of the sizes {' and '.join(map(str, sorted(fixed)))}")
    return fixed.pop() if fixed else sizes[0]


def _broadcast(sizes: Sequence[Dimension]) -> Dimension:
    others = list(dict.fromkeys(size for size in sizes if size != 1)) or [1]
    # Either of two unknown sizes may turn out to be 1.
    return Size() if len(others) > 1 and all(isinstance(size, Size) for size in others) else _common(others)


def elementwise(*shapes: Dimensions, **_: Any) -> Dimensions:
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return tuple(map(_broadcast, columns))[::-1]


def _with(shape: Dimensions, axis: int, *sizes: Dimension) -> Dimensions:
    axis = axis_in(axis, len(shape))
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def reduction(shape: Dimensions, axis: list[int] | int | None, keepdims: bool = False, **_: Any) -> Dimensions:
    listed = range(len(shape)) if axis is None else [axis] if isinstance(axis, int) else axis
    reduced = {axis_in(each, len(shape)) for each in listed}
    return tuple(1 if each in reduced else size for each, size in enumerate(shape) if keepdims or each not in reduced)


def inserted(shape: Dimensions, axis: int, size: int = 1) -> Dimensions:
    axis = axis_in(axis, len(shape) + 1)
    return (*shape[:axis], size, *shape[axis:])


def stacked(*shapes: Dimensions, axis: int) -> Dimensions:
    return inserted(tuple(map(_common, zip(*shapes, strict=True))), axis, len(shapes))


def concatenated(*shapes: Dimensions, axis: int) -> Dimensions:
    lengths = [shape[axis_in(axis, len(shape))] for shape in shapes]
    fixed = [length for length in lengths if isinstance(length, int)]
    rest = tuple(map(_common, zip(*(_with(shape, axis, 1) for shape in shapes), strict=True)))
    return _with(rest, axis, sum(fixed) if fixed == lengths else Size())


def reshaped(shape: Dimensions, newshape: list[int]) -> Dimensions:
    rest = quotient(product(shape), product(size for size in newshape if size != -1)) or Size()
    return tuple(rest if size == -1 else size for size in newshape)


def items_reshaped(shape: Dimensions, target_shape: list[int]) -> Dimensions:
    return (shape[0], *reshaped(shape[1:], target_shape))


def transposed(shape: Dimensions, axes: list[int]) -> Dimensions:
    if sorted(axes) != list(range(len(shape))):
        raise NoExactFormError(f"it orders the axes of a tensor of rank {len(shape)} as {axes}")
    return tuple(shape[axis] for axis in axes)


def spelled_out(key: Sequence[Any], count: int) -> list[Any]:
    """The key without its ellipsis, for a tensor of rank `count`."""
    parts = list(key) if ... in key else [*key, ...]
    skipped = count - sum(part is not None and part is not ... for part in parts)
    if skipped < 0 or parts.count(...) > 1:
        raise NoExactFormError(f"it has too many indices for a tensor of rank {count}")
    place = parts.index(...)
    return parts[:place] + [slice(None)] * skipped + parts[place + 1 :]


def indexed(shape: Dimensions, key: list[Any]) -> Dimensions:
    sizes = iter(shape)
    result: list[Dimension] = []
    for part in spelled_out(key, len(shape)):
        size = 1 if part is None else next(sizes)
        if part is None or part in (slice(None), slice(None, None, -1)):
            result.append(size)
        elif isinstance(part, slice):
            result.append(len(range(size)[part]) if isinstance(size, int) else Size())
        elif isinstance(size, int) and not -size <= part < size:
            raise NoExactFormError(f"it takes item {part} of {size}")
    return tuple(result)


def tiled(shape: Dimensions, repeats: list[int]) -> Dimensions:
    return tuple(map(product, zip(shape, repeats, strict=True)))


def repeated(shape: Dimensions, repeats: int, axis: int) -> Dimensions:
    return _with(shape, axis, product([shape[axis], repeats]))


def padded(shape: Dimensions, pad_width: list[list[int]], **_: Any) -> Dimensions:
    pairs = zip(shape, map(sum, pad_width), strict=True)
    return tuple(size + added if isinstance(size, int) else Size() if added else size for size, added in pairs)


def taken(shape: Dimensions, indices: Dimensions, axis: int) -> Dimensions:
    return _with(shape, axis, *indices)


def one_hot(shape: Dimensions, num_classes: int, axis: int) -> Dimensions:
    return inserted(shape, axis, num_classes)


def matrix_product(left: Dimensions, right: Dimensions) -> Dimensions:
    _common([left[-1], right[-2]])
    return (*elementwise(left[:-2], right[:-2]), left[-2], right[-1])


def einsum(*shapes: Dimensions, subscripts: str) -> Dimensions:
    terms, output = subscripts.split("->")
    sizes: dict[str, list[Dimension]] = {}
    for term, shape in zip(terms.split(","), shapes, strict=True):
        for letter, size in zip(term, shape, strict=True):
            sizes.setdefault(letter, []).append(size)
    common = {letter: _broadcast(found) for letter, found in sizes.items()}
    return tuple(common[letter] for letter in output)


def resized(shape: Dimensions, size: list[int], **_: Any) -> Dimensions:
    batch, _height, _width, channels = shape
    return (batch, *size, channels)


def depth_to_space(shape: Dimensions, block_size: int) -> Dimensions:
    batch, height, width, channels = shape
    depth = quotient(channels, block_size**2) or Size()
    return (batch, product([height, block_size]), product([width, block_size]), depth)


def space_to_depth(shape: Dimensions, block_size: int) -> Dimensions:
    batch, height, width, channels = shape
    sides = (quotient(side, block_size) or Size() for side in (height, width))
    return (batch, *sides, product([channels, block_size**2]))


def pooled(shape: Dimensions, pool_size: list[int], strides: list[int], padding: str, **_: Any) -> Dimensions:
    sides = [
        (size - (1 if padding == "same" else window)) // stride + 1 if isinstance(size, int) else Size()
        for size, window, stride in zip(shape[1:-1], pool_size, strides, strict=True)
    ]
    return (shape[0], *sides, shape[-1])
