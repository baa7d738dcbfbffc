"""The layers that an artifact's weights belong to: from its Keras config, or else from their names."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.description import Layer, Model
from ckptscope.keras.reading import read_model
from ckptscope.keras.weight import Weight
from ckptscope.model.artifact import Artifact
from ckptscope.model.object_graph import readable_key
from ckptscope.model.tensor import Tensor
from ckptscope.weights.relevance import is_essential

BACKWARD = "backward/"
_CELL = re.compile(r"/(\w+_)?cell(_\d+)?$")
_DIRECTION = re.compile(r"/(?:forward|(backward))_\w+$")
_PROJECTION = re.compile(r"/_?(?:attention_)?(query|key|value|output)(?:_dense)?$")
_OLDER_NAMES = {"weights": "kernel", "biases": "bias", "depthwise_weights": "depthwise_kernel",
                "pointwise_weights": "pointwise_kernel"}  # fmt: skip


@dataclass
class Module:
    """What becomes one `torch.nn` module."""

    name: str
    weights: dict[str, Weight] = field(default_factory=dict)  # by Keras's names, such as `query/kernel`
    layer: Layer | None = None  # the one that computes, inside any wrapper


def stored_model(artifact: Artifact) -> Model | None:
    """With its weights, if the config accounts for them."""
    model = read_model(artifact.keras, artifact.path) if artifact.keras else None
    is_usable = isinstance(model, Model) and model.generation > 1 and not model.faults
    return model if isinstance(model, Model) and is_usable and not attach_weights(model, artifact) else None


def _of_layer(layer: Layer, name: str) -> Iterator[Module]:
    children = layer.children
    if layer.kind == "Bidirectional" and len(children) == 2:
        (*forward,), (*backward,) = (_of_layer(child, name) for child in children)
        for one, other in zip(forward, backward, strict=False):
            yield Module(one.name, one.weights | {BACKWARD + key: w for key, w in other.weights.items()}, one.layer)
        return
    if layer.weights and not layer.is_custom:
        yield Module(name, {key: w for key, w in layer.weights.items() if w.sources}, layer)
    for child in children:
        is_wrapped = len(children) == 1 and not isinstance(layer, Model)
        yield from _of_layer(
            child, name if is_wrapped else ".".join(filter(None, [name, child.name.replace("/", ".")]))
        )


def _by_names(tensors: list[Tensor]) -> Iterator[Module]:
    modules: dict[str, Module] = {}
    for tensor in tensors:
        scope, _, variable = readable_key(tensor.label).rpartition("/")
        variable = "embeddings" if tensor.purpose == "embedding" else _OLDER_NAMES.get(variable, variable)
        if variable == "kernel" and "depthwise" in scope.rpartition("/")[2] and len(tensor.shape) > 2:
            variable = "depthwise_kernel"
        if variable == "kernel" and _CELL.search("/" + scope) and f"{scope}/recurrent_kernel" not in _labels(tensors):
            variable = "fused_kernel"  # of a TF1 cell, which is no dense layer's
        scope = _CELL.sub("", scope)
        if direction := _DIRECTION.search(scope):
            scope, variable = scope[: direction.start()], (BACKWARD if direction[1] else "") + variable
        elif (projection := _PROJECTION.search(scope)) and "attention" in scope[: projection.start()].lower():
            scope, variable = scope[: projection.start()], f"{projection[1]}/{variable}"
        name = scope.replace("/", ".")
        if variable in (module := modules.setdefault(name, Module(name))).weights:
            module = modules[tensor.name] = Module(tensor.name.replace("/", "."))
        module.weights[variable] = Weight.stored(tensor)
    return iter(modules.values())


def _labels(tensors: list[Tensor]) -> Iterator[str]:
    return (readable_key(tensor.label) for tensor in tensors)


def modules_of(artifact: Artifact, model: Model | None) -> list[Module]:
    described = list({id(module.layer): module for module in _of_layer(model, "")}.values()) if model else []
    taken = {source for module in described for weight in module.weights.values() for source in weight.sources}
    rest = [tensor for tensor in artifact.tensors.values() if is_essential(tensor) and tensor not in taken]
    return [*described, *_by_names(rest)]
