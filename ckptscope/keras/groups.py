"""Where a `.keras` or `.weights.h5` file keeps each layer's variables: in groups named after attributes and classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ckptscope.keras.classes import RECURRENT_LAYERS, snake_case
from ckptscope.keras.description import Generation, Layer, Model, leaves


def class_group(layer: Layer) -> str:
    return "functional" if isinstance(layer, Model) and layer.kind == "Model" else snake_case(layer.kind)


def numbered_groups(layers: Sequence[Layer]) -> Iterator[str]:
    """The class in snake case, numbered from the second on."""
    seen: Counter[str] = Counter()
    for name in map(class_group, layers):
        yield f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1


def listed_children(layer: Layer) -> tuple[str, list[Layer]]:
    """The attribute that is a list of layers, and those layers."""
    if isinstance(layer, Model):
        return "layers", [inner for inner in layer.layers if not inner.is_operation]
    return "cells", [cell for cell in leaves(layer.arguments.get("cells")) if isinstance(cell, Layer)]


def named_children(layer: Layer) -> dict[str, Layer]:
    """The layers that are attributes of this one."""
    first = "forward_layer" if layer.kind == "Bidirectional" else "layer"
    attributes = {"layer": first, "backward_layer": "backward_layer", "cell": "cell", "activation": "activation"}
    return {name: held for key, name in attributes.items() if isinstance(held := layer.arguments.get(key), Layer)}


def holder_of(layer: Layer, variable: str, generation: Generation) -> str:
    """The sublayer that a variable belongs to, though the config does not show it. Empty for the layer itself."""
    part = variable.rpartition("/")[0]
    if layer.is_custom:
        return part
    if layer.kind == "MultiHeadAttention":
        return f"{part}_dense" if generation == 3 else f"_{part}_dense"
    return "cell" if layer.kind in RECURRENT_LAYERS and not layer.kind.startswith("CuDNN") else ""


def groups_of(layer: Layer, group: str = "") -> Iterator[tuple[str, Layer]]:
    """Each layer's group as Keras 2.15 and 3 write it, with a slash at its end."""
    yield group, layer
    attribute, listed = listed_children(layer)
    for name, child in zip(numbered_groups(listed), listed, strict=True):
        yield from groups_of(child, f"{group}{attribute}/{name}/")
    for name, child in named_children(layer).items():
        yield from groups_of(child, f"{group}{name}/")
