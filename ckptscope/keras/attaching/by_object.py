"""A SavedModel or checkpoint: variables are found by following attribute names from the model."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ckptscope.keras.attaching.tables import stored_vocabulary
from ckptscope.keras.classes import LOOKUP_LAYERS, snake_case
from ckptscope.keras.description import INPUT_LAYER, Layer, Model
from ckptscope.keras.groups import holder_of, listed_children, named_children
from ckptscope.keras.variables import variables_of
from ckptscope.keras.weight import Weight
from ckptscope.model.artifact import Artifact
from ckptscope.model.wording import counted

_ATTRIBUTES = {"mean": ("adapt_mean", "mean"), "variance": ("adapt_variance", "variance")}
# What a SavedModel adds to each layer; these lead to the same variables again.
_VIEWS = {"keras_api", "variables", "trainable_variables", "non_trainable_variables", "layers", "metrics"}
_LISTED_LAYER = re.compile(r"layer-(\d+)")


def attach(model: Layer, artifact: Artifact) -> Iterator[str]:
    return _Objects(artifact).attach(model, 0)


class _Objects:
    def __init__(self, artifact: Artifact) -> None:
        assert artifact.object_graph
        self._artifact, self._nodes = artifact, artifact.object_graph.nodes
        self._done: set[Layer] = set()

    def _child(self, node: int | None, *path: str) -> int | None:
        for name in filter(None, path):
            node = None if node is None or node >= len(self._nodes) else self._nodes[node].children.get(name)
        return node

    def _weight(self, node: int | None) -> Weight | None:
        variable = None if node is None else self._nodes[node].variable
        tensor = self._artifact.tensors.get(variable.key) if variable else None
        return Weight.stored(tensor) if tensor else None

    def attach(self, layer: Layer, node: int | None) -> Iterator[str]:
        if layer in self._done:
            return
        self._done.add(layer)
        layer.node = node
        yield from self._own(layer, node)
        attribute, listed = listed_children(layer)
        if isinstance(layer, Model):
            edges = self._nodes[node].children if node is not None and self._nodes else {}
            count = sum(bool(_LISTED_LAYER.fullmatch(name)) for name in edges)
            if count < len(listed):  # a Sequential does not list the input that it made for itself
                listed = [inner for inner in listed if inner.kind != INPUT_LAYER]
            if count != len(listed):
                yield f"the config of {layer.name} has {counted(len(listed), 'layer')}, and the file holds {count}"
                return
        for number, child in enumerate(listed):
            path = (f"layer-{number}",) if isinstance(layer, Model) else (attribute, str(number))
            yield from self.attach(child, self._child(node, *path))
        for name, child in named_children(layer).items():
            yield from self.attach(child, self._child(node, name))

    def _own(self, layer: Layer, node: int | None) -> Iterator[str]:
        if (variables := variables_of(layer)) is None:
            if node is not None:
                self._custom(
                    layer, node, "", {0, node, *filter(None, (self._child(node, n) for n in named_children(layer)))}
                )
            return
        if layer.kind in LOOKUP_LAYERS:
            inner = self._child(node, "_lookup_layer") or self._child(node, "_index_lookup_layer") or node
            if inner is not None and (words := stored_vocabulary(self._artifact, inner, bool(layer.get("invert")))):
                layer.weights["vocabulary"] = words
            if weights := self._weight(self._child(inner, "idf_weights") or self._child(inner, "tf_idf_weights")):
                layer.weights["idf_weights"] = weights
        for variable in variables:
            holder, name = holder_of(layer, variable.name, 2), variable.name.rpartition("/")[2]
            found = (self._weight(self._child(node, holder, own)) for own in _ATTRIBUTES.get(name, (name,)))
            if weight := next(filter(None, found), None):
                layer.weights[variable.name] = weight
            else:
                yield f"the file holds no {variable.name} for the layer {layer.name}"

    def _custom(self, layer: Layer, node: int, holder: str, seen: set[int]) -> None:
        """Names each weight as a `.keras` file would: by its holder's attributes, the trained ones first."""
        children = {
            n: child for n, child in self._nodes[node].children.items() if n not in _VIEWS and child not in seen
        }
        seen.update(children.values())
        own = [weight for child in children.values() if (weight := self._weight(child))]
        own.sort(key=lambda weight: weight.sources[0].role != "weight")
        layer.weights.update({f"{holder}{number}": weight for number, weight in enumerate(own)})
        classes: Counter[str] = Counter()
        for name, child in children.items():
            if not self._nodes[child].variable:
                self._custom(layer, child, f"{holder}{self._group(name, child, classes)}/", seen)

    def _group(self, edge: str, node: int, classes: Counter[str]) -> str:
        """A layer in a list or in a model goes by its class."""
        saved = self._artifact.keras.objects if self._artifact.keras else ()
        kind = next((one.metadata.get("class_name") for one in saved if one.node == node), None)
        if not isinstance(kind, str) or not (edge.isdigit() or edge.startswith(("layer-", "layer_with_weights-"))):
            return edge
        name = snake_case(kind)
        classes[name] += 1
        return ("" if edge.isdigit() else "layers/") + (f"{name}_{classes[name] - 1}" if classes[name] > 1 else name)
