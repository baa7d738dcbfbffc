"""Builds the calls of a model in the target's terms, and knows each result's shape as it goes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ckptscope.keras.description import Call, Generation, Layer, Link, TensorSpec
from ckptscope.releases.kerases import KERAS_3, Keras


class NoExactFormError(Exception):
    """The target cannot compute the same. The text says why, and follows the layer's name and a colon."""


class Builder:
    def __init__(self, target: Keras, taken_names: set[str], infer: Callable[[Call], list[TensorSpec]]) -> None:
        self.target, self._taken, self._infer = target, taken_names, infer
        self.generation: Generation = 3 if target.release >= KERAS_3 else 2
        self.calls: list[Call] = []
        self.stem = ""  # the name of the layer that is being translated, after which new ones are named

    def layer(self, kind: str, arguments: dict[str, Any] | None = None, module: str | None = None) -> Layer:
        """A new layer or operation with a name of its own."""
        name, number = f"{self.stem}_{kind.lower()}", 0
        while (free := f"{name}_{number}" if number else name) in self._taken:
            number += 1
        self._taken.add(free)
        return Layer(kind, dict(arguments or {}), module, name=free, generation=self.generation)

    def call(self, layer: Layer, *args: Any, **kwargs: Any) -> Link:
        """The first output of a new call. `Link(link.call, n)` is another."""
        call = Call(layer, list(args), kwargs)
        call.outputs = self._infer(call)
        self.calls.append(call)
        return Link(call)

    def apply(self, kind: str, inputs: Any, **arguments: Any) -> Link:
        return self.call(self.layer(kind, arguments), inputs)
