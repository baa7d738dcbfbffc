"""The real values that a tensor stands for, and how far its dtype may have moved them."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator

import numpy as np

from ckptscope.formats.dtypes import is_float, numpy_dtype
from ckptscope.model.tensor import Tensor
from ckptscope.weights.streams import BLOCK_ELEMENTS, Array

_MOST_BYTES_IN_MEMORY = 128 << 20
Step = Array | float  # of quantization, for each value or for all; 0 for floats


def holds_reals(tensor: Tensor) -> bool:
    return tensor.elements > 0 and tensor.is_numeric and (is_float(tensor.dtype) or tensor.quantization is not None)


def sizes_of(tensor: Tensor) -> tuple[int, ...]:
    return tuple(size or 0 for size in tensor.shape)


def precision(dtype: str) -> tuple[float, float]:
    """One unit in the last place, as a share of the value and near zero. Nothing is held to more than float32."""
    if not is_float(dtype) or dtype in ("float32", "float64"):
        return 2.0**-22, 1e-37
    import ml_dtypes

    limits = ml_dtypes.finfo(numpy_dtype(dtype))
    return float(limits.eps), float(limits.smallest_subnormal)


def channels(tensor: Tensor, positions: Array) -> Array | int:
    """Which of its scales the values at these flat positions have."""
    if not tensor.quantization or (axis := tensor.quantization.axis) is None:
        return 0
    sizes = sizes_of(tensor)
    return np.asarray(positions // math.prod(sizes[axis + 1 :]) % sizes[axis])


def dequantized(tensor: Tensor, stored: Array, positions: Array | range) -> tuple[Array, Step]:
    if not (quantization := tensor.quantization) or is_float(tensor.dtype):
        return stored.astype("f4", copy=False), 0.0
    if isinstance(positions, range):
        positions = np.arange(positions.start, positions.start if quantization.axis is None else positions.stop)
    channel = channels(tensor, positions)
    scales, zeros = (np.array(values, "f4")[channel] for values in quantization[:2])
    return (stored.astype("f4") - zeros) * scales, np.abs(scales)


def blocks(tensor: Tensor) -> Iterator[tuple[Array, Step]]:
    start = 0
    for array in tensor.arrays():
        for offset in range(0, len(array), BLOCK_ELEMENTS):
            block = array[offset : offset + BLOCK_ELEMENTS]
            yield dequantized(tensor, block, range(start, start + len(block)))
            start += len(block)


def load(tensor: Tensor) -> Array:
    """All of it, flat. A transposition needs that, so a very large one is mapped from a temporary file."""
    if 4 * tensor.elements > _MOST_BYTES_IN_MEMORY:
        with tempfile.TemporaryFile() as spool:
            spool.writelines(values.data for values, _ in blocks(tensor))
            spool.flush()
            return np.asarray(np.memmap(spool, "f4", "r"))
    whole, start = np.empty(tensor.elements, "f4"), 0
    for values, _ in blocks(tensor):
        whole[start : start + len(values)] = values
        start += len(values)
    return whole


def all_steps(tensor: Tensor) -> Array:
    """In the tensor's shape, without taking its memory."""
    sizes, quantization = sizes_of(tensor), tensor.quantization
    if not quantization or is_float(tensor.dtype):
        return np.broadcast_to(np.float32(0), sizes)
    along = [-1 if axis == quantization.axis else 1 for axis in range(len(sizes))]
    return np.broadcast_to(np.abs(np.array(quantization.scales, "f4")).reshape(along), sizes)


def flat_range(view: Array, start: int, stop: int) -> Array:
    """`view.ravel()[start:stop]`, without a copy of the rest."""
    if view.ndim < 2 or view.flags.c_contiguous:
        return view.reshape(-1)[start:stop]
    width = view.size // len(view)
    first, last = start // width, -(-stop // width)
    if width > stop - start:
        rows = range(first, last)
        return np.concatenate(
            [flat_range(view[n], max(start - n * width, 0), min(stop - n * width, width)) for n in rows]
        )
    return view[first:last].reshape(-1)[start - first * width : stop - first * width]
