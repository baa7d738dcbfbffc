"""What a rule of translation works with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

from ckptscope.keras.builder import Builder, NoExactFormError
from ckptscope.keras.classes import is_standalone
from ckptscope.keras.description import Generation, Layer, Link, TensorSpec
from ckptscope.keras.weight import Weight
from ckptscope.model.artifact import Artifact
from ckptscope.releases import Release

Step = Layer | Callable[[Link], Link]
Recipe = Callable[[list[Any], dict[str, Any]], list[Link]]  # a call's arguments to its outputs
# What stands for a layer. In a list of steps, the one with the layer's name gets the call's further arguments.
Plan = list[Step] | Recipe
Topic = Literal["changed", "left out", "assumed", "untied", "pinned"]


class ContradictionError(Exception):
    """Keras could not load the source either. The text follows the layer's name and a colon."""


@dataclass(frozen=True)
class Source:
    generation: Generation
    version: str | None
    backend: str | None
    artifact: Artifact
    model: Layer

    def __str__(self) -> str:
        return f"Keras {self.version or self.generation}" + (" on Theano" if self.backend == "theano" else "")

    @property
    def is_standalone(self) -> bool:
        return self.generation == 1 or is_standalone(self.version)

    def is_before(self, major: int, minor: int) -> bool:
        """By Keras's own number."""
        numbers = (self.version or "").split(".")[:2]
        return (
            all(map(str.isdigit, numbers)) and len(numbers) == 2 and Release(*map(int, numbers)) < Release(major, minor)
        )


@dataclass
class Log:
    """What the user has to know about a translation. Each text lists the layers that it concerns."""

    notes: dict[tuple[Topic, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    refusals: dict[str, str] = field(default_factory=dict)  # the reason, by layer
    contradictions: dict[str, str] = field(default_factory=dict)
    custom_objects: dict[str, None] = field(default_factory=dict)

    def note(self, topic: Topic, text: str, layer: str = "") -> None:
        held = self.notes[topic, text]
        if layer and layer not in held[-1:]:
            held.append(layer)


class Context(Protocol):
    @property
    def builder(self) -> Builder: ...
    @property
    def source(self) -> Source: ...
    @property
    def log(self) -> Log: ...

    def note(self, topic: Topic, text: str) -> None:
        """About the layer that is being translated."""

    def new(self, kind: str, weights: dict[str, Weight] | None = None, **arguments: Any) -> Layer:
        """A further layer, spelled as in Keras 2.15. The later rules see it."""

    def run(self, layer: Layer, *args: Any, **kwargs: Any) -> list[Link]:
        """Calls a layer that a rule made, and gives its outputs."""

    def op(self, name: str, *args: Any, **kwargs: Any) -> Link:
        """Calls a function of `keras.ops`."""

    def shows_masked_steps(self) -> bool:
        """Whether the layer gets a mask, and what it gives at masked steps can reach the model's outputs."""

    def wrapped(self, layer: Layer, given: TensorSpec) -> Layer:
        """A layer inside another, translated. It becomes a model if it takes several layers."""


Rule = Callable[[Context, Layer, Link], Plan | None]  # also gets the layer's first input


def changed(
    layer: Layer, kind: str | None = None, weights: dict[str, Weight] | None = None, /, **arguments: Any
) -> Layer:
    """The layer with some things replaced. An argument set to `...` is removed."""
    kept = {key: value for key, value in (layer.arguments | arguments).items() if value is not ...}
    return replace(
        layer, kind=kind or layer.kind, arguments=kept, weights=layer.weights if weights is None else weights
    )


def known_sizes(link: Link) -> tuple[int, ...]:
    """All but the batch size."""
    sizes = tuple(size for size in (link.shape or ())[1:] if size is not None)
    if not link.shape or len(sizes) != len(link.shape) - 1:
        raise NoExactFormError("its replacement needs the size of its input, which is not known")
    return sizes


def rank_of(link: Link) -> int:
    if link.shape is None:
        raise NoExactFormError("its replacement needs the rank of its input, which is not known")
    return len(link.shape)
