"""Values in another dtype, and what that costs them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ckptscope.findings import codes
from ckptscope.formats.dtypes import is_float, numpy_dtype
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.model.tensor import Tensor
from ckptscope.weights.streams import BLOCK_ELEMENTS, Array, passing_arrays
from ckptscope.writers.contents import computed


class Loss(NamedTuple):
    label: str
    overflowed: int  # finite values that became infinite, or integers that wrapped around
    flushed: int  # values that became zero
    largest_error: float


class Caster:
    """The losses of a tensor are known once it has been written."""

    def __init__(self) -> None:
        self.losses: dict[str, Loss] = {}

    def cast(self, tensor: Tensor, dtype: str) -> Tensor:
        return computed(tensor, lambda: map(np.ndarray.tobytes, self.arrays(tensor, dtype)), dtype=dtype)

    def arrays(self, tensor: Tensor, dtype: str) -> Iterable[Array]:
        return tensor.arrays() if numpy_dtype(tensor.dtype) == numpy_dtype(dtype) else self._converted(tensor, dtype)

    def _converted(self, tensor: Tensor, dtype: str) -> Iterator[Array]:
        overflowed, flushed, largest = 0, 0, 0.0
        for array in passing_arrays(tensor):
            for start in range(0, len(array), BLOCK_ELEMENTS):
                old = array[start : start + BLOCK_ELEMENTS]
                with np.errstate(all="ignore"):
                    # Casts between two narrow types are not all defined, and float32 holds either exactly.
                    old = old.astype(np.float32) if is_float(dtype) and old.itemsize < 4 else old
                    back = (new := old.astype(numpy_dtype(dtype))).astype(old.dtype)
                    if is_float(dtype):
                        overflowed += int(np.count_nonzero(np.isinf(back)) - np.count_nonzero(np.isinf(old)))
                        flushed += int(np.count_nonzero(back == 0) - np.count_nonzero(old == 0))
                        largest = max(largest, float(np.fmax.reduce(np.abs(back - old), initial=0)))
                    else:
                        overflowed += int(np.count_nonzero(back != old))
                yield new
        self.losses[tensor.name] = Loss(tensor.label, overflowed, flushed, largest)

    @property
    def overflowed(self) -> dict[str, Loss]:
        return {name: loss for name, loss in self.losses.items() if loss.overflowed}

    def overflow(self, dtype: str, fix: str | None) -> Finding:
        hit = self.overflowed
        values, labels = sum(loss.overflowed for loss in hit.values()), [loss.label for loss in hit.values()]
        return codes.CAST_OVERFLOW(hit, fix, cast=dtype, values=values, labels=labels)

    def underflow(self, dtype: str, fix: str | None = None) -> list[Finding]:
        hit = {name: loss.flushed for name, loss in self.losses.items() if loss.flushed}
        values, tensors = wording.counted(sum(hit.values()), "value"), wording.counted(len(hit), "tensor")
        return [codes.CAST_UNDERFLOW(hit, fix, values=values, tensors=tensors, cast=dtype)] if hit else []
