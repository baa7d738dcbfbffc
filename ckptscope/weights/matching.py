"""Finds each tensor's counterpart, within a format or across two."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass
from operator import attrgetter

from ckptscope.formats.dtypes import is_float
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph, node_name
from ckptscope.model.names import natural_keys, unnumbered
from ckptscope.model.pairing import Pairing
from ckptscope.model.tensor import Tensor
from ckptscope.weights.relevance import is_training_state
from ckptscope.weights.renames import Pair, modern, pair_renamed

LARGE_ELEMENTS = 256  # A constant of this size is data, not a setting.
_FROZEN_READ = re.compile(r"ReadVariableOp(_\d+)?(/resource)?$")
_SAME_VARIABLE = {"depthwise_kernel": "kernel", "weights": "kernel", "biases": "bias"}


def frozen_weights(graph: Graph) -> dict[str, Tensor]:
    """The constants that stand where variables did: those still read like one, else the large and the float arrays."""
    constants = {node.name: tensor for node in graph.graph_def.node if (tensor := graph.constant(node))}
    readers = (n for n in graph.graph_def.node if n.input and (n.name.endswith("/read") or _FROZEN_READ.search(n.name)))
    marked = {node_name(node.input[0]) for node in readers} | set(filter(_FROZEN_READ.search, constants))
    has_marks = not marked.isdisjoint(constants)
    return {
        name: tensor
        for name, tensor in constants.items()
        if name in marked
        or (tensor.is_numeric and tensor.elements >= LARGE_ELEMENTS)
        or (not has_marks and is_float(tensor.dtype) and tensor.elements > 1)
    }


@dataclass(frozen=True)
class WeightSet:
    """One side's trained values, in the model's own order as far as that is stored."""

    tensors: list[Tensor]
    naming: str  # two sides of the same naming call a tensor by the same name
    has_own_labels: bool = True

    @classmethod
    def of(cls, artifact: Artifact) -> WeightSet:
        graph, keras = artifact.graph, artifact.keras
        if graph and (artifact.format.holds_constants or not artifact.tensors):
            has_variables = any(node.op in ("VariableV2", "VarHandleOp", "Variable") for node in graph.graph_def.node)
            return cls([] if has_variables else list(frozen_weights(graph).values()), "frozen")
        keys = dict(zip(artifact.tensors.values(), natural_keys(artifact.tensors), strict=True))
        tensors = sorted(keys, key=keys.__getitem__)
        if keras and keras.layout == "named":
            order = {name: n for n, name in enumerate(name for layer in keras.layers for name in layer.weights)}
            naming = "named model" if "model_weights" in keras.attributes else "named weights"
            return cls(sorted(tensors, key=lambda tensor: order.get(tensor.name, len(order))), naming)
        if keras and keras.layout == "positional":
            # Where no layer's name is stored, a label only counts the layers of its class.
            return cls(tensors, "positional", any("name" in found for found in keras.attributes.values()))
        return cls(tensors, "objects" if artifact.object_graph else "names")


def _variable(tensor: Tensor) -> str:
    last = tensor.label.rpartition("/")[2]
    return _SAME_VARIABLE.get(last, last)


def _match_endings(pairing: Pairing[Tensor]) -> None:
    """Pairs labels that differ only in their outer scopes, the longest common ending first."""
    if not pairing.is_open:
        return
    depth = max((t.label.count("/") + 1 for t in (*pairing.only_a, *pairing.only_b)), default=0)
    for count in range(min(depth, 16), 1, -1):
        endings = {t: "/".join(t.label.split("/")[-count:]) for t in (*pairing.only_a, *pairing.only_b)}
        pairing.match(endings.get, uniquely=True)


def _kind(tensor: Tensor) -> Hashable:
    """None for what is no part of the model itself: such tensors are alike in too many ways to pair by order."""
    return None if is_training_state(tensor) else tensor.shape


def _match_order(pairing: Pairing[Tensor]) -> list[Pair]:
    def layer(tensor: Tensor) -> str:
        return unnumbered(tensor.label.rpartition("/")[0].rpartition("/")[2])

    # Some formats order layers only within a class, so those that tell their class go first.
    by_class = pairing.match(lambda t: None if _kind(t) is None else (layer(t), _variable(t), t.shape))
    return by_class + pairing.match(lambda t: None if _kind(t) is None else (_variable(t), t.shape))


def _match_renamed(pairing: Pairing[Tensor]) -> list[Pair]:
    renamed = pair_renamed(pairing.only_a, pairing.only_b, {}) if pairing.is_open else {}
    return [pair for pair, by_order in renamed.items() if pairing.add(*pair) and by_order]


def _match_shifted(pairing: Pairing[Tensor]) -> None:
    """Where equal names mislead: an inserted layer shifts positional keys, and a second build the layers' numbers."""
    sides = pairing.only_a, pairing.only_b
    same_names, same_labels = (
        set(map(get, sides[0])) == set(map(get, sides[1])) for get in (attrgetter("name"), attrgetter("label"))
    )
    if not same_names and not same_labels:
        pairing.match_in_order(lambda tensor: (unnumbered(tensor.label), tensor.shape))
    if same_labels or not same_names:
        pairing.match(lambda tensor: (tensor.label, tensor.shape))


def _is_same(x: Tensor, y: Tensor) -> bool:
    return x.name == y.name and x.readable_name == y.readable_name and x.shape == y.shape


def pair_tensors(a: WeightSet, b: WeightSet) -> tuple[Pairing[Tensor], list[Pair]]:
    """The pairs, and those of them that rest on order and shape alone."""
    if a.naming == b.naming and len(a.tensors) == len(b.tensors) and all(map(_is_same, a.tensors, b.tensors)):
        pairing = Pairing[Tensor]((), ())  # two saves of one model, by far the most common case
        pairing.pairs.update(zip(a.tensors, b.tensors, strict=True))
        return pairing, []
    pairing, by_order = Pairing(a.tensors, b.tensors), []
    if a.naming == b.naming:
        _match_shifted(pairing)
    if a.naming == b.naming or {a.naming, b.naming} == {"frozen", "names"}:
        pairing.match(lambda tensor: tensor.name)
    if a.naming == b.naming:
        pairing.match(lambda tensor: (tensor.label, tensor.shape))
        by_order = _match_renamed(pairing)
        _match_endings(pairing)
        by_order += pairing.match(lambda tensor: (unnumbered(tensor.label), tensor.shape))
        return pairing, by_order + _match_order(pairing)
    if not (a.has_own_labels and b.has_own_labels):
        by_order = _match_order(pairing)
    pairing.match(lambda tensor: tensor.label)
    pairing.match(lambda tensor: (modern(tensor.label.split("/")), tensor.shape), uniquely=True)
    _match_endings(pairing)
    by_order += _match_order(pairing) + pairing.match(_kind)
    return pairing, [(x, y) for x, y in by_order if x.label != y.label]


def is_ported(a: Artifact, b: Artifact) -> bool:
    """Whether names cannot pair them. They can between two files of one format, unless one was converted."""
    if a.format != b.format or not a.format.is_port:
        return a.format.is_port or b.format.is_port
    alike = sum(
        name in b.tensors and bool(tensor.quantization) == bool(b.tensors[name].quantization)
        for name, tensor in a.tensors.items()
    )
    encodings = ({(t.dtype, bool(t.quantization)) for t in side.tensors.values() if t.uses} for side in (a, b))
    return 2 * alike < min(len(a.tensors), len(b.tensors)) or next(encodings) != next(encodings)
