"""How far each layer moved between two saves, and whether its numbers are finite. Values stream."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ckptscope.errors import AccessError, CkptscopeError
from ckptscope.formats.dtypes import is_float
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor
from ckptscope.weights.extremes import extremes_of
from ckptscope.weights.relevance import is_divergence
from ckptscope.weights.streams import aligned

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


def _squares(old: Tensor, new: Tensor) -> NDArray[np.float64]:
    """The squared norms of the change, the old values and the new ones."""
    sums = np.zeros(3)
    for x, y in aligned(old.arrays(), new.arrays(), _BLOCK):
        before, after = x.astype(np.float64), y.astype(np.float64)
        sums += [np.einsum("i,i", values, values) for values in (after - before, before, after)]
    return sums


def _relative(squares: NDArray[np.float64]) -> float:
    """The change over the old norm. A layer that was all zeros has moved by all that it is now."""
    change, old, new = squares
    return math.sqrt(change / (old or new)) if change else 0.0


def _has_diverged(tensor: Tensor) -> bool:
    found = extremes_of(tensor)
    return is_divergence(tensor, found.nans, found.infinities)


def read_values(artifact: Artifact, previous: Artifact | None, unreadable_before: list[str]) -> Values:
    values, earlier = Values(), previous.tensors if previous else {}
    skipped = set(unreadable_before)
    layers: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(3))
    for name, tensor in artifact.tensors.items():
        if not is_float(tensor.dtype):
            continue
        old = earlier.get(name) if tensor.role == "weight" and name not in skipped and tensor.shape else None
        try:
            with np.errstate(all="ignore"):
                squares = _squares(old, tensor) if old and old.shape == tensor.shape and is_float(old.dtype) else None
                if (squares is None or not math.isfinite(squares[2])) and _has_diverged(tensor):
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
