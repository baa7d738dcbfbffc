"""A Keras model as `load_weights` sees it for an `.h5` file: its top-level layers that have weights, in order."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ckptscope.analyzers.audit.variable_set import VariableSet, is_essential, natural, unnumbered
from ckptscope.errors import LimitError
from ckptscope.formats.dtypes import Shape
from ckptscope.model.keras import Config, child_layers, settings
from ckptscope.model.object_graph import ObjectGraph
from ckptscope.model.tensor import Tensor

TOP_LEVEL = "top_level_model_weights"
MAX_LAYER_OBJECTS = 1_000_000  # counted once for each layer that shares them
_MOST_KINDS = 200  # that are tried for one place, which keeps the search linear
_LISTED_LAYER = re.compile(r"(?:layers|_layer_checkpoint_dependencies)[/\\][^/]+|[^/]*")
Item = TypeVar("Item")


class WeightedLayer(NamedTuple):
    name: str
    weights: list[Tensor]

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(weight.shape for weight in self.weights)


def layers_of(holder: VariableSet, like: Sequence[WeightedLayer] = ()) -> list[WeightedLayer]:
    """Empty where the file does not tell. Where it leaves the order open, the one that fits `like` is taken."""
    if holder.layout == "objects":
        return _of_objects(holder)
    if holder.layout == "positional":
        return _of_groups(holder, like)
    stored = holder.keras.layers if holder.keras else ()
    layers = [
        WeightedLayer(layer.name, [holder.variables[k] for k in layer.weights if k in holder.variables])
        for layer in stored
    ]
    return [layer for layer in layers if layer.weights]


def is_order_stored(holder: VariableSet) -> bool:
    """A `.weights.h5` numbers the layers of each class apart, and says nothing of the order between classes."""
    if holder.layout != "positional" or not holder.keras or _configured(holder):
        return True
    return len({unnumbered(layer.group) for layer in holder.keras.layers if layer.weights} - {"optimizer"}) <= 1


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
                layers.append(WeightedLayer(holder.own_names[weights[0].name].partition("/")[0], weights))
    return layers


def _configured_groups(config: Config, home: str = "") -> Iterator[tuple[str, str]]:
    """Each layer's group and name, in the model's order. Keras names a group after the class, with a counter."""
    seen: Counter[str] = Counter()
    for layer in child_layers(config):
        kind = re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", str(layer.get("class_name"))).lower()
        group = f"{home}layers/{kind}" + (f"_{seen[kind]}" if seen[kind] else "")
        seen[kind] += 1
        yield group, str(settings(layer).get("name"))
        yield from _configured_groups(layer, group + "/")


def _configured(holder: VariableSet) -> dict[str, str]:
    return dict(_configured_groups(holder.keras.config or {})) if holder.keras and not holder.has_early_groups else {}


def _of_groups(holder: VariableSet, like: Sequence[WeightedLayer]) -> list[WeightedLayer]:
    assert holder.keras
    configured = _configured(holder)
    names = {layer.group: layer.name for layer in holder.keras.layers} | configured | {"": TOP_LEVEL}
    position = {group: number for number, group in enumerate(configured)}

    def order(group: str) -> tuple[list[int], list[tuple[str, int]]]:
        parts = group.replace("forward_layer", "0").split("/")
        homes = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        return [position[home] for home in homes if home in position], natural("/".join(parts))

    held: dict[str, list[Tensor]] = defaultdict(list)
    for layer in sorted(holder.keras.layers, key=lambda layer: order(layer.group)):
        top = _LISTED_LAYER.match(layer.group)
        weights = (holder.variables[key] for key in layer.weights if key in holder.variables)
        held[top[0] if top else ""] += filter(is_essential, weights)
    found = [
        (group, WeightedLayer(names.get(group, group), _trained_first(weights)))
        for group, weights in held.items()
        if weights
    ]
    if not configured:
        wanted = [Counter(layer.shapes) for layer in like]
        found = _merged(found, lambda item: unnumbered(item[0]), lambda item: Counter(item[1].shapes), wanted)
    layers = [layer for _, layer in found]
    # The order of the attributes inside a layer is never stored.
    for own, other in zip(layers, like, strict=False):
        own.weights[:] = _merged(own.weights, _attribute, lambda weight: weight.shape, other.shapes)
    return layers


def _attribute(weight: Tensor) -> tuple[str, bool]:
    return unnumbered(weight.name.rpartition("/")[0]), weight.role == "weight"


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
