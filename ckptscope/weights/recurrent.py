"""Recurrent layers, told by their weights: which gates they have, and whether CuDNN laid them out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from ckptscope.formats.dtypes import Shape
from ckptscope.model.object_graph import ObjectGraph, readable_key
from ckptscope.model.tensor import Tensor

PARTS = ("kernel", "recurrent_kernel", "bias")
_CONTRIB_MARKS = ("opaque_kernel", "cudnn_compatible_", "cudnn_lstm/rnn/", "cudnn_gru/rnn/")


class RecurrentLayer(NamedTuple):
    scope: str
    gates: int
    weights: tuple[Tensor, Tensor, Tensor]  # in the order of PARTS

    @property
    def kind(self) -> Literal["GRU", "LSTM"]:
        return "GRU" if self.gates == 3 else "LSTM"

    @property
    def is_cudnn(self) -> bool:
        return is_cudnn_bias(self.weights[1].shape, self.weights[2].shape)


def gates_of(recurrent_kernel: Shape) -> int | None:
    """3 for a GRU and 4 for an LSTM."""
    units, width = recurrent_kernel if len(recurrent_kernel) == 2 else (0, 0)
    return next((gates for gates in (3, 4) if units and width == gates * units), None)


def is_cudnn_bias(recurrent_kernel: Shape, bias: Shape) -> bool:
    """CuDNN keeps two biases for each gate in one vector, as no plain layer does."""
    return bool(gates_of(recurrent_kernel)) and bias == (2 * (recurrent_kernel[1] or 0),)


def is_cudnn_conversion(recurrent_kernel: Shape, bias: Shape, other_bias: Shape) -> bool:
    """Whether one bias is CuDNN's and the other that of the plain layer that computes the same."""
    plain = recurrent_kernel[1:] if gates_of(recurrent_kernel) == 4 else (2, *recurrent_kernel[1:])
    return any(is_cudnn_bias(recurrent_kernel, x) and y == plain for x, y in ((bias, other_bias), (other_bias, bias)))


def recurrent_layers(tensors: Mapping[str, Tensor], objects: ObjectGraph | None = None) -> list[RecurrentLayer]:
    """By key and by own name, since a key can be a place in a list of all variables, and an own name can repeat."""
    weights = {key: tensor for key, tensor in tensors.items() if tensor.role == "weight"}
    variables = (node.variable for node in (objects.nodes if objects else ()))
    found: dict[Tensor, RecurrentLayer] = {}
    for by_name in (
        {readable_key(key).removesuffix(":0"): tensor for key, tensor in weights.items()},
        {own.full_name: weights[own.key] for own in variables if own and own.key in weights},
        {tensor.label: tensor for tensor in weights.values()},
    ):
        for name, recurrent in by_name.items():
            scope, is_recurrent, ending = name.rpartition("recurrent_kernel")
            if is_recurrent and "/" not in ending and (gates := gates_of(recurrent.shape)):
                kernel, bias = by_name.get(f"{scope}kernel{ending}"), by_name.get(f"{scope}bias{ending}")
                if kernel and bias and kernel.shape[1:] == recurrent.shape[1:]:
                    found.setdefault(recurrent, RecurrentLayer(scope.rstrip("/"), gates, (kernel, recurrent, bias)))
    return list(found.values())


def cudnn_layers(tensors: Mapping[str, Tensor], objects: ObjectGraph | None = None) -> list[RecurrentLayer]:
    """Keras's CuDNNGRU and CuDNNLSTM."""
    return [layer for layer in recurrent_layers(tensors, objects) if layer.is_cudnn]


def contrib_cudnn_weights(tensors: Iterable[Tensor]) -> list[Tensor]:
    """Those of the layers in `tf.contrib.cudnn_rnn`."""
    return [t for t in tensors if t.role == "weight" and any(mark in t.name for mark in _CONTRIB_MARKS)]
