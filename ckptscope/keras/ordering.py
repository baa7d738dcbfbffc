"""The orders in which Keras lists a model's layers and weights. Its loaders pair by these, and not by name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ckptscope.keras.description import Call, Layer, Link, Model, links
from ckptscope.keras.variables import Variable, variables_of


class Place(NamedTuple):
    """One variable of one layer."""

    layer: Layer
    variable: Variable
    is_trained: bool  # neither it, nor its layer, nor any that holds the layer is frozen


def needed_calls(outputs: list[Link]) -> tuple[list[Call], dict[Layer, int]]:
    """The calls that lead to the outputs, each after its inputs; and when the search first met each layer."""
    finished: dict[Call, None] = {}
    met: dict[Layer, int] = {}
    entered: set[Call] = set()
    pending = [(link.call, False) for link in reversed(outputs)]
    while pending:
        call, is_leaving = pending.pop()
        if is_leaving:
            finished[call] = None
        elif call not in entered:
            entered.add(call)
            met.setdefault(call.layer, len(met))
            pending += [(call, True), *((link.call, False) for link in reversed(call.inputs))]
    return list(finished), met


def layers_by_depth(model: Model) -> list[Layer]:
    """`model.layers` as Keras works it out when it builds a model: farthest from the outputs first."""
    calls, met = needed_calls(links(model.outputs))
    call_depth: dict[Call, int] = {}
    depth: dict[Layer, int] = {}
    for call in reversed(calls):
        depth[call.layer] = max(call_depth.get(call, 0), depth.get(call.layer, 0))
        for link in call.inputs:
            call_depth[link.call] = max(depth[call.layer] + 1, call_depth.get(link.call, 0))
    for link in links(model.inputs):
        depth.setdefault(link.call.layer, 0)
    return sorted(depth, key=lambda layer: (-depth[layer], met.get(layer, -1)))


def places(root: Layer) -> Iterator[Place]:
    """Every variable in and below `root`, layer by layer. Those of a custom class are the weights that it has."""
    seen, pending = set(), [(root, True)]
    while pending:
        layer, is_thawed = pending.pop()
        if layer in seen:
            continue
        seen.add(layer)
        is_thawed = is_thawed and layer.is_trainable
        known = variables_of(layer)
        for variable in [Variable(name) for name in layer.weights] if known is None else known:
            yield Place(layer, variable, is_thawed and variable.is_trainable)
        pending += [(child, is_thawed) for child in reversed(layer.children)]


def hdf5_order(layer: Layer) -> list[Place]:
    """An `.h5` file holds the trained weights of each top-level layer before its others."""
    return sorted(places(layer), key=lambda place: not place.is_trained)
