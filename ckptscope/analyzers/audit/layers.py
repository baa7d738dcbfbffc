"""A Keras model as `load_weights` sees it for an `.h5` file: its top-level layers that have weights, in order."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from ckptscope.analyzers.audit.variable_set import VariableSet, is_essential
from ckptscope.errors import LimitError
from ckptscope.formats.dtypes import Shape
from ckptscope.keras.description import Model
from ckptscope.keras.ordering import Place, hdf5_order, places
from ckptscope.model.keras import TOP_LEVEL_WEIGHTS
from ckptscope.model.names import natural, without_suffixes
from ckptscope.model.object_graph import ObjectGraph
from ckptscope.model.tensor import Tensor

MAX_LAYER_OBJECTS = 1_000_000  # counted once for each layer that shares them
_MOST_KINDS = 200  # that are tried for one place, which keeps the search linear
_LISTED_LAYER = re.compile(r"(?:layers|_layer_checkpoint_dependencies)[/\\][^/]+|[^/]*")
_INNERMOST = re.compile(r"(?:.*/)?(?:layers|_layer_checkpoint_dependencies)/[^/]+|.*")
Item = TypeVar("Item")


class WeightedLayer(NamedTuple):
    name: str
    weights: list[Tensor]
    is_model: bool = False

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(weight.shape for weight in self.weights)


def layers_of(holder: VariableSet, like: Sequence[WeightedLayer] = ()) -> list[WeightedLayer]:
    """Empty where the file does not tell. Where it leaves the order open, the one that fits `like` is taken."""
    if holder.layout == "named":
        return _of_lists(holder)
    if holder.description:
        return _of_description(holder.description)
    return _of_groups(holder, like) if holder.layout == "positional" else _of_objects(holder)


def owners_of(holder: VariableSet) -> dict[str, str]:
    """By key, the name of the innermost layer of a model that holds the variable. Empty where none is stored."""
    layers = layers_of(holder) if holder.layout == "named" else None
    needs_config = not holder.names_its_groups if layers is None else any(layer.is_model for layer in layers)
    if needs_config and holder.description:
        models = (layer for layer in holder.description.walk() if isinstance(layer, Model))
        members = (layer for model in models for layer in model.layers if not isinstance(layer, Model))
        return {tensor.name: member.name for member in members for tensor in _tensors(places(member))}
    if holder.layout == "positional":
        assert holder.keras
        names = {layer.group: layer.name for layer in holder.keras.layers if holder.names_its_groups}
        found = ((key, _INNERMOST.match(layer.group)) for layer in holder.keras.layers for key in layer.weights)
        return {key: names[match[0]] for key, match in found if match and match[0] in names}
    return {
        weight.name: holder.own_names[weight.name].partition("/")[0] if layer.is_model else layer.name
        for layer in layers or layers_of(holder)
        for weight in layer.weights
    }


def _tensors(found: Iterable[Place]) -> list[Tensor]:
    weights = (place.layer.weights.get(place.variable.name) for place in found)
    return [weight.sources[0] for weight in weights if weight and weight.sources]


def _of_description(model: Model) -> list[WeightedLayer]:
    layers = (WeightedLayer(x.name, _tensors(hdf5_order(x)), isinstance(x, Model)) for x in model.layers)
    return [layer for layer in layers if layer.weights]


def _is_model(holder: VariableSet, name: str, scope: str) -> bool:
    return name in holder.nested_models if holder.config else f"/{name}/" not in f"/{scope}/"


def _of_lists(holder: VariableSet) -> list[WeightedLayer]:
    layers = []
    for stored in holder.keras.layers if holder.keras else ():
        if weights := [holder.variables[key] for key in stored.weights if key in holder.variables]:
            # A layer's variables are named after it, but not after a model around it.
            scope = weights[0].name.removeprefix(stored.group + "/").rpartition("/")[0]
            is_model = scope != stored.name != TOP_LEVEL_WEIGHTS and _is_model(holder, stored.name, scope)
            layers.append(WeightedLayer(stored.name, weights, is_model))
    return layers


def is_order_stored(holder: VariableSet) -> bool:
    """A `.weights.h5` numbers the layers of each class apart, and says nothing of the order between classes."""
    if holder.layout != "positional" or not holder.keras or holder.description:
        return True
    return len({without_suffixes(layer.group) for layer in holder.keras.layers if layer.weights} - {"optimizer"}) <= 1


def _trained_first(weights: list[Tensor]) -> list[Tensor]:
    return sorted(weights, key=lambda weight: weight.role != "weight")


def _below(graph: ObjectGraph, start: int) -> Iterator[int]:
    """The nodes of a layer, its own variables first."""
    seen, pending = {0, start}, [start]
    while pending:
        yield (number := pending.pop())
        node = graph.nodes[number]
        fresh = [child for child in dict.fromkeys(node.children.values()) if child not in seen]
        seen.update(fresh)
        pending += sorted(fresh, key=lambda child: not graph.nodes[child].variable)[::-1]


def _of_objects(holder: VariableSet) -> list[WeightedLayer]:
    if not (holder.graph and holder.graph.nodes):
        return []
    layers, visited = [], 0
    for edge, child in holder.graph.nodes[0].children.items():
        if edge.startswith("layer_with_weights-"):
            below = [holder.graph.nodes[number].variable for number in _below(holder.graph, child)]
            if (visited := visited + len(below)) > MAX_LAYER_OBJECTS:
                raise LimitError(holder.path, f"its layers hold more than the limit of {MAX_LAYER_OBJECTS:,} objects")
            held = [holder.variables[own.key] for own in below if own and own.key in holder.variables]
            if weights := _trained_first([tensor for tensor in held if is_essential(tensor)]):
                is_model = "layer_with_weights-0" in holder.graph.nodes[child].children
                name = holder.own_names[weights[0].name].partition("/")[0]
                layers.append(WeightedLayer(name, weights, is_model))
    return layers


def _of_groups(holder: VariableSet, like: Sequence[WeightedLayer]) -> list[WeightedLayer]:
    assert holder.keras
    names = {layer.group: layer.name for layer in holder.keras.layers} | {"": TOP_LEVEL_WEIGHTS}
    held: dict[str, list[Tensor]] = defaultdict(list)
    for layer in sorted(
        holder.keras.layers, key=lambda layer: natural(layer.group.replace("forward_layer", "0") + "/")
    ):
        top = _LISTED_LAYER.match(layer.group)
        weights = (holder.variables[key] for key in layer.weights if key in holder.variables)
        held[top[0] if top else ""] += filter(is_essential, weights)
    found = [
        (group, WeightedLayer(names.get(group, group), weights, weights[0].name.startswith(f"{group}/layers/")))
        for group, weights in held.items()
        if weights
    ]
    wanted = [Counter(layer.shapes) for layer in like]
    found = _merged(found, lambda item: without_suffixes(item[0]), lambda item: Counter(item[1].shapes), wanted)
    # The order of the attributes inside a layer is never stored.
    for (_, own), other in zip_longest(found, like[: len(found)]):
        shapes = other.shapes if other else ()
        trained, rest = ([w for w in own.weights if (w.role == "weight") == is_first] for is_first in (True, False))
        own.weights[:] = _merged(trained, _attribute, lambda weight: weight.shape, shapes)
        own.weights.extend(_merged(rest, _attribute, lambda weight: weight.shape, shapes[len(trained) :]))
    return [layer for _, layer in found]


def _attribute(weight: Tensor) -> str:
    return without_suffixes(weight.name.rpartition("/")[0])


def _merged(
    items: list[Item], kind: Callable[[Item], Hashable], signature: Callable[[Item], object], wanted: Sequence[object]
) -> list[Item]:
    """Interleaves the kinds so as to follow `wanted`, and keeps the order within each."""
    if [signature(item) for item in items] == list(wanted):
        return list(items)
    queues: dict[Hashable, deque[Item]] = defaultdict(deque)
    for item in items:
        queues[kind(item)].append(item)
    waiting, merged = list(queues.values()), []
    for goal in wanted[: len(items)]:
        at = next((at for at, queue in enumerate(waiting[:_MOST_KINDS]) if signature(queue[0]) == goal), 0)
        merged.append(waiting[at].popleft())
        if not waiting[at]:
            del waiting[at]
    return merged + [item for queue in queues.values() for item in queue]
