"""Weights that the port holds in parts, in a part of a fused tensor, or regrouped."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ckptscope.formats.dtypes import is_float, numpy_dtype
from ckptscope.model.tensor import Tensor
from ckptscope.weights.porting.measuring import Expected
from ckptscope.weights.porting.outcome import Outcome, Placement, as_stored
from ckptscope.weights.porting.parts import CUTS, WHOLE, Cut
from ckptscope.weights.porting.search import Match
from ckptscope.weights.porting.source import SourceWeight
from ckptscope.weights.porting.values import load, sizes_of

_SMALLEST_PART = 3
_INPUT_BIAS = re.compile(r"bias_ih(?=_l\d|$)")


class _Sum:
    """Gives the sum of PyTorch's two biases, or of the two halves of ONNX's."""

    def __init__(self, *addends: Tensor) -> None:
        self.path, self._addends = addends[0].source.path, addends

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        values = np.concatenate([load(addend) for addend in self._addends])
        yield values.reshape(-1, 2, sizes_of(tensor)[-1]).sum(1).astype(numpy_dtype(tensor.dtype)).tobytes()


def with_biases_summed(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Keras's LSTM and SimpleRNN have one bias where PyTorch and ONNX add two. Only that sum has a meaning."""
    by_name: dict[str, Tensor | None] = {tensor.name: tensor for tensor in tensors}
    for tensor in (tensor for tensor in tensors if is_float(tensor.dtype)):
        sizes, use = sizes_of(tensor), tensor.uses[0][:2] if tensor.uses else None
        if use in (("LSTM", 3), ("RNN", 3)) and len(sizes) == 2 and not sizes[1] % 2:
            by_name[tensor.name] = replace(tensor, shape=(sizes[0], sizes[1] // 2), source=_Sum(tensor))
        elif _INPUT_BIAS.search(tensor.name) and len(sizes) == 1:
            other, kernel = (by_name.get(_INPUT_BIAS.sub(name, tensor.name)) for name in ("bias_hh", "weight_hh"))
            is_gru = kernel and kernel.shape[1:] and sizes[0] == 3 * sizes_of(kernel)[1]
            if other and other.shape == sizes and is_float(other.dtype) and not is_gru:
                by_name[tensor.name] = replace(tensor, source=_Sum(tensor, other))
                by_name[other.name] = None
    return [tensor for tensor in by_name.values() if tensor]


def cuts_of(weight: SourceWeight) -> list[Cut]:
    """The fewest parts first."""
    most = 6 if weight.is_vector else 4
    usable = (cut for cut in CUTS if cut.parts <= most and cut.shape(weight.shape))
    return [WHOLE, *(cut for cut in usable if weight.size // cut.parts >= (1 if weight.gates else _SMALLEST_PART))]


def pieces(stored: Expected, cut: Cut) -> list[Expected]:
    return [replace(stored, values=cut.take(stored.values, number)) for number in range(cut.parts)]


def _find_all(outcome: Outcome, wanted: list[Expected]) -> list[Match] | None:
    matches: list[Match] = []
    for expected in wanted:
        if not (match := outcome.index.find(expected, [found.part for found in matches])):
            return None
        matches.append(match)
    return matches


def place_parts(outcome: Outcome, weights: Sequence[SourceWeight]) -> None:
    outcome.index.add_parts({weight.size // cut.parts for weight in weights for cut in cuts_of(weight)})
    for weight in weights:
        stored = as_stored(weight)
        if matches := next(filter(None, (_find_all(outcome, pieces(stored, cut)) for cut in cuts_of(weight))), None):
            outcome.place(weight, Placement(matches))


def place_flattened(outcome: Outcome) -> None:
    """A dense kernel after a Flatten has its rows by channel first, where the port's convolutions have."""
    widths = {
        weight.outputs
        for weight, placement in outcome.placements.items()
        if len(weight.shape) == 3 and weight.is_channels_last and weight.shape[0] > 1
        if any(all(order[-1] == 0 for order in match.orders) for match in placement.matches)
    }
    # A transposed convolution has its outputs before its inputs, and its name need not say so.
    kernels = (weight for weight in outcome.placements if widths and len(weight.tensor.shape) > 2)
    widths |= {size for weight in kernels for size in (weight.inputs, weight.outputs)}
    found = set()
    for weight in (weight for weight in outcome.open() if len(weight.tensor.shape) == 2 and not weight.is_vector):
        for width in (width for width in sorted(widths) if 1 < width < weight.inputs and not weight.inputs % width):
            rows = weight.read().reshape(-1, width, weight.outputs).swapaxes(0, 1).reshape(weight.shape)
            if match := outcome.index.find(Expected(rows)):
                outcome.place(weight, Placement([match], ("rows in the order of a channels-first Flatten",)))
                found.add((weight.inputs, width))
                break
    # A normalization between the two goes along.
    for size, width in sorted(found):
        for weight in (weight for weight in outcome.open() if weight.is_vector and weight.size == size):
            if match := outcome.index.find(Expected(weight.read().reshape(-1, width).T.ravel())):
                outcome.place(weight, Placement([match], ("in the order of a channels-first Flatten",)))
