"""Which optimizer left its state in an artifact."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from ckptscope.model.artifact import Artifact
from ckptscope.model.object_graph import OPTIMIZER_SLOT, readable_key

_KNOWN = (
    "Adadelta", "Adafactor", "AdagradDA", "Adagrad", "Adamax", "AdamW", "LazyAdam", "Nadam", "Adam", "Ftrl", "Lamb",
    "LARS", "Lion", "Momentum", "Muon", "ProximalAdagrad", "RMSprop", "SGD",
)  # fmt: skip
_BY_LOWER_CASE = {name.lower(): name for name in _KNOWN}
_BY_SLOT = {
    "m": "Adam", "v": "Adam", "adam_m": "Adam", "adam_v": "Adam", "rms": "RMSprop", "linear": "Ftrl",
    "accum_grad": "Adadelta", "accumulator": "Adagrad", "momentum": "SGD with momentum",
}  # fmt: skip
_SAMPLED_SLOTS = 200


def _known(text: str) -> str | None:
    return _BY_LOWER_CASE.get(re.sub(r"(Optimizer)?(_\d+)?$|_", "", text).lower())


def _stored_names(artifact: Artifact) -> Iterator[str]:
    """Names that may hold the optimizer's class, the most reliable first."""
    if keras := artifact.keras:
        yield keras.optimizer_class
        yield from (layer.name for layer in reversed(keras.layers) if "optimizer" in layer.group)
    owned = list(islice((t for t in artifact.tensors.values() if t.role == "optimizer"), _SAMPLED_SLOTS))
    keys = {tensor.name for tensor in owned}
    for node in artifact.object_graph.nodes if artifact.object_graph and keys else ():
        for attribute in node.attributes:
            if attribute.key in keys:
                yield from attribute.full_name.split("/")[:2]
    for tensor in owned:
        if not artifact.object_graph:
            parts = tensor.name.split("/")
            yield from parts[1:3] if artifact.keras else parts[-1:]
        yield tensor.verdict.optimizer or ""


def optimizer_name(artifact: Artifact) -> str | None:
    """The class where the artifact tells it, else the family that its slots suggest, else its user's name for it."""
    if name := next(filter(None, map(_known, _stored_names(artifact))), None):
        return name
    slots = Counter(
        readable_key(tensor.name).rpartition("/")[2]
        for tensor in artifact.tensors.values()
        if tensor.purpose == "slot" and (OPTIMIZER_SLOT in tensor.name or "adam_" in tensor.name)
    )
    own_names = (tensor.verdict.optimizer for tensor in artifact.tensors.values() if tensor.purpose == "slot")
    return next((family for slot, family in _BY_SLOT.items() if slot in slots), None) or next(own_names, None)
