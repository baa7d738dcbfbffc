"""`--use-ema`: each weight takes its moving average."""

from __future__ import annotations

import re
from collections import Counter

from ckptscope.findings import codes
from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.ordering import places
from ckptscope.keras.reading import read_model
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.names import natural
from ckptscope.model.tensor import Tensor
from ckptscope.weights.step import scalar_value
from ckptscope.writers.contents import computed
from ckptscope.writers.rewrite.draft import Draft, Refusal

_SHADOW = re.compile(r"(.+)/ExponentialMovingAverage(_\d+)?")
_FINALIZE = "Load it in Keras, call model.optimizer.finalize_variable_values(model.trainable_variables), and save."


def use_ema(draft: Draft) -> None:
    artifact, tensors = draft.artifact, draft.tensors
    averages = _by_position(artifact) if artifact.keras and artifact.keras.layout == "positional" else _named(artifact)
    if not averages:
        message = f"{artifact.path} stores no moving average of a weight."
        if artifact.keras and not artifact.keras.training_config:
            message += " Keras keeps them in the optimizer, and only a whole model's file says whether it has any."
        raise Refusal(codes.NO_AVERAGES, message)
    counters = [tensor for tensor in artifact.tensors.values() if tensor.purpose == "iterations"]
    if counters and all(scalar_value(counter) == 0 for counter in counters):
        raise Refusal(codes.NO_AVERAGES, "The optimizer has made no step, so its moving averages hold nothing yet.")
    for weight, found in averages.items():
        tensors[weight] = computed(tensors[weight], tensors[found[0]].chunks)
    draft.record("use-ema", f"Give {wording.counted(len(averages), 'variable')} the moving average.", averages)
    if several := {weight: found for weight, found in averages.items() if len(found) > 1}:
        draft.findings.append(codes.SEVERAL_AVERAGES(several, taken=next(iter(several.values()))[0]))
    if rest := [tensor for name, tensor in tensors.items() if tensor.role == "weight" and name not in averages]:
        draft.findings.append(codes.NO_AVERAGE_FOR([t.name for t in rest], labels=[t.label for t in rest]))


def _named(artifact: Artifact) -> dict[str, list[str]]:
    """Each weight's averages. TF1 also averages losses and activations, which belong to no variable."""
    tensors, owners = artifact.tensors, _owners_in_objects(artifact)
    found: dict[str, list[str]] = {}
    for name in sorted(tensors, key=natural):
        tensor, shadow = tensors[name], _SHADOW.fullmatch(name)
        owner = owners.get(name) or (tensor.slot_of if tensor.purpose == "average" else None) or (shadow and shadow[1])
        if owner and owner in tensors and _fits(tensor, tensors[owner]):
            if not name.endswith(("/biased", "/local_step")):
                found.setdefault(owner, []).append(name)
        elif tensor.purpose == "average" and (artifact.keras or artifact.object_graph):
            message = f"Nothing in the file tells which weight {tensor.label} is the average of."
            raise Refusal(codes.NO_AVERAGES, message, [name], _FINALIZE)
    return found


def _fits(average: Tensor, weight: Tensor) -> bool:
    return (average.shape, average.dtype) == (weight.shape, weight.dtype)


def _owners_in_objects(artifact: Artifact) -> dict[str, str]:
    """Keras 3 lists the averages as it lists the weights. `ExponentialMovingAverage` names one after its weight."""
    nodes = artifact.object_graph.nodes if artifact.object_graph else []
    variables = {number: node.variable for number, node in enumerate(nodes) if node.variable}
    keys = {variable.full_name: variable.key for variable in variables.values()}
    uses = Counter(variable.full_name for variable in variables.values())
    shadows = ((variable.key, _SHADOW.fullmatch(variable.full_name)) for variable in variables.values())
    owners = {key: keys[shadow[1]] for key, shadow in shadows if shadow and uses[shadow[1]] == 1}
    for node in nodes:
        lists = [node.children.get(name) for name in ("_model_variables_moving_average", "_trainable_variables")]
        averages, weights = ({} if number is None else nodes[number].children for number in lists)
        for position in averages.keys() & weights.keys():
            if averages[position] in variables and weights[position] in variables:
                owners[variables[averages[position]].key] = variables[weights[position]].key
    return owners


def _by_position(artifact: Artifact) -> dict[str, list[str]]:
    """They follow the optimizer's counter and learning rate, in the order of `model.trainable_variables`."""
    assert artifact.keras
    tensors = artifact.tensors
    holders = [layer for layer in artifact.keras.layers if any(tensors[n].purpose == "average" for n in layer.weights)]
    if not holders or not (model := read_model(artifact.keras, artifact.path)):
        return {}
    faults = attach_weights(model, artifact)
    trained = [place.layer.weights.get(place.variable.name) for place in places(model) if place.is_trained]
    weights = [weight.sources[0] for weight in trained if weight and weight.sources]
    stored = [tensors[name] for name in holders[0].weights[1:] if tensors[name].purpose != "learning_rate"]
    # Every kind of slot has one for each trained weight, which shows a weight that was frozen or thawed since.
    is_listed = weights and len(weights) == len(trained) and stored and len(stored) % len(weights) == 0
    if faults or not is_listed or not all(map(_fits, stored, weights)):
        message = "The optimizer lists its averages by position, and the config does not tell the order of the weights."
        raise Refusal(codes.NO_AVERAGES, message, fix=_FINALIZE)
    return {weight.name: [average.name] for weight, average in zip(weights, stored, strict=False)}
