"""How a model's wiring was spelled in its config. The description evens that out, and Keras's loaders do not."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ckptscope.keras.description import Model
from ckptscope.model.keras import settings
from ckptscope.releases import Release

FIRST_WITH_NAMED_SEQUENTIALS = Release(1, 11)
WITHOUT_LISTED_SEQUENTIALS = Release(2, 1)
FIRST_WITHOUT_SAMPLE_WEIGHT_MODE = Release(2, 3)
_Reference = tuple[str, int]  # a layer's name, and the number of its call


def is_bare_list(model: Model) -> bool:
    """Keras 1 and early 2 store a Sequential as a list of layers, without a name."""
    return isinstance((model.stored or {}).get("config"), list)


def _ends(model: Model, key: str) -> list[Any]:
    ends = settings(model.stored or {}).get(key)
    return ends if isinstance(ends, list) else []


def has_bare_end(model: Model) -> bool:
    """Whether its one input or output is stored without a list around it."""
    return any(isinstance(first, str) for key in ("input_layers", "output_layers") for first in _ends(model, key)[:1])


def lists_single_output(model: Model) -> bool:
    """Keras 2 stores one output as a list of one, and returns a tensor all the same."""
    ends = _ends(model, "output_layers")
    return len(ends) == 1 and isinstance(ends[0], list)


def _references(value: Any) -> Iterator[_Reference]:
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), dict):
            pending += item.values()
        elif isinstance(item, list) and len(item) > 2 and isinstance(item[0], str) and isinstance(item[1], int):
            yield item[0], item[1]
        elif isinstance(item, list):
            pending += item


def miscounted_layers(model: Model) -> list[str]:
    """Those of which a call is named that the config does not list, as Keras 3 counts them."""
    entries = [entry for entry in _ends(model, "layers") if isinstance(entry, dict)]
    nodes = {str(entry.get("name")): own for entry in entries if isinstance(own := entry.get("inbound_nodes"), list)}
    functional = {layer.name for layer in model.layers if isinstance(layer, Model) and not layer.is_sequential}
    # Among the outputs, it does count the calls of a nested functional model from 1.
    outputs = _references(settings(model.stored or {}).get("output_layers"))
    used = [*_references(list(nodes.values())), *((name, call - (name in functional)) for name, call in outputs)]
    return list(dict.fromkeys(name for name, call in used if name in nodes and call >= max(len(nodes[name]), 1)))


def lacks_input_shape(model: Model) -> bool:
    """A Sequential that was built by its first call, or whose writer left its InputLayer out."""
    first = model.layers[:2]
    if not model.is_sequential or model.built_shape or any(layer.input_shape for layer in first):
        return False
    return not isinstance(first[-1], Model) or lacks_input_shape(first[-1])


def has_unused_salt(hashing: Mapping[str, Any]) -> bool:
    """The first Hashing layers store this one where they were given none."""
    return hashing.get("salt") == [0xDECAFCAFFE, 0xDECAFCAFFE]
