"""Roles in an object-based checkpoint. Keys mislead here: Keras 3 can key a model's weights under its optimizer."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ckptscope.model.object_graph import (
    ATTRIBUTES,
    OBJECT_CONFIG,
    OBJECT_GRAPH_KEY,
    OPTIMIZER_SLOT,
    VARIABLE_VALUE,
    ObjectGraph,
    ObjectNode,
    readable_key,
)
from ckptscope.model.role import UNCLASSIFIED, Verdict
from ckptscope.model.tensor import Tensor
from ckptscope.readers.roles import names

_Variables = dict[int, tuple[Tensor, str]]  # by node, with the variable's own name
_AVERAGES = "_model_variables_moving_average"
_HOLDS_WEIGHTS = re.compile("trainable|var_list|param|weight|model|layer|exclude")
_RATES = ("learning_rate", "_learning_rate", "_current_learning_rate", "lr", "decay")
_POSITIONAL = re.compile(r"(?:^|/)(?:layer_with_weights-|layer-)?\d+(?:/|$)")
_SLOT = Verdict("optimizer", "slot", "an optimizer's slot record names it")
_METRIC = Verdict("state", "metric", "a metric's running value")


def is_optimizer(node: ObjectNode) -> bool:
    """By its children, since an optimizer can be stored under any name."""
    children = node.children
    if node.slots or "beta1_power" in children:
        return True
    if "_variables" in children and "_iterations" in children:
        return True
    counts = "iter" in children or "iterations" in children
    return counts and (any(rate in children for rate in _RATES) or "inner_optimizer" in children)


def classify(tensors: dict[str, Tensor], graph: ObjectGraph) -> None:
    nodes = graph.nodes
    variables: _Variables = {}
    for number, node in enumerate(nodes):
        for attribute in node.attributes:
            if attribute.name == VARIABLE_VALUE and (tensor := tensors.get(attribute.key)):
                variables[number] = tensor, attribute.full_name
    _classify_by_key(tensors, {tensor.name: own for tensor, own in variables.values()})
    _prefer_own_names(list(variables.values()))
    optimizers = frozenset(number for number, node in enumerate(nodes) if node.children and is_optimizer(node))
    optimizers |= {number for number, node in enumerate(nodes) if node.slots}
    if optimizers:
        _classify_optimizers(graph, optimizers, variables)
    for node in nodes:
        if "count" in node.children or "true_positives" in node.children:
            for name, child in node.children.items():
                if names.is_metric_value(name) and child in variables and _is_metric(node):
                    variables[child][0].verdict = _METRIC
        if node.children.keys() >= {"mean", "variance", "count"}:
            for name in {"mean", "variance", "count"}:
                if node.children[name] in variables:
                    variables[node.children[name]][0].verdict = Verdict("state", "statistic", "adapted to the data")


def _is_metric(node: ObjectNode) -> bool:
    return "total" in node.children or "true_positives" in node.children


def _classify_by_key(tensors: dict[str, Tensor], own_names: dict[str, str]) -> None:
    """What holds whoever the owner is."""
    for key, tensor in tensors.items():
        label = tensor.readable_name = readable_key(key)
        attribute = key.rpartition(ATTRIBUTES)[2]
        if key == OBJECT_GRAPH_KEY:
            tensor.verdict = Verdict("bookkeeping", "object_graph", "the tree of the saved objects")
        elif attribute == OBJECT_CONFIG:
            tensor.verdict = Verdict("bookkeeping", "config", "a Keras object's config")
        elif attribute.startswith("ITERATOR"):
            tensor.verdict = Verdict("state", "iterator", "an input pipeline's position")
        elif attribute.endswith(("-keys", "-values")):
            tensor.verdict = Verdict("state", "table", "the contents of a lookup table")
        elif label.rpartition("/")[2] == "save_counter" and names.is_counter(tensor):
            tensor.verdict = Verdict("bookkeeping", "save_counter", "the number of saves")
        else:
            tensor.verdict = names.model_variable(tensor, label)
            if tensor.verdict.purpose in ("", "counter") and (own := own_names.get(key)):
                tensor.verdict = names.model_variable(tensor, own)


def _prefer_own_names(variables: list[tuple[Tensor, str]]) -> None:
    """`dense/kernel` says more than `layer_with_weights-0/kernel`, unless several variables have that name."""
    uses = Counter(own for _, own in variables)
    for tensor, own in variables:
        if uses[own] == 1 and "/" in own and _POSITIONAL.search(tensor.label):
            tensor.readable_name = own


def _owned(graph: ObjectGraph, optimizer: ObjectNode) -> Iterator[tuple[int, str, bool]]:
    """What may be an optimizer's own variables: each node, its name or its list's, and whether it is listed."""
    for name, child in optimizer.children.items():
        yield child, name, False
        if name == "loss_scale" or name == _AVERAGES or (name.startswith("_") and not _HOLDS_WEIGHTS.search(name)):
            for inner, member in graph.nodes[child].children.items():
                yield member, inner if name == "loss_scale" else name, name != "loss_scale"


def _listed(graph: ObjectGraph, optimizers: frozenset[int], name: str) -> set[int]:
    """The members of one list of each optimizer."""
    lists = (graph.nodes[optimizer].children.get(name) for optimizer in optimizers)
    return {member for found in lists if found is not None for member in graph.nodes[found].children.values()}


def _classify_optimizers(graph: ObjectGraph, optimizers: frozenset[int], variables: _Variables) -> None:
    slots = [slot for number in optimizers for slot in graph.nodes[number].slots]
    trained = {slot.variable for slot in slots} | _listed(graph, optimizers, "_trainable_variables")
    # What the model reaches too is the model's, unless the optimizer lists it as its own.
    foreign = {number for number, _, _ in graph.walk(avoid=optimizers)} - _listed(graph, optimizers, "_variables")
    candidates = variables.keys() - trained - foreign
    owned: dict[int, str] = {}
    for optimizer in optimizers:
        for number, name, is_listed in _owned(graph, graph.nodes[optimizer]):
            if number in candidates and (is_listed or not variables[number][0].shape):
                # `_variables` lists them all, and any other name says more.
                owned[number] = owned.get(number, name) if name == "_variables" else name
    weights = [(own, t) for n, (t, own) in variables.items() if n not in owned and OPTIMIZER_SLOT not in t.name]
    owners = names.Owners(weights) if any(variables[number][0].shape for number in owned) else None
    for number, name in owned.items():
        tensor, own = variables[number]
        if name == _AVERAGES:
            tensor.verdict = names.average("the optimizer's moving average of a weight")
        else:
            tensor.verdict = names.optimizer_variable(
                tensor, own if name == "_variables" else name, "an optimizer owns it"
            )
        if owners and tensor.purpose in ("slot", "average"):
            tensor.slot_of = owners.of(tensor, own)
    for weight, slot_name, number in slots:
        if number in variables and number not in trained:
            tensor = variables[number][0]
            tensor.verdict = names.average("an optimizer's slot of averages") if slot_name == "average" else _SLOT
            if weight in variables:
                tensor.slot_of = variables[weight][0].name
                tensor.readable_name = f"{variables[weight][0].label}/{slot_name}"


def classify_keys(tensors: dict[str, Tensor]) -> None:
    """Where the object graph cannot be read, only the keys are left."""
    _classify_by_key(tensors, {})
    value = ATTRIBUTES + VARIABLE_VALUE
    counters = ("/iter" + value, "/_iterations" + value, "/beta1_power" + value)
    optimizers = {key.removesuffix(counter) for key in tensors for counter in counters if key.endswith(counter)}
    for key, tensor in tensors.items():
        weight, marker, _ = key.partition(OPTIMIZER_SLOT)
        holder, _, last = key.removesuffix(value).rpartition("/")
        if marker:
            tensor.verdict = Verdict("optimizer", "slot", "its key marks it as a slot")
            tensor.slot_of = weight + value if weight + value in tensors else None
        elif (holder in optimizers and not tensor.shape) or (
            holder.endswith("/_variables") and holder.removesuffix("/_variables") in optimizers
        ):
            tensor.verdict = names.optimizer_variable(tensor, last, "its key lies under an optimizer's")
        elif tensor.verdict is UNCLASSIFIED and "metric" in holder and names.is_metric_value(last):
            tensor.verdict = _METRIC
