"""What the weights of the source are: kernels or vectors, of which layer, with which axes."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ckptscope.model.object_graph import readable_key
from ckptscope.model.tensor import Tensor
from ckptscope.weights.porting.values import load, sizes_of
from ckptscope.weights.recurrent import gates_of
from ckptscope.weights.streams import Array

# By what each variable is to its layer, its names in TensorFlow, Keras 1, PyTorch and TF2's frozen graphs.
_VARIABLES = {
    "mean": r"(moving|running|adapt)_mean|mean|FusedBatchNorm(V3)?/ReadVariableOp|batchnorm/ReadVariableOp_1",
    "variance": r"(moving|adapt)_variance|running_(var|std)|variance|FusedBatchNorm(V3)?/ReadVariableOp_1"
    r"|batchnorm/ReadVariableOp",
    "gamma": r"gamma|scale|batchnorm/mul/ReadVariableOp",
    "beta": r"beta|offset|batchnorm/ReadVariableOp_2",
    "bias": r"bias(es)?|b|BiasAdd/ReadVariableOp",
    "recurrent_kernel": r"recurrent_kernel",
    "kernel": r"(depthwise_|pointwise_)?(kernel|weights?)|W|(Conv2D|MatMul|depthwise)/ReadVariableOp",
}
_VARIABLE = re.compile(
    r"(?P<scope>|.*?[/._])(?:{})(?:_\d+)?(?:/resource|:0)?".format(
        "|".join(f"(?P<{variable}>{names})(?!_\\d/resource)" for variable, names in _VARIABLES.items())
    )
)
_FROZEN_AFFINE = re.compile(r"(.*/)ReadVariableOp(_1)?/resource")
_ATTENTION = re.compile(r"query|key|value|(?P<output>attention_output|output_dense|attention/output)")
_TRANSPOSED = re.compile(r"conv\d?d?_?transpose|deconv", re.IGNORECASE)
_EMBEDDING = re.compile(r"embed|(^|[/.])w[tp]e", re.IGNORECASE)


def split_name(name: str) -> tuple[str, str]:
    """The layer's scope, and which of its variables this is, if the name tells."""
    if match := _VARIABLE.fullmatch(name := readable_key(name)):
        return match["scope"], next(variable for variable in _VARIABLES if match[variable])
    if match := _FROZEN_AFFINE.fullmatch(name):
        return match[1], "beta" if match[2] else "gamma"
    return name[: max(name.rfind("/"), name.rfind(".")) + 1], ""


@dataclass(eq=False, repr=False)
class SourceWeight:
    tensor: Tensor
    scope: str
    variable: str
    is_channels_last: bool  # as TensorFlow lays a kernel out
    layer: list[SourceWeight] = field(default_factory=list)  # all of its scope

    def __repr__(self) -> str:
        return self.tensor.label

    @property
    def size(self) -> int:
        return self.tensor.elements

    @cached_property
    def is_vector(self) -> bool:
        return self.variable == "bias" or sum(size != 1 for size in self.tensor.shape) < 2

    @cached_property
    def is_depthwise(self) -> bool:
        return len(self.tensor.shape) > 2 and "depthwise" in self.tensor.label.lower()

    @cached_property
    def is_attention(self) -> bool:
        return len(self.tensor.shape) == 3 and self.is_channels_last and bool(_ATTENTION.search(self.tensor.label))

    @property
    def is_embedding(self) -> bool:
        return self.tensor.purpose == "embedding" or bool(_EMBEDDING.search(self.tensor.label[len(self.scope) :]))

    @cached_property
    def axes(self) -> tuple[tuple[int, ...], ...]:
        """In the groups that stay together in every layout: a window's axes, or attention's heads and their size."""
        sizes = sizes_of(self.tensor)
        every = tuple(range(len(sizes)))
        if self.is_vector:
            return (every,)
        if self.is_attention:
            is_output = any(found["output"] for found in _ATTENTION.finditer(self.tensor.label))
            return ((0, 1), (2,)) if is_output else ((0,), (1, 2))
        if self.is_depthwise and self.is_channels_last:
            return every[:-2], every[-2:]
        if len(sizes) < 4:
            return tuple((axis,) for axis in every)
        width = len(sizes) - 2
        first = 0 if self.is_channels_last else min((2, 1, 0), key=lambda n: math.prod(sizes[n : n + width]))
        return (*((n,) for n in every[:first]), every[first : first + width], *((n,) for n in every[first + width :]))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        sizes = sizes_of(self.tensor)
        return tuple(math.prod(sizes[axis] for axis in group) for group in self.axes)

    @cached_property
    def channel_axes(self) -> tuple[int, int]:
        """Of a kernel's inputs and of its outputs, in `shape`."""
        last = len(self.shape) - 1
        if self.is_depthwise and self.is_channels_last:
            return last, last
        inputs, outputs = (last - 1, last) if self.is_channels_last else (1, 0)
        return (outputs, inputs) if _TRANSPOSED.search(self.scope) else (inputs, outputs)

    @property
    def inputs(self) -> int:
        return self.shape[self.channel_axes[0]]

    @property
    def outputs(self) -> int:
        return self.shape[self.channel_axes[1]]

    @cached_property
    def gates(self) -> int | None:
        """3 in a Keras GRU, and 4 in an LSTM."""
        return next((gates_of(w.tensor.shape) for w in self.layer if w.variable == "recurrent_kernel"), None)

    @cached_property
    def bias(self) -> SourceWeight | None:
        """Of a kernel."""
        if self.is_depthwise and any("pointwise" in other.tensor.label for other in self.layer):
            return None
        return next((w for w in self.layer if w.variable == "bias" and w.size == self.outputs), None)

    @cached_property
    def _vector(self) -> Array:
        return load(self.tensor)

    def read(self) -> Array:
        """In `shape`. Only vectors are kept."""
        return self._vector if self.is_vector else load(self.tensor).reshape(self.shape)


def source_weights(tensors: Iterable[Tensor], is_channels_last: bool) -> list[SourceWeight]:
    weights = [SourceWeight(tensor, *split_name(tensor.label), is_channels_last) for tensor in tensors]
    layers: dict[str, list[SourceWeight]] = defaultdict(list)
    for weight in weights:
        weight.layer = layers[weight.scope] if weight.scope else []
        weight.layer.append(weight)
    return weights
