"""Roles in Keras HDF5 files, from the groups in which Keras puts each kind of variable."""

from __future__ import annotations

import re
from collections import Counter

from ckptscope.errors import LimitError
from ckptscope.model.keras import KerasModel, SavedLayer, settings
from ckptscope.model.role import Verdict
from ckptscope.model.tensor import Tensor
from ckptscope.readers.roles import names

_OPTIMIZER_GROUP = re.compile(r"(?:^|_)opt(?:im(?:izer)?)?s?(?:$|_|\d)")
_METRICS_GROUP = re.compile(r"(?:^|/)_?(?:compile_)?metrics/")
_AVERAGE = re.compile(r"/average/|_average(?::0)?$")
# The names of a class's variables, by their number. A layer with another number keeps its positions.
_VARIABLES = (
    (
        r"(sync_)?batch_normalization",
        {
            4: "gamma beta moving_mean moving_variance",
            3: "weight moving_mean moving_variance",
            2: "moving_mean moving_variance",
        },
    ),
    (r"(layer|group)_normalization", {2: "gamma beta"}),
    (r"normalization", {3: "accum_mean accum_variance count"}),
    (r"(reversible_)?embedding", {1: "embeddings"}),
    (r"(einsum_|\w+_)?dense|(depthwise_)?conv\dd(_transpose)?", {1: "kernel", 2: "kernel bias"}),
    (r"separable_conv\dd", {2: "depthwise_kernel pointwise_kernel", 3: "depthwise_kernel pointwise_kernel bias"}),
    (r"cell", {2: "kernel recurrent_kernel", 3: "kernel recurrent_kernel bias"}),
)


def classify(tensors: dict[str, Tensor], model: KerasModel) -> None:
    (_classify_named if model.layout == "named" else _classify_positional)(tensors, model)
    uses = Counter(tensor.label for tensor in tensors.values())
    for tensor in tensors.values():
        if uses[tensor.label] > 1:
            tensor.readable_name = None


def _classify_named(tensors: dict[str, Tensor], model: KerasModel) -> None:
    own_names = {name: name.removeprefix(layer.group + "/") for layer in model.layers for name in layer.weights}
    # In a weights-only file, `optimizer_weights` can only be the name of a layer.
    has_optimizer = "model_weights" in model.attributes
    owned = [
        t for n, t in tensors.items() if has_optimizer and n.startswith("optimizer_weights/") and n not in own_names
    ]
    for name, tensor in tensors.items():
        own = own_names.get(name, name)
        tensor.verdict = names.model_variable(tensor, own)
        if "/" in own or name not in own_names:
            tensor.readable_name = own.removesuffix(":0")
        else:
            tensor.readable_name = name.removeprefix("model_weights/").removesuffix(":0")
    owners = names.Owners((own, tensors[name]) for name, own in own_names.items() if name in tensors)
    for tensor in owned:
        own = tensor.name.removeprefix("optimizer_weights/")
        if _AVERAGE.search("/" + own) and _uses_averages(model):
            tensor.verdict = names.average("the optimizer's moving average of a weight")
        else:
            tensor.verdict = names.optimizer_variable(tensor, own, "it lies in optimizer_weights")
        tensor.readable_name = own.removesuffix(":0")
        tensor.slot_of = owners.of(tensor, own) if tensor.shape else None


def _uses_averages(model: KerasModel) -> bool:
    return settings(model.optimizer_config).get("use_ema") is True


def _is_optimizer(layer: SavedLayer, held: list[Tensor]) -> bool:
    """An optimizer counts its steps in its first variable. A group under `layers` is a layer, whatever its name."""
    parent, _, last = layer.group.rpartition("/")
    if not held or not names.is_counter(held[0]) or parent.rpartition("/")[2] == "layers":
        return False
    return bool(_OPTIMIZER_GROUP.search(last) or re.fullmatch(names.OPTIMIZERS, layer.name, re.IGNORECASE))


def _variable_names(layer: SavedLayer, count: int) -> list[str]:
    kind = re.sub(r"_\d+$", "", layer.group.rpartition("/")[2])
    # A layer that is an attribute has that attribute's name for its group, and its class shows only in its own name.
    for candidate in (kind, re.sub(r"_\d+$", "", layer.name)):
        for pattern, by_count in _VARIABLES:
            if count in by_count and re.fullmatch(pattern, candidate):
                return by_count[count].split()
    return [str(number) for number in range(count)]


def _with_names(model: KerasModel) -> list[SavedLayer]:
    """Until some way into Keras 3, only the config has the layers' names."""
    if not model.config or any("name" in own for own in model.attributes.values()):
        return list(model.layers)
    from ckptscope.keras.groups import groups_of
    from ckptscope.keras.reading import read_layer

    try:
        names = {group.rstrip("/"): layer.name for group, layer in groups_of(read_layer(model.config, 2))}
    except LimitError:
        names = {}
    return [layer._replace(name=names.get(layer.group, layer.name)) for layer in model.layers]


def _classify_positional(tensors: dict[str, Tensor], model: KerasModel) -> None:
    for name, tensor in tensors.items():
        tensor.verdict = names.model_variable(tensor, name)
    optimizers, weights = [], []
    layers = _with_names(model)
    repeated = Counter(layer.name for layer in layers)
    for layer in layers:
        held = [tensors[name] for name in layer.weights if name in tensors]
        if _is_optimizer(layer, held):
            optimizers.append((layer, held))
            continue
        scope = layer.name if repeated[layer.name] == 1 else layer.group.removeprefix("layers/")
        for tensor, own in zip(held, _variable_names(layer, len(held)), strict=True):
            tensor.readable_name = f"{scope}/{own.removeprefix('accum_')}"
            tensor.verdict = names.model_variable(tensor, own)
            if _METRICS_GROUP.search(layer.group):
                tensor.verdict = Verdict("state", "metric", "it lies in the group of the metrics")
            elif layer.group.endswith("seed_generator"):
                tensor.verdict = Verdict("state", "rng", "a random generator's state")
            elif tensor.role == "weight":
                weights.append(tensor)
    owners = names.Owners((weight.name, weight) for weight in weights)
    for layer, held in optimizers:
        averages = _averages(held, weights) if layer.group == "optimizer" and _uses_averages(model) else []
        for position, tensor in enumerate(held):
            # Keras 3 keeps the learning rate second, unless a schedule computes it.
            own = "learning_rate" if position == 1 and "name" in model.attributes[f"{layer.group}/vars"] else ""
            tensor.verdict = names.optimizer_variable(tensor, own, "it lies in an optimizer's group")
            tensor.slot_of = owners.of(tensor, "") if tensor.shape else None
        for tensor in averages:
            tensor.verdict = names.average("the optimizer's moving average of a weight, by its position")


def _averages(held: list[Tensor], weights: list[Tensor]) -> list[Tensor]:
    """They come first after the scalars, one for each trained weight."""
    arrays = [tensor for tensor in held if tensor.shape]
    unmatched = Counter(weight.shape for weight in weights)
    averages = []
    for tensor in arrays:
        if unmatched[tensor.shape] <= 0:
            break
        unmatched[tensor.shape] -= 1
        averages.append(tensor)
    return averages
