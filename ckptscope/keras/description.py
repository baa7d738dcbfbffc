"""A Keras model as layers, calls and links, whichever generation wrote it.

Arguments come from an untrusted file, so any of them can have any type.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ckptscope.formats.dtypes import Shape
from ckptscope.model.keras import Config
from ckptscope.releases.kerases import default_arguments

if TYPE_CHECKING:
    from ckptscope.keras.weight import Weight

Generation = Literal[1, 2, 3]
INPUT_LAYER = "InputLayer"
RAGGED_OPERATORS = frozenset({"InstanceMethod", "InstanceProperty", "ClassMethod"})
OPERATOR_LAYERS = RAGGED_OPERATORS | {"TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer"}
LAYER_ARGUMENTS = ("layer", "backward_layer", "cell", "cells", "activation", "recurrent_activation")


class TensorSpec(NamedTuple):
    shape: Shape | None = None  # None where not even the rank is known
    dtype: str | None = None


class Constant(NamedTuple):
    """A tensor or an array that a config spells out."""

    value: Any
    dtype: str | None


@dataclass(eq=False, repr=False)
class Component:
    """A serialized object, such as an initializer or a loss. A function has the kind `function` and a `name`.

    `arguments` holds what was stored, with tuples, slices, constants and further components decoded.
    """

    kind: str
    arguments: dict[str, Any] = field(default_factory=dict)
    module: str | None = None
    registered_name: str | None = None
    stored: Config | None = None  # to pass the user's own classes on unread

    def __repr__(self) -> str:
        return f"{self.kind}({self.arguments})"


@dataclass(eq=False, repr=False)
class Layer(Component):
    """One layer object. Several calls, and several models, may share it. What it wraps is among its `arguments`."""

    name: str = ""
    generation: Generation = 2
    built_shape: Any = None  # the input shape or shapes that it was built with, where stored
    is_implied: bool = False  # the config leaves it out: a Sequential's input, the backward half of a Bidirectional
    is_custom: bool = False  # a class of the user's own, whatever its name
    weights: dict[str, Weight] = field(default_factory=dict)  # its own, once they are attached
    node: int | None = None  # its place in a SavedModel's object graph, likewise

    def __repr__(self) -> str:
        return f"{self.kind}({self.name!r})"

    def get(self, key: str, otherwise: Any = None) -> Any:
        """An argument, or the default that it had in the layer's generation."""
        if key in self.arguments:
            return self.arguments[key]
        return default_arguments(self.generation, self.kind).get(key, otherwise)

    @property
    def is_operation(self) -> bool:
        """Keras 3 lists operations among a model's layers, though they are none."""
        return (self.module or "").startswith(("keras.src.ops", "keras.ops"))

    @property
    def is_operator(self) -> bool:
        """A Lambda, or what Keras makes of a function that is applied to its tensors."""
        return self.is_operation or (not self.is_custom and (self.kind == "Lambda" or self.kind in OPERATOR_LAYERS))

    @property
    def starts_mask(self) -> bool:
        return self.kind == "Masking" or bool(self.arguments.get("mask_zero"))

    @property
    def is_trainable(self) -> bool:
        return self.arguments.get("trainable") is not False

    @property
    def dtype_policy(self) -> str | None:
        stored = self.arguments.get("input_dtype") or self.arguments.get("dtype")
        name = stored.arguments.get("name") if isinstance(stored, Component) else stored
        return name if isinstance(name, str) else None

    @property
    def is_quantised(self) -> bool:
        stored = self.arguments.get("dtype")
        return "mode" in stored.arguments if isinstance(stored, Component) else "_from_" in str(stored)

    @property
    def dtype(self) -> str:
        """The dtype that it computes in."""
        return (self.dtype_policy or "float32").removeprefix("mixed_")

    @property
    def input_shape(self) -> Shape | None:
        """The shape that an input layer, or the first layer of a Sequential, declares."""
        return as_shape(self.arguments.get("batch_shape") or self.arguments.get("batch_input_shape"))

    @property
    def children(self) -> list[Layer]:
        """The layers directly inside it, in the order of their weights."""
        held = leaves([self.arguments.get(key) for key in LAYER_ARGUMENTS])
        return [value for value in held if isinstance(value, Layer)]

    def walk(self) -> Iterator[Layer]:
        """This layer and all inside it, each once, in order."""
        seen, pending = set(), [self]
        while pending:
            if (layer := pending.pop()) not in seen:
                seen.add(layer)
                yield layer
                pending += reversed(layer.children)


@dataclass(eq=False, repr=False)
class Call:
    """One use of a layer. `args` and `kwargs` hold links and plain values, nested in lists, tuples and dicts."""

    layer: Layer
    args: list[Any] = field(default_factory=list)
    kwargs: dict[str, Any] = field(default_factory=dict)
    outputs: list[TensorSpec] = field(default_factory=list)  # as far as they are stored or inferred

    def __repr__(self) -> str:
        return f"Call({self.layer!r})"

    @property
    def inputs(self) -> list[Link]:
        return links([self.args, self.kwargs])


@dataclass(frozen=True)
class Link:
    """One output of one call. Nested outputs are counted flat, those of a dict by sorted key."""

    call: Call
    output: int = 0

    @property
    def spec(self) -> TensorSpec:
        return self.call.outputs[self.output] if 0 <= self.output < len(self.call.outputs) else TensorSpec()

    @property
    def shape(self) -> Shape | None:
        return self.spec.shape


@dataclass(eq=False, repr=False)
class Model(Layer):
    """A Sequential or functional model. Each input is a call of an input layer, which a Sequential always gets."""

    layers: list[Layer] = field(default_factory=list)  # in the order of the config
    calls: list[Call] = field(default_factory=list)  # each after those that feed it
    inputs: Any = None  # a link, or links in lists and dicts
    outputs: Any = None
    is_sequential: bool = False
    faults: list[str] = field(default_factory=list)  # where the config contradicts itself

    @property
    def children(self) -> list[Layer]:
        return self.layers


@dataclass(frozen=True)
class Training:
    """What `compile` was given. Losses and metrics are names or components, nested like the model's outputs."""

    optimizer: Component | None = None
    loss: Any = None
    loss_weights: Any = None
    metrics: Any = None
    weighted_metrics: Any = None


def as_shape(sizes: Any) -> Shape | None:
    if not isinstance(sizes, list | tuple) or not all(size is None or type(size) is int for size in sizes):
        return None
    return tuple(None if size is None or size < 0 else size for size in sizes)


def leaves(nest: Any) -> Iterator[Any]:
    """What lists, tuples, dicts and slices hold, in the order in which Keras flattens them."""
    if isinstance(nest, Mapping):
        nest = [nest[key] for key in sorted(nest)]
    elif isinstance(nest, slice):
        nest = [nest.start, nest.stop, nest.step]
    if type(nest) in (list, tuple):
        for item in nest:
            yield from leaves(item)
    else:
        yield nest


def map_leaves(change: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, Mapping):
        return {key: map_leaves(change, item) for key, item in nest.items()}
    if isinstance(nest, slice):
        return slice(*map_leaves(change, [nest.start, nest.stop, nest.step]))
    if type(nest) in (list, tuple):
        return type(nest)(map_leaves(change, item) for item in nest)
    return change(nest)


def links(nest: Any) -> list[Link]:
    return [leaf for leaf in leaves(nest) if isinstance(leaf, Link)]


def map_links(change: Callable[[Link], Any], nest: Any) -> Any:
    return map_leaves(lambda leaf: change(leaf) if isinstance(leaf, Link) else leaf, nest)


def components(nest: Any) -> Iterator[Component]:
    """Every component in `nest` and in their arguments. It does not enter layers."""
    for leaf in leaves(nest):
        if isinstance(leaf, Component) and not isinstance(leaf, Layer):
            yield leaf
            yield from components(leaf.arguments)
