"""An optimizer's slots, which each generation lists in an order of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ckptscope.keras.description import Component, Layer
from ckptscope.keras.ordering import places
from ckptscope.keras.weight import Weight
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor


class OptimizerState(NamedTuple):
    iterations: Weight
    slots: dict[Weight, list[Weight]]  # for each trained weight, in the order of `slot_count`


def trained_weights(model: Layer) -> list[Weight | None]:
    return [place.layer.weights.get(place.variable.name) for place in places(model) if place.is_trained]


def _slot_counts(optimizer: Component) -> tuple[int, int] | None:
    """How many slots a weight has, and how many of them today's optimizers list together, weight by weight."""
    get = optimizer.arguments.get
    if get("use_ema") or get("gradient_accumulation_steps"):
        return None
    return {
        "SGD": (int(bool(get("momentum"))), 1),
        "RMSprop": (1 + bool(get("momentum")) + bool(get("centered")), 1),
        "Adagrad": (1, 1),
        "Lion": (1, 1),
        "Adam": (2 + bool(get("amsgrad")), 2),
        "AdamW": (2 + bool(get("amsgrad")), 2),
        "Adadelta": (2, 2),
        "Adamax": (2, 2),
        "Ftrl": (2, 2),
    }.get(optimizer.kind)


def _positions(count: int, together: int, weights: int) -> list[tuple[int, int]]:
    """The weight and the slot at each place of the list."""
    first = [(weight, slot) for weight in range(weights) for slot in range(min(together, count))]
    return first + [(weight, slot) for slot in range(together, count) for weight in range(weights)]


def _stored_list(artifact: Artifact) -> list[Tensor]:
    """The optimizer's variables as it lists them."""
    assert artifact.keras
    names: Sequence[str] = artifact.keras.optimizer_weights
    for saved in artifact.keras.layers:
        names = saved.weights if saved.group == "optimizer" else names
    if artifact.object_graph and (nodes := artifact.object_graph.nodes) and "optimizer" in nodes[0].children:
        own = nodes[nodes[0].children["optimizer"]]
        counter = own.children.get("iter") or own.children.get("_iterations")
        listed = nodes[own.children["_variables"]].children.values() if "_variables" in own.children else ()
        numbers = dict.fromkeys([*([counter] if counter else []), *listed, *(slot.node for slot in own.slots)])
        names = [variable.key for number in numbers if (variable := nodes[number].variable)]
    return [artifact.tensors[name] for name in names if name in artifact.tensors]


def has_state(artifact: Artifact) -> bool:
    return any(tensor.shape for tensor in _stored_list(artifact))


def read_state(artifact: Artifact, model: Layer, stored: Component, optimizer: Component) -> OptimizerState | None:
    """`stored` is the optimizer's config in the file, and `optimizer` its translation. None unless every slot fits."""
    tensors, trained = _stored_list(artifact), trained_weights(model)
    if (counts := _slot_counts(optimizer)) is None or not tensors or not all(trained):
        return None
    iterations = Weight.of(0, "int64")
    if not tensors[0].shape:
        iterations = Weight.of(int(tensors.pop(0).read()), "int64")
    if model.generation == 3 and not isinstance(stored.arguments.get("learning_rate"), Component):
        del tensors[:1]
    positions = _positions(counts[0], counts[1] if "use_ema" in stored.arguments else 1, len(trained))
    # Older optimizers add a block that they do not use: momenta without momentum, maxima without amsgrad.
    if len(tensors) not in (len(positions), len(positions) + len(trained)):
        return None
    slots: dict[Weight, list[Weight]] = {weight: [] for weight in trained if weight}
    for (number, _), tensor in zip(positions, tensors, strict=False):
        weight = trained[number]
        if not weight or weight.shape != tensor.shape or tensor.slot_of not in (None, weight.sources[0].name):
            return None
        slots[weight].append(Weight.stored(tensor))
    return OptimizerState(iterations, slots)


def listed_state(state: OptimizerState, model: Layer, optimizer: Component, is_legacy: bool) -> list[Weight] | None:
    """The optimizer's variables for the translated model. None if a trained weight was changed or added."""
    trained = [state.slots.get(weight) if weight else None for weight in trained_weights(model)]
    counts, rate = _slot_counts(optimizer), optimizer.arguments.get("learning_rate")
    if counts is None or any(slots is None for slots in trained):
        return None
    if optimizer.kind == "SGD" and not counts[0] and model.generation == 2 and not is_legacy:
        return None  # Keras 2's has momenta even then
    positions = _positions(counts[0], 1 if is_legacy else counts[1], len(trained))
    own = [state.iterations]
    if model.generation == 3 and not isinstance(rate, Component):
        if rate is None:
            return None
        own.append(Weight.of(rate))
    return own + [(trained[weight] or [])[slot] for weight, slot in positions]
