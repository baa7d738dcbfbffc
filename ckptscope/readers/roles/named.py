"""Roles in a name-based checkpoint, with its graph where there is one, and in a frozen graph."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property

from ckptscope.model.graph import Graph
from ckptscope.model.names import without_suffixes
from ckptscope.model.role import UNCLASSIFIED, Verdict
from ckptscope.model.tensor import Tensor
from ckptscope.readers.roles import names
from ckptscope.readers.roles.graph_evidence import Evidence, gather_evidence, looked_up_nodes, without_partition

_SLOT = re.compile(
    rf"(?:(?:{names.OPTIMIZERS})(?:optimizer)?|adam_[mv]|lamb_[mv]|accum_grad|adamweightdecay\w*)(?:_\d+)?",
    re.IGNORECASE,
)
_APPLY_AFFIXES = re.compile(r"^(Resource)?(Sparse)?Apply(Centered)?|V2$")
_FLAT_SLOT = re.compile(r"(.+)_slot_(?:v|m|vr|vc)")
_AVERAGE = re.compile(r"(.*?)/(?:ExponentialMovingAverage|EMA|ema|MovingAvg)(?:_\d+)?(?:/biased|/local_step)?")
_OPTIMIZER_SCALAR = re.compile(r"(?:^|/)(?:beta[12]_power|current_loss_scale|good_steps)(?:_\d+)?$")
_KERAS_SETTINGS = ("lr", "learning_rate", "decay", "beta_1", "beta_2", "rho", "momentum")
_KERAS_TRAINING = re.compile(r"training(?:_\d+)?/([^/]+?)(?:_\d+)?/(.+)")
_ANONYMOUS_SLOT = re.compile(r"(Variable|m|v|vhat|accumulator|moment)(_\d+)*")
# Cheap, and matches every name that one of the rules for whole names could.
_WORTH_A_LOOK = re.compile(r"_slot_|verage|EMA|/ema|MovingAvg|^training|-(?:keys|values|state)$")
_TRAINABLE = Verdict("weight", "", "the graph lists it as trainable")
_LOOKED_UP = Verdict("weight", "embedding", "the graph looks rows of it up")
_NAMED_SLOT = Verdict("optimizer", "slot", "a weight's name and shape, with a slot's suffix")
_LONGEST_SHAPE = 16


def classify(tensors: dict[str, Tensor], graph: Graph | None) -> None:
    evidence = gather_evidence(graph) if graph else Evidence()
    _Rules(tensors, evidence).apply()


def classify_constants(tensors: dict[str, Tensor], graph: Graph) -> None:
    looked_up = set(looked_up_nodes(graph))
    for name, tensor in tensors.items():
        if tensor.dtype in ("int32", "int64", "bool", "string") and tensor.elements <= _LONGEST_SHAPE:
            tensor.verdict = Verdict("bookkeeping", "config", "a shape, an axis or another setting of an op")
        else:
            tensor.verdict = _model_variable(tensor, name in looked_up, UNCLASSIFIED)


def _model_variable(tensor: Tensor, is_looked_up: bool, default: Verdict) -> Verdict:
    if is_looked_up and len(tensor.shape) == 2:
        return _LOOKED_UP
    verdict = names.model_variable(tensor, tensor.name)
    return default if verdict is UNCLASSIFIED else verdict


class _Rules:
    def __init__(self, tensors: dict[str, Tensor], evidence: Evidence) -> None:
        self._tensors, self._evidence = tensors, evidence
        scalars = [name for name, tensor in tensors.items() if not tensor.shape]
        self._slot_suffixes = {key.rpartition("/")[2] for key in evidence.slots}
        self._keras_scopes = {
            scope
            for scope, _, last in (name.rpartition("/") for name in scalars)
            if last in ("iterations", "iter") and scope and self._is_keras_optimizer(scope)
        }
        self._keras_classes = {re.sub(r"_\d+$", "", scope.rpartition("/")[2]) for scope in self._keras_scopes}
        self._has_adam = any("beta1_power" in name for name in scalars)
        self._owners: names.Owners | None = None
        self._is_slot_name: dict[str, bool] = {}

    def _is_keras_optimizer(self, scope: str) -> bool:
        return sum(f"{scope}/{setting}" in self._tensors for setting in _KERAS_SETTINGS) >= 2

    def apply(self) -> None:
        tensors, evidence, is_slot_name = self._tensors, self._evidence, self._is_slot_name.get
        listed = {*evidence.trained, *evidence.slots, *evidence.steps, *evidence.trainable}
        for name, tensor in tensors.items():
            scope, _, last = name.rpartition("/")
            # Most keys are plain slots, and this spares them the searches of `_verdict`.
            owner = tensors.get(scope) if is_slot_name(last) and name not in listed else None
            if owner and owner.shape == tensor.shape and tensor.shape:
                tensor.slot_of, tensor.verdict = owner.name, _NAMED_SLOT
            else:
                tensor.verdict = self._verdict(name, scope, last, tensor)

    def _verdict(self, name: str, scope: str, last: str, tensor: Tensor) -> Verdict:
        evidence = self._evidence
        if name in evidence.trained:
            return _model_variable(tensor, name in evidence.looked_up, _TRAINABLE)
        if name in evidence.slots:
            tensor.slot_of, op = evidence.slots[name]
            return Verdict("optimizer", "slot", f"{op} updates it along with the weight", _APPLY_AFFIXES.sub("", op))
        if name in evidence.steps:
            return Verdict("bookkeeping", "step", "the graph lists it as the global step")
        verdict = None if tensor.shape else self._scalar(name, scope, tensor)
        if not verdict and _WORTH_A_LOOK.search(name):
            verdict = self._by_whole_name(name, tensor)
        if verdict:
            return verdict
        if name in evidence.trainable:
            return _model_variable(tensor, name in evidence.looked_up, _TRAINABLE)
        return self._companion(scope, last, tensor) or _model_variable(tensor, name in evidence.looked_up, UNCLASSIFIED)

    def _scalar(self, name: str, scope: str, tensor: Tensor) -> Verdict | None:
        if scope in self._keras_scopes and name.rpartition("/")[2] in (*_KERAS_SETTINGS, "iterations", "iter"):
            return names.optimizer_variable(tensor, name, "a setting in a Keras optimizer's scope")
        if name in self._evidence.trainable:
            return None
        if _OPTIMIZER_SCALAR.search(name):
            return names.optimizer_variable(tensor, name, "an optimizer's scalar, by its name")
        if name in self._evidence.settings and not names.is_counter(tensor):
            return names.optimizer_variable(tensor, name, f"{self._evidence.settings[name]} reads it")
        base = re.sub(r"/(biased|local_step)$", "", name)
        if self._is_debiased(base):
            return names.average("part of a moving average that corrects its bias")
        return None

    def _is_debiased(self, base: str) -> bool:
        return f"{base}/biased" in self._tensors and f"{base}/local_step" in self._tensors

    def _by_whole_name(self, name: str, tensor: Tensor) -> Verdict | None:
        if self._is_keras_slot(name, tensor):
            tensor.slot_of = self._keras_owner(tensor)
            return names.optimizer_variable(tensor, name, "it lies in the scope where Keras makes slots")
        if name in self._evidence.trainable:
            return None
        match = _AVERAGE.fullmatch(name)
        if match and (self._owner(match[1]) or "ExponentialMovingAverage" in name):
            tensor.slot_of = self._owner(match[1])
            return names.average("a moving average, by its name")
        if (match := _FLAT_SLOT.fullmatch(name)) and match[1] in self._tensors:
            tensor.slot_of = match[1]
            return Verdict("optimizer", "slot", "a weight's name with a slot's suffix")
        if name.endswith("-state") and tensor.dtype == "variant":
            return Verdict("state", "iterator", "an input pipeline's position")
        table = name.rpartition("-")[0]
        if name in self._evidence.other_saveables or {f"{table}-keys", f"{table}-values"} <= self._tensors.keys():
            return Verdict("state", "table", "the contents of a lookup table")
        return None

    def _is_keras_slot(self, name: str, tensor: Tensor) -> bool:
        match = _KERAS_TRAINING.fullmatch(name)
        if not match or not (match[1] in self._keras_classes or _SLOT.fullmatch(match[1])):
            return False
        # Keras made these as trainable variables, but a layer's own weights never have such names.
        if _ANONYMOUS_SLOT.fullmatch(match[2]):
            return True
        is_trainable = name in self._evidence.trainable
        return not is_trainable and (match[1] in self._keras_classes or match[2].rpartition("/")[0] in self._tensors)

    def _keras_owner(self, slot: Tensor) -> str | None:
        if self._owners is None:
            self._owners = names.Owners((n, t) for n, t in self._tensors.items() if not _KERAS_TRAINING.fullmatch(n))
        return self._owners.of(slot, slot.name)

    def _owner(self, scope: str) -> str | None:
        """The variable that a slot is named after. The scope in which the optimizer ran may stand before its name."""
        if scope in self._tensors:
            return scope
        scope = without_partition(scope)
        while scope and scope not in self._tensors:
            scope = scope.partition("/")[2]
        return scope or None

    @cached_property
    def _companions(self) -> Counter[str]:
        """How many variables have one of their own shape under their name, by its last name. All count under ""."""
        counts: Counter[str] = Counter()
        for name, tensor in self._tensors.items():
            scope, _, last = name.rpartition("/")
            if (owner := self._tensors.get(scope)) and owner.shape == tensor.shape:
                counts[last] += 1
            elif tensor.shape and names.model_variable(tensor, name).role == "weight":
                counts[""] += 1
        return counts

    def _is_beside_most_weights(self, last: str) -> bool:
        return without_suffixes(last) != "mask" and 2 * self._companions[last] > self._companions[""]

    def _companion(self, scope: str, last: str, tensor: Tensor) -> Verdict | None:
        """A variable that is named after another one."""
        if (is_slot := self._is_slot_name.get(last)) is None:
            is_slot = self._is_slot_name[last] = last in self._slot_suffixes or bool(_SLOT.fullmatch(last))
        owner = self._owner(scope) if is_slot else scope if scope in self._tensors else None
        if owner is None:
            return None
        fits = self._tensors[owner].shape == tensor.shape
        # An Adam with a name of its own still numbers its second slot.
        twin = f"{scope}/{last[:-2] if last.endswith('_1') else last + '_1'}"
        if fits and (is_slot or (twin in self._tensors and (self._has_adam or self._is_beside_most_weights(last)))):
            tensor.slot_of = owner
            name = "Adam" if self._has_adam else without_suffixes(last)
            return _NAMED_SLOT if is_slot else _NAMED_SLOT._replace(optimizer=name)
        if fits and last in ("biased", "mask"):
            return Verdict("state", "statistic", f"it is kept beside {owner}, but not by a known optimizer")
        if fits and self._evidence.trainable:
            return Verdict("state", "statistic", f"it is kept beside {owner}, and is not trainable")
        return None
