"""How far each layer moved between two saves, and whether its numbers are finite. Values stream."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ckptscope.analyzers.step import scalar_value
from ckptscope.errors import AccessError, CkptscopeError
from ckptscope.formats.dtypes import is_float
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor

_BLOCK = 1 << 16  # elements; as float64 they stay in the processor's cache


@dataclass
class Values:
    moved: dict[str, float] = field(default_factory=dict)  # by layer
    total_moved: float | None = None
    non_finite: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def layer_of(tensor: Tensor) -> str:
    scope = tensor.label.rpartition("/")[0].removesuffix("/vars")
    # Keras 3 can key all weights as a list, whose entries are no layer's.
    return tensor.label if not scope or scope.endswith("variables") else scope


def _blocks(tensor: Tensor) -> Iterator[NDArray[Any]]:
    """Blocks of one size, however the file cuts the values, so that two tensors' blocks pair up."""
    rest = np.empty(0)
    for array in tensor.arrays():
        values = np.concatenate([rest, array]) if len(rest) else array
        whole = len(values) - len(values) % _BLOCK
        for start in range(0, whole, _BLOCK):
            yield values[start : start + _BLOCK].astype(np.float64)
        rest = values[whole:]
    if len(rest):
        yield rest.astype(np.float64)


def _squares(old: Tensor, new: Tensor) -> NDArray[np.float64]:
    """The squared norms of the change, the old values and the new ones."""
    sums = np.zeros(3)
    for before, after in zip(_blocks(old), _blocks(new), strict=True):
        sums += [np.einsum("i,i", values, values) for values in (after - before, before, after)]
    return sums


def _relative(squares: NDArray[np.float64]) -> float:
    """The change over the old norm. A layer that was all zeros has moved by all that it is now."""
    change, old, new = squares
    return math.sqrt(change / (old or new)) if change else 0.0


def _is_finite(tensor: Tensor) -> bool:
    # A list, so that the stream ends and its checksum is checked.
    return all([bool(np.isfinite(array).all()) for array in tensor.arrays()])  # noqa: C419


def _may_be_infinite(tensor: Tensor) -> bool:
    """A metric, or a best score so far that starts at infinity."""
    return tensor.purpose == "metric" or (not tensor.shape and math.isinf(scalar_value(tensor) or 0))


def read_values(artifact: Artifact, previous: Artifact | None, unreadable_before: list[str]) -> Values:
    values, earlier = Values(), previous.tensors if previous else {}
    skipped = set(unreadable_before)
    layers: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(3))
    for name, tensor in artifact.tensors.items():
        if not is_float(tensor.dtype) or _may_be_infinite(tensor):
            continue
        old = earlier.get(name) if tensor.role == "weight" and name not in skipped else None
        try:
            with np.errstate(all="ignore"):
                squares = _squares(old, tensor) if old and old.shape == tensor.shape and is_float(old.dtype) else None
                if (squares is None or not math.isfinite(squares[2])) and not _is_finite(tensor):
                    values.non_finite.append(name)
                if squares is not None:
                    layers[layer_of(tensor)] += squares
        except AccessError:
            raise
        except CkptscopeError:
            values.unreadable.append(name)
    with np.errstate(all="ignore"):
        values.moved = {layer: _relative(squares) for layer, squares in layers.items()}
        values.total_moved = _relative(np.sum(list(layers.values()), axis=0)) if layers else None
    return values
