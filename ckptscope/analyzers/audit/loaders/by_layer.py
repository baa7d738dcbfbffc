"""`load_weights` from an `.h5` file. It casts dtypes, and pairs the variables of a layer by their position."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.audit.layers import WeightedLayer
from ckptscope.analyzers.audit.plan import RestoreOutcome, RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.model.keras import TOP_LEVEL_WEIGHTS
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import counted
from ckptscope.weights.recurrent import gates_of, is_cudnn_conversion

_NO_CONVOLUTIONS = ("query", "key", "value", "attention_output", "einsum", "locally_connected", "depthwise")


def restore_by_order(
    plan: RestorePlan, givers: list[WeightedLayer], receivers: list[WeightedLayer], skips: bool
) -> None:
    given, wanted = ([one for one in layers if one.name != TOP_LEVEL_WEIGHTS] for layers in (givers, receivers))
    if len(given) != len(wanted) and plan.saved.layout == "named":
        plan.refuse(
            "layer_count", f"the model has {counted(len(wanted), 'layer')} with weights, and the file {len(given):,}"
        )
        return
    # Loading by order never skips a layer that has another number of weights.
    for giver, receiver in zip(given, wanted, strict=False):
        _load_layer(plan, giver.weights, receiver, skips, skips_count=False)
    _load_top_level(plan, givers, receivers, skips, skips_count=False)


def restore_by_layer_name(
    plan: RestorePlan, givers: list[WeightedLayer], receivers: list[WeightedLayer], skips: bool
) -> None:
    """A layer without weights takes part too, on either side."""
    given: dict[str, list[Tensor]] = {name: [] for name in _layer_names(plan.saved)}
    given |= {layer.name: layer.weights for layer in givers}
    wanted = {name: WeightedLayer(name, []) for name in _layer_names(plan.model)} | {x.name: x for x in receivers}
    for name, receiver in wanted.items():
        if name in given and name != TOP_LEVEL_WEIGHTS:
            _load_layer(plan, given[name], receiver, skips, skips_count=skips)
    _load_top_level(plan, givers, receivers, skips, skips_count=skips)


def _layer_names(holder: VariableSet) -> list[str]:
    if holder.layout == "named" and holder.keras:
        return [layer.name for layer in holder.keras.layers]
    if holder.description:
        return [layer.name for layer in holder.description.children]
    stored = holder.keras.layers if holder.keras and holder.stores_layer_names else ()
    return [layer.name for layer in stored if layer.group.rpartition("/")[0] == "layers"]


def _load_top_level(
    plan: RestorePlan, givers: list[WeightedLayer], receivers: list[WeightedLayer], skips: bool, skips_count: bool
) -> None:
    """Releases before 2.6 wrote no group for the model's own weights, and then these are not looked for."""
    given, wanted = (
        next((one for one in layers if one.name == TOP_LEVEL_WEIGHTS), WeightedLayer(TOP_LEVEL_WEIGHTS, []))
        for layers in (givers, receivers)
    )
    groups = plan.saved.keras.attributes if plan.saved.keras else {}
    if given.weights or TOP_LEVEL_WEIGHTS in groups or f"model_weights/{TOP_LEVEL_WEIGHTS}" in groups:
        _load_layer(plan, given.weights, wanted, skips, skips_count)


def _load_layer(
    plan: RestorePlan, given: list[Tensor], receiver: WeightedLayer, skips: bool, skips_count: bool
) -> None:
    targets, converts = receiver.weights, plan.model.keras_generation == 2 and plan.saved.layout == "named"
    if converts and receiver.is_model:
        given = given[: len(targets)]  # it deals them out to the layers inside, and drops what is left
    if converts and (refused := _refused_conversion(plan.model, given, targets)):
        skips = skips_count = False
        plan.reject([refused[0]], "shape", refused[1].name)
    if len(given) != len(targets):
        plan.reject(targets, "count", skips=skips_count)
        if not skips_count and not plan.raises:
            plan.raises = f"{receiver.name} has no weights in the model, and the file has {len(given):,} for it"
        return
    for at, (target, source) in enumerate(zip(targets, given, strict=True)):
        if converts and at >= 2 and is_cudnn_conversion(targets[at - 1].shape, target.shape, source.shape):
            plan.outcomes[target.name] = RestoreOutcome("restored", source.name)
            plan.converted |= {weight.name for weight in targets[at - 2 : at + 1]}
        elif converts and _is_transposed(plan.model, target, source):
            plan.outcomes[target.name] = RestoreOutcome("restored", source.name)
            plan.converted.add(target.name)
            plan.transposed.append(target)
        else:
            plan.assign(target, source, casts=True, skips=skips)


def _is_convolution(model: VariableSet, weight: Tensor) -> bool:
    *scopes, last = model.own_names[weight.name].split("/")
    return last == "kernel" and len(weight.shape) > 2 and not "".join(scopes[-1:]).startswith(_NO_CONVOLUTIONS)


def _is_transposed(model: VariableSet, target: Tensor, source: Tensor) -> bool:
    """Keras 2 takes a convolution's kernel that does not fit for one of Theano's."""
    if len(source.shape) != 4 or source.shape == target.shape:
        return False
    return target.shape == (source.shape[3], source.shape[2], *source.shape[:2]) and _is_convolution(model, target)


def _refused_conversion(
    model: VariableSet, given: Sequence[Tensor], targets: Sequence[Tensor]
) -> tuple[Tensor, Tensor] | None:
    """Keras 2 converts each layer's weights before it looks at skip_mismatch, and raises where that fails."""
    for at, (target, source) in enumerate(zip(targets, given, strict=False)):
        if source.shape != target.shape and len(source.shape) != 4 and _is_convolution(model, target):
            return target, source
        is_bias = at >= 2 and model.own_names[targets[at - 1].name].endswith("recurrent_kernel")
        if is_bias and (gates := gates_of(targets[at - 1].shape)) and (len(given) == 3 or len(targets) > 3):
            # It takes the number of units from the saved weights, so only the kind of layer has to agree.
            width = gates * (next(iter(given[at - 1].shape), 0) or 0)
            own = (2, width) if len(target.shape) == 2 else (width,)
            if source.shape not in (own, (2 * width,)) or (gates == 3 and own == (width,) != source.shape):
                is_cudnn = target.shape == (2 * (targets[at - 1].shape[1] or 0),)
                return None if is_cudnn else (target, source)
    return None
