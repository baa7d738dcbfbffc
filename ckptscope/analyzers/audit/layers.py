"""A Keras model as `load_weights` sees it for an `.h5` file: its top-level layers that have weights, in order."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from ckptscope.analyzers.audit.side import Side, is_essential, natural, unnumbered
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


class Layer(NamedTuple):
    name: str
    weights: list[Tensor]

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple(weight.shape for weight in self.weights)


def layers_of(side: Side, like: Sequence[Layer] = ()) -> list[Layer]:
    """Empty where the side does not tell. Where it leaves the order open, the one that fits `like` is taken."""
    if side.layout == "objects":
        return _of_objects(side)
    if side.layout == "positional":
        return _of_groups(side, like)
    stored = side.keras.layers if side.keras else ()
    layers = [Layer(layer.name, [side.variables[k] for k in layer.weights if k in side.variables]) for layer in stored]
    return [layer for layer in layers if layer.weights]


def is_order_stored(side: Side) -> bool:
    """A `.weights.h5` numbers the layers of each class apart, and says nothing of the order between classes."""
    if side.layout != "positional" or not side.keras or _configured(side):
        return True
    return len({unnumbered(layer.group) for layer in side.keras.layers if layer.weights} - {"optimizer"}) <= 1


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


def _of_objects(side: Side) -> list[Layer]:
    assert side.graph
    layers, visited = [], 0
    for edge, child in side.graph.nodes[0].children.items() if side.graph.nodes else ():
        if edge.startswith("layer_with_weights-"):
            below = [side.graph.nodes[number].variable for number in _below(side.graph, child)]
            if (visited := visited + len(below)) > MAX_LAYER_OBJECTS:
                raise LimitError(side.path, f"its layers hold more than the limit of {MAX_LAYER_OBJECTS:,} objects")
            held = [side.variables[own.key] for own in below if own and own.key in side.variables]
            if weights := _trained_first([tensor for tensor in held if is_essential(tensor)]):
                layers.append(Layer(side.own_names[weights[0].name].partition("/")[0], weights))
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


def _configured(side: Side) -> dict[str, str]:
    return dict(_configured_groups(side.keras.config or {})) if side.keras and not side.has_early_groups else {}


def _of_groups(side: Side, like: Sequence[Layer]) -> list[Layer]:
    assert side.keras
    configured = _configured(side)
    names = {layer.group: layer.name for layer in side.keras.layers} | configured | {"": TOP_LEVEL}
    position = {group: number for number, group in enumerate(configured)}

    def order(group: str) -> tuple[list[int], list[tuple[str, int]]]:
        parts = group.replace("forward_layer", "0").split("/")
        homes = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        return [position[home] for home in homes if home in position], natural("/".join(parts))

    held: dict[str, list[Tensor]] = defaultdict(list)
    for layer in sorted(side.keras.layers, key=lambda layer: order(layer.group)):
        top = _LISTED_LAYER.match(layer.group)
        weights = (side.variables[key] for key in layer.weights if key in side.variables)
        held[top[0] if top else ""] += filter(is_essential, weights)
    found = [
        (group, Layer(names.get(group, group), _trained_first(weights))) for group, weights in held.items() if weights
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
