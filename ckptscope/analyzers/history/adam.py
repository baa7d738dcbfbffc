"""The step from the powers that TF1's Adam keeps: after n steps, `beta2_power` is beta2 to the power n + 1."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor
from ckptscope.weights.step import scalar_value

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_POWER = re.compile(r"(?:^|/)beta([12])_power(?:_\d+)?$")
# Tried where no graph gives the beta. The first is TensorFlow's default.
_USUAL_BETAS = {"1": (0.9, 0.5, 0.95, 0.99, 0.8), "2": (0.999, 0.99, 0.98, 0.997, 0.998, 0.9999, 0.95, 0.9)}
_LARGEST_BETA = 0.99999  # its powers take 8.7 million steps to underflow
_SMALLEST_NORMAL = 2.0**-126


class AdamStep(NamedTuple):
    step: int
    is_exact: bool  # else the least that it can be
    evidence: str


@lru_cache(16)
def _powers(beta: float) -> NDArray[np.float32]:
    """The stored value at each step, rounded to float32 after every multiplication, until it is flushed to zero."""
    import numpy as np

    count = int(1.01 * math.log(_SMALLEST_NORMAL) / math.log(beta)) + 2
    with np.errstate(under="ignore"):
        powers = np.multiply.accumulate(np.full(count, beta, np.float32), dtype=np.float32)
    return powers[powers >= _SMALLEST_NORMAL]


def step_from_power(power: float, beta: float) -> tuple[int, bool] | None:
    """The step and whether it is exact; None if this beta never gives this power, bit for bit."""
    if not 0 < beta <= _LARGEST_BETA or not 0 <= power < 1:
        return None
    powers = _powers(beta)
    if power < _SMALLEST_NORMAL:
        return len(powers), False
    steps = (powers == power).nonzero()[0]
    return (int(steps[0]), True) if len(steps) else None


def _stored_beta(artifact: Artifact, power: Tensor) -> float | None:
    """The power's initial value is beta itself."""
    graph = artifact.graph
    for suffix in ("/initial_value", "/Initializer/initial_value"):
        node = graph.nodes.get(power.name + suffix) if graph else None
        if graph and node is not None and (constant := graph.constant(node)):
            return scalar_value(constant)
    return None


def _from_tensor(artifact: Artifact, tensor: Tensor, which: str) -> AdamStep | None:
    if tensor.dtype != "float32" or (power := scalar_value(tensor)) is None:
        return None
    stored = _stored_beta(artifact, tensor)
    for beta in _USUAL_BETAS[which] if stored is None else (stored,):
        if found := step_from_power(power, beta):
            step, is_exact = found
            if is_exact:
                return AdamStep(step, True, f"{tensor.label} is {beta:.6g} to the power {step + 1:,}")
            given = f"with beta{which} = {beta:.6g}" if stored else f"if beta{which} is the default {beta}"
            return AdamStep(step, False, f"{tensor.label} has underflowed, which takes {step:,} steps {given}")
    return None


def adam_step(artifact: Artifact) -> AdamStep | None:
    """The step of the Adam that has come furthest."""
    by_optimizer: dict[str, list[AdamStep]] = {}
    for tensor in artifact.tensors.values():
        match = None if tensor.shape else _POWER.search(tensor.label)
        if match and (found := _from_tensor(artifact, tensor, match[1])):
            by_optimizer.setdefault(tensor.label[: match.start(1)] + tensor.label[match.end(1) :], []).append(found)
    best = [max(reversed(steps), key=lambda found: (found.is_exact, found.step)) for steps in by_optimizer.values()]
    return max(best, default=None)
