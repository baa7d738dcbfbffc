"""Whether int8 quantization would round a whole kernel to zero for the sake of an outlier."""

from __future__ import annotations

import numpy as np

from ckptscope.errors import DamagedError
from ckptscope.model.tensor import Tensor
from ckptscope.weights.streams import Array

RUINED_SHARE = 0.9  # of the values that are not zero already
NEGLIGIBLE = 1e-5  # a kernel whose typical value is below this has decayed, and loses nothing
_INT8_STEPS = 127
_SAMPLED = 4096


def typical_magnitude(values: Array) -> float:
    magnitudes = np.sort(np.abs(values[(values != 0) & np.isfinite(values)]))
    return float(magnitudes[len(magnitudes) // 2]) if len(magnitudes) else 0.0


def flushed_share(tensor: Tensor, magnitude: float) -> float | None:
    """The share that one scale for the whole tensor rounds to zero, if that ruins it. Its first chunk may say no."""
    try:
        return _flushed_share(tensor, magnitude)
    except DamagedError:  # values that were pieced together from a damaged file cannot be read again
        return None


def _flushed_share(tensor: Tensor, magnitude: float) -> float | None:
    flushed = total = 0
    for array in tensor.arrays():
        sizes = np.abs(array.astype("f4", copy=False))
        is_first, nonzero = not total, int(np.count_nonzero(sizes))
        total += nonzero
        flushed += nonzero - int(np.count_nonzero(sizes >= magnitude / _INT8_STEPS / 2))
        if is_first and total and (flushed < total / 2 or typical_magnitude(sizes[:_SAMPLED]) < NEGLIGIBLE):
            return None
    return flushed / total if total and flushed >= RUINED_SHARE * total else None
