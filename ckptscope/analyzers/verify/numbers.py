"""Whether values that are stored as they were written make sense."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ckptscope.analyzers.verify.result import SuspiciousTensor
from ckptscope.analyzers.verify.tally import Tally
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.finding import Finding, Severity
from ckptscope.model.tensor import Tensor

# Trained weights stay far below this, and a flip of an exponent's highest bits lands far above.
ABSURD_WEIGHT = 1e12
ABSURD_STATE = 1e30  # variances and accumulators are squares
_SMALLEST_KERNEL = 16
_KERNEL = re.compile(r"kernel|embedding|(^|[/_])(weights?|w|filters?)(_\d+)?(:0)?$|/vars/0$", re.IGNORECASE)
_STARTS_AT_ZERO = re.compile(r"lora|linear[/_]model|zero", re.IGNORECASE)
_SQUARES = re.compile(r"(/Adam_1|/v|/vhat|[/_]velocity|/RMSProp|/Adagrad|/rms|/accumulator|/adam_v)(:0)?$")
_FEEDS_THE_MODEL = ("moving_mean", "moving_variance", "average", "slot")


class Problem(NamedTuple):
    severity: Severity
    says: str  # of some tensors
    fix: str


_EARLIER = "Go back to a checkpoint from before training diverged."
PROBLEMS: dict[str, Problem] = {
    codes.NON_FINITE: Problem("error", "NaN or Inf in", _EARLIER),
    codes.NON_FINITE_STATE: Problem(
        "note", "NaN or Inf, which may be meant there, in", "Nothing to do, unless the model computes with them."
    ),
    codes.NEGATIVE_VARIANCE: Problem("warning", "A negative variance, whose root is NaN, in", _EARLIER),
    codes.ABSURD_MAGNITUDE: Problem("warning", "Values too large to come from healthy training in", _EARLIER),
    codes.ALL_ZERO_KERNEL: Problem("warning", "Nothing but zeros in", "Check that these were initialized and trained."),
    codes.ZERO_RUN: Problem(
        "warning", "A run of zeros amid dense values, as a lost disk block leaves, in", "Compare with another copy."
    ),
}


def _non_finite(tensor: Tensor, tally: Tally, is_constant: bool) -> tuple[str, str]:
    counts = [f"{count:,} {name}" for count, name in ((tally.nans, "NaN"), (tally.infinities, "Inf")) if count]
    # Graphs hold infinities on purpose, as masks and bounds, and a lone NaN as a filler.
    is_meant = is_constant and (not tally.nans or tensor.elements == 1)
    matters = (tensor.role == "weight" or tensor.purpose in _FEEDS_THE_MODEL) and not is_meant
    detail = f"{' and '.join(counts)} among {wording.counted(tensor.elements, 'value')}"
    return codes.NON_FINITE if matters else codes.NON_FINITE_STATE, detail


def _problems(tensor: Tensor, tally: Tally, is_constant: bool) -> Iterator[tuple[str, str]]:
    if tally.nans or tally.infinities:
        yield _non_finite(tensor, tally, is_constant)
        return
    role, purpose, _ = tensor.verdict
    if tally.low < 0 and (purpose == "moving_variance" or (purpose == "slot" and _SQUARES.search(tensor.label))):
        yield codes.NEGATIVE_VARIANCE, f"down to {tally.low:.3g}"
    if not (magnitude := tally.magnitude):
        is_kernel = role == "weight" and len(tensor.shape) > 1 and tensor.elements >= _SMALLEST_KERNEL
        names = tensor.name, tensor.label
        if is_kernel and any(map(_KERNEL.search, names)) and not any(map(_STARTS_AT_ZERO.search, names)):
            yield codes.ALL_ZERO_KERNEL, f"all {tensor.elements:,} values are 0"
    elif magnitude > ABSURD_WEIGHT:
        is_learned = role == "weight" and tensor.elements > 1 and (not is_constant or _KERNEL.search(tensor.name))
        if is_learned or (purpose in _FEEDS_THE_MODEL and magnitude > ABSURD_STATE):
            yield codes.ABSURD_MAGNITUDE, f"reaches {magnitude:.3g}"


def suspect(tensor: Tensor, problem: str, detail: str) -> SuspiciousTensor:
    return SuspiciousTensor(tensor.name, tensor.label, tensor.role, problem, detail)


def judge(tallies: Iterable[tuple[Tensor, Tally]], *, are_constants: bool) -> list[SuspiciousTensor]:
    return [suspect(tensor, *found) for tensor, tally in tallies for found in _problems(tensor, tally, are_constants)]


def findings_for(suspects: Iterable[SuspiciousTensor]) -> Iterator[Finding]:
    groups = defaultdict(list)
    for row in suspects:
        groups[row.problem].append(row)
    for code, rows in groups.items():
        severity, says, fix = PROBLEMS[code]
        message = f"{says} {wording.counted(len(rows), 'tensor')}: {wording.listed(row.label for row in rows)}."
        yield Finding(code, severity, message, tuple(row.name for row in rows), fix)
