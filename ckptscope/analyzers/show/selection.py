"""A NumPy-style index such as `0:2, 5`, applied to values that stream by."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ckptscope.errors import UsageError
from ckptscope.model import wording
from ckptscope.model.tensor import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Selection:
    def __init__(self, tensor: Tensor, index: str | None) -> None:
        self._full = [size or 0 for size in tensor.shape]
        terms = [term.strip() for term in (index or "").strip().strip("[]").split(",") if term.strip()]
        if "..." in terms:
            at = terms.index("...")
            terms[at : at + 1] = [":"] * (len(self._full) - len(terms) + 1)
        problem = f"{index} does not index {tensor.label}, whose shape is {wording.shape_text(tensor.shape)}"
        if len(terms) > len(self._full):
            raise UsageError(tensor.source.path, f"{problem}: it has too many axes")
        terms += [":"] * (len(self._full) - len(terms))
        try:
            self._axes = [_parse_term(term, size) for term, size in zip(terms, self._full, strict=True)]
        except (ValueError, IndexError, TypeError) as error:
            raise UsageError(tensor.source.path, f"{problem}; write it like 0:2,5, with positive steps") from error
        self.shape = tuple(len(axis) for axis, term in zip(self._axes, terms, strict=True) if ":" in term)
        self.elements = math.prod(self.shape)

    def pick(self, arrays: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        """The selected elements of a tensor's flat chunks, in order."""
        import numpy as np

        position = 0
        for array in arrays:
            keep, stride = np.ones(array.size, bool), 1
            for axis, size in zip(reversed(self._axes), reversed(self._full), strict=True):
                if len(axis) != size:
                    offset = np.arange(position, position + array.size) // stride % size - axis.start
                    keep &= (offset >= 0) & (offset < axis.stop - axis.start) & (offset % axis.step == 0)
                stride *= size
            position += array.size
            yield array if keep.all() else array[keep]


def _parse_term(term: str, size: int) -> range:
    if ":" not in term:
        position = range(size)[int(term)]
        return range(position, position + 1)
    axis = range(size)[slice(*[int(bound) if bound.strip() else None for bound in term.split(":")])]
    if axis.step < 0:
        raise ValueError("a negative step")
    return axis if len(axis) > 1 else range(axis.start, axis.start + len(axis))
