"""What the names that TensorFlow and Keras give their variables mean."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable

from ckptscope.formats.dtypes import is_integer
from ckptscope.model.role import UNCLASSIFIED, Purpose, Verdict
from ckptscope.model.tensor import Tensor

OPTIMIZERS = (
    "adadelta|adafactor|adagrad|adagradda|adam|adamax|adamw|adam_w|ftrl|lamb|lars|lazyadam|lion|momentum|muon|nadam|"
    "proximaladagrad|rmsprop|sgd|loss_scale_optimizer"
)
_STATISTICS: dict[str, Purpose] = {
    **dict.fromkeys(("moving_mean", "running_mean", "pop_mean"), "moving_mean"),
    **dict.fromkeys(("moving_variance", "moving_var", "running_var", "running_std", "pop_var"), "moving_variance"),
    **dict.fromkeys(("moving_stddev", "renorm_mean", "renorm_stddev", "renorm_mean_weight"), "statistic"),
    **dict.fromkeys(("renorm_stddev_weight", "accum_mean", "accum_variance"), "statistic"),
}
_STATISTIC = re.compile(rf"(?:^|[/_])({'|'.join(_STATISTICS)})(?:_\d+)?(?::0)?$")
_RNG = re.compile(r"(?:^|/)(?:_state_var|StateVar|seed_generator_state)(?:_\d+)?(?::0)?$")
_METRIC_VALUES = (
    "total",
    "count",
    "true_positives",
    "true_negatives",
    "false_positives",
    "false_negatives",
    "total_cm",
)
_STEP = re.compile(r"(?:^|/)_?(?:global_|train(?:ing)?_)?steps?(?:_\d+)?$", re.IGNORECASE)
_HINT = re.compile("moving_|running_|pop_|renorm_|accum_|[sS]tate|[eE]mbed|wte|wpe")
_EMBEDDING = re.compile(
    r"(?:embed[^/]*|(?:^|/)w[tp]e)(?:/(?:weights?|W|table|kernel|Variable|part_\d+))?(?::0)?$", re.I
)
EMBEDDING = Verdict("weight", "embedding", "a table of vectors, by its name")


def is_counter(tensor: Tensor) -> bool:
    return not tensor.shape and is_integer(tensor.dtype)


def is_metric_value(name: str) -> bool:
    return name in _METRIC_VALUES


def model_variable(tensor: Tensor, name: str) -> Verdict:
    """The verdict on a variable that no optimizer owns. `name` is the variable's own."""
    if is_counter(tensor):
        return Verdict("bookkeeping", "step" if _STEP.search(name) else "counter", "an integer scalar")
    if not _HINT.search(name):
        return UNCLASSIFIED
    if match := _STATISTIC.search(name):
        return Verdict("state", _STATISTICS[match[1]], f"a normalization layer's {match[1]}")
    if _RNG.search(name) and is_integer(tensor.dtype):
        return Verdict("state", "rng", "a random generator's state")
    return EMBEDDING if len(tensor.shape) == 2 and _EMBEDDING.search(name) else UNCLASSIFIED


def optimizer_variable(tensor: Tensor, name: str, evidence: str) -> Verdict:
    """The verdict on a variable that an optimizer owns."""
    last = re.sub(r"(_\d+)?(:0)?$", "", name.rpartition("/")[2]).lstrip("_")
    purpose: Purpose = "slot"
    if "loss_scale" in last or last in ("good_steps", "dynamic_scale", "step_counter"):
        purpose = "loss_scale"
    elif is_counter(tensor) or (not tensor.shape and last in ("iter", "iteration", "iterations")):
        purpose = "iterations"
    elif not tensor.shape:
        purpose = "learning_rate" if last in ("lr", "learning_rate", "current_learning_rate") else "hyperparameter"
    return Verdict("optimizer", purpose, evidence)


def average(evidence: str) -> Verdict:
    return Verdict("state", "average", evidence)


class Owners:
    """Finds the weight behind a Keras optimizer's variable, from its name or else from a shape that only one has."""

    def __init__(self, weights: Iterable[tuple[str, Tensor]]) -> None:
        self._by_name: dict[str, list[Tensor]] = defaultdict(list)
        self._by_shape: dict[object, list[Tensor]] = defaultdict(list)
        for name, weight in weights:
            self._by_name[name.removesuffix(":0").replace("/", "_")].append(weight)
            self._by_shape[weight.shape].append(weight)

    def of(self, slot: Tensor, name: str) -> str | None:
        """`name` is like `Adam/m/dense/kernel`, `Adam/dense/kernel/m` or `adam/dense_kernel_momentum`."""
        parts = name.removesuffix(":0").split("/")
        for first in range(min(len(parts), 4)):
            stem = "_".join(parts[first:])
            for _ in range(3):
                if len(found := self._by_name.get(stem, [])) == 1:
                    return found[0].name
                stem = stem.rpartition("_")[0]
        same_shape = self._by_shape.get(slot.shape, [])
        return same_shape[0].name if len(same_shape) == 1 and slot.shape else None
