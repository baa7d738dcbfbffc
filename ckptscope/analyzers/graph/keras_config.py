"""How the layers of a Keras config are connected, in the spellings of Keras 1, 2 and 3."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ckptscope.analyzers.graph import shapes
from ckptscope.analyzers.graph.shapes import MaybeShape
from ckptscope.model.keras import Config, settings


class Link(NamedTuple):
    """One output of one call of a layer."""

    layer: str
    call: int
    output: int
    shape: MaybeShape = None  # Keras 3 stores it


def stored_shape(sizes: Any) -> MaybeShape:
    if not isinstance(sizes, list) or not all(size is None or type(size) is int for size in sizes):
        return None
    return shapes.possible(shapes.from_sizes(sizes))


def links(stored: Any) -> Iterator[Link]:
    """The references to tensors anywhere in a call's arguments, or in a model's list of inputs or outputs."""
    pending = [stored]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            if "keras_history" in (tensor := settings(item)):
                for link in links(tensor["keras_history"]):
                    yield link._replace(shape=stored_shape(tensor.get("shape")))
            else:
                pending += reversed(item.values())
        elif isinstance(item, list):
            if [type(part) for part in item[:3]] == [str, int, int]:
                if item[1] >= 0:  # else a constant
                    yield Link(*item[:3])
                item = item[3:]
            pending += reversed(item)


def calls(layer: Config) -> list[list[Link]]:
    nodes = layer.get("inbound_nodes")
    return [list(links(node)) for node in nodes] if isinstance(nodes, list) else []


def layer_name(layer: Config) -> str:
    return str(settings(layer).get("name") or layer.get("name") or layer.get("class_name"))


def input_shape(layer: Config) -> MaybeShape:
    """The shape that an input layer, or the first layer of a Sequential, declares."""
    config = settings(layer)
    return stored_shape(config.get("batch_shape") or config.get("batch_input_shape"))


def built_shape(layer: Config) -> MaybeShape:
    """The input shape that the layer was built with, where that is stored."""
    build = layer.get("build_config")
    return stored_shape(build.get("input_shape")) if isinstance(build, dict) else None


def dtype_of(layer: Config) -> str:
    """The dtype that it computes in."""
    stored = settings(layer).get("input_dtype") or settings(layer).get("dtype")
    name = settings(stored).get("name") if isinstance(stored, dict) else stored
    return name.removeprefix("mixed_") if isinstance(name, str) else "float32"


def positional_groups(layers: list[Config]) -> Iterator[str]:
    """The HDF5 group of each layer in a `.keras` file: its class in snake case, numbered from the second on."""
    seen: Counter[str] = Counter()
    for layer in layers:
        words = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", re.sub(r"\W+", "", str(layer.get("class_name")).split(">")[-1]))
        name = re.sub(r"([a-z])([A-Z])", r"\1_\2", words).lower()
        yield f"{name}_{seen[name]}" if seen[name] else name
        seen[name] += 1
