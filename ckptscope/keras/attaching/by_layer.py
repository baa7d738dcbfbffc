"""`.h5`: one flat list of weights for each top-level layer, which has to be dealt out to the layers inside it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ckptscope.graphs import shapes
from ckptscope.keras.description import Layer
from ckptscope.keras.ordering import Place, places
from ckptscope.keras.variables import Variable, variables_of
from ckptscope.keras.weight import Weight
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import TOP_LEVEL_WEIGHTS, SavedLayer
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import counted

UNKNOWN_SUBLAYER = "?"  # HDF5 names a custom layer's sublayers, but not the attributes that hold them
_Named = tuple[str, Tensor]  # with the name that Keras gave the variable


def attach(model: Layer, artifact: Artifact) -> Iterator[str]:
    stored = [saved for saved in (artifact.keras.layers if artifact.keras else ()) if saved.weights]
    if any(saved.name == TOP_LEVEL_WEIGHTS for saved in stored):
        yield "the model has weights of its own, outside any layer"
        stored = [saved for saved in stored if saved.name != TOP_LEVEL_WEIGHTS]
    pairs = _pairs(model.children, stored)
    if pairs is None:
        needing = [layer for layer in model.children if any(places(layer))]
        yield f"the config has {counted(len(needing), 'layer')} with weights, and the file holds {len(stored)}"
        by_name = {layer.name: layer for layer in model.children}
        pairs = [(by_name[saved.name], saved) for saved in stored if saved.name in by_name]
    for layer, saved in pairs:
        present = [name for name in saved.weights if name in artifact.tensors]
        named = [(name.removeprefix(saved.group + "/").partition(":")[0], artifact.tensors[name]) for name in present]
        if fault := _deal(layer, named):
            yield fault


def _pairs(layers: list[Layer], stored: list[SavedLayer]) -> list[tuple[Layer, SavedLayer]] | None:
    """By order, as Keras does. Only names can tell whether a custom layer has weights."""
    names = {saved.name for saved in stored}
    certain = [layer for layer in layers if any(places(layer))]
    possible = [layer for layer in layers if any(places(layer)) or _custom_layers(layer)]
    named = [layer for layer in possible if any(places(layer)) or layer.name in names]
    for holders in (named, certain, possible):
        if len(holders) == len(stored):
            by_name = {layer.name: layer for layer in holders}
            # Keras 1 writes the layers of a Merge's branches in an order of its own.
            if by_name.keys() == names and len(names) == len(stored) and holders and holders[0].generation == 1:
                holders = [by_name[saved.name] for saved in stored]
            return list(zip(holders, stored, strict=True))
    return None


def _custom_layers(layer: Layer) -> list[Layer]:
    return [inner for inner in layer.walk() if variables_of(inner) is None]


def _deal(layer: Layer, stored: list[_Named]) -> str | None:
    wanted, custom = list(places(layer)), _custom_layers(layer)
    if custom:
        stored = _without_custom(custom, stored, len(wanted))
        wanted = [place for place in wanted if place.layer not in custom]
    if len(wanted) != len(stored):
        return f"the layer {layer.name} takes {counted(len(wanted), 'weight')}, and the file holds {len(stored)}"
    # The flags at the time of saving decided the order, and not every config keeps them.
    orders = [
        sorted(wanted, key=lambda place: not place.is_trained),
        sorted(wanted, key=lambda place: not (place.variable.is_trainable and place.layer.is_trainable)),
        sorted(wanted, key=lambda place: not place.variable.is_trainable),
        wanted,
        *_by_names(wanted, stored),
    ]
    best = max(orders, key=lambda order: _agreement(order, stored))
    dealt = {(place.layer, place.variable.name): tensor for place, (_, tensor) in zip(best, stored, strict=True)}
    for place in wanted:
        place.layer.weights[place.variable.name] = Weight.stored(dealt[place.layer, place.variable.name])
    return None


def _without_custom(custom: list[Layer], stored: list[_Named], known: int) -> list[_Named]:
    """Gives the custom layers the weights that bear their names, and returns the rest."""
    rest = []
    for name, tensor in stored:
        scopes = name.split("/")[:-1]
        owner = next((layer for layer in custom if any(_is_scope_of(layer, scope) for scope in scopes)), None)
        owner = custom[0] if len(custom) == 1 and not known else owner
        is_own = owner is not None and (not scopes or _is_scope_of(owner, scopes[-1]))
        if owner is None or (not is_own and any(places(owner)) and owner.children):
            rest.append((name, tensor))
        else:
            number = len(owner.weights)
            owner.weights[str(number) if is_own else f"{UNKNOWN_SUBLAYER}/{number}"] = Weight.stored(tensor)
    return rest


def _is_scope_of(layer: Layer, scope: str) -> bool:
    """TensorFlow numbers a scope whose name is taken."""
    return bool(re.fullmatch(re.escape(layer.name) + r"(_\d+)?", scope))


def _keys(name: str) -> Iterator[tuple[str, str]]:
    """The layer and variable names that a stored name may stand for."""
    *scopes, variable = name.split("/")
    for scope in scopes:
        yield scope, variable
    if not scopes:  # Keras 1: dense_1_W
        yield from ((name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "_")


def _by_names(wanted: list[Place], stored: list[_Named]) -> Iterator[list[Place]]:
    waiting = defaultdict(list)
    for place in reversed(wanted):
        waiting[place.layer.name, _last(place.variable)].append(place)
    order = []
    for name, _ in stored:
        if (key := next((key for key in reversed(list(_keys(name))) if waiting.get(key)), None)) is None:
            return
        order.append(waiting[key].pop())
    yield order


def _last(variable: Variable) -> str:
    return variable.name.rpartition("/")[2]


def _agreement(order: Sequence[Place], stored: list[_Named]) -> tuple[int, int, int]:
    fits = variables = layers = 0
    for place, (name, tensor) in zip(order, stored, strict=True):
        fits += shapes.agree(place.variable.shape, tensor.shape)
        variables += name.endswith(_last(place.variable))
        layers += (place.layer.name, _last(place.variable)) in _keys(name)
    return fits, variables, layers
