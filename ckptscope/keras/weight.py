"""The value of one variable of a layer: a stored tensor, or something made from stored tensors when it is read."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ckptscope.formats.dtypes import item_size, numpy_dtype
from ckptscope.model.tensor import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Weight:
    shape: tuple[int, ...]
    dtype: str
    arrays: Callable[[], Iterator[Array]]  # flat pieces, in C order
    sources: tuple[Tensor, ...] = ()
    is_unchanged: bool = False

    @classmethod
    def stored(cls, tensor: Tensor) -> Weight:
        shape = tuple(size or 0 for size in tensor.shape)
        arrays = tensor.arrays if tensor.is_numeric else lambda: iter([tensor.read().ravel()])
        return cls(shape, tensor.dtype, arrays, (tensor,), is_unchanged=True)

    @classmethod
    def of(cls, value: Any, dtype: str = "float32") -> Weight:
        import numpy as np

        array = np.array(value, object if dtype == "string" else numpy_dtype(dtype))
        return cls(array.shape, dtype, lambda: iter([array.ravel()]))

    @classmethod
    def derived(cls, make: Callable[..., Array], shape: Sequence[int], *parts: Weight) -> Weight:
        """`make` gets each part whole, so this is for the small tensors of one layer."""
        dtype = parts[0].dtype

        def arrays() -> Iterator[Array]:
            yield make(*(part.read() for part in parts)).astype(numpy_dtype(dtype)).reshape(shape).ravel()

        return cls(tuple(shape), dtype, arrays, tuple(source for part in parts for source in part.sources))

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * item_size(self.dtype)

    def read(self) -> Array:
        import numpy as np

        pieces = list(self.arrays())
        return (np.concatenate(pieces) if pieces else np.zeros(0)).reshape(self.shape)

    def reshaped(self, *shape: int) -> Weight:
        return self if shape == self.shape else replace(self, shape=shape, is_unchanged=False)

    def transposed(self, *axes: int) -> Weight:
        return Weight.derived(lambda array: array.transpose(axes), [self.shape[axis] for axis in axes], self)

    def scaled(self, factors: Sequence[float]) -> Weight:
        """With the last axis in equal blocks, each times its factor. It streams."""

        def arrays() -> Iterator[Array]:
            import numpy as np

            row, done = np.repeat(np.array(factors, float), self.shape[-1] // len(factors)), 0
            for piece in self.arrays():
                yield (piece * np.resize(np.roll(row, -done), piece.size)).astype(piece.dtype)
                done = (done + piece.size) % max(row.size, 1)

        return Weight(self.shape, self.dtype, arrays, self.sources)


def joined(parts: Sequence[Weight]) -> Weight:
    """The parts side by side along the last axis."""
    import numpy as np

    shape = (*parts[0].shape[:-1], sum(part.shape[-1] for part in parts))
    return Weight.derived(lambda *arrays: np.concatenate(arrays, -1), shape, *parts)
