"""Whether values that are stored as they were written make sense."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ckptscope.analyzers.verify.result import SuspiciousTensor
from ckptscope.findings import codes
from ckptscope.findings.code import named
from ckptscope.formats.dtypes import is_float
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.model.tensor import Tensor
from ckptscope.weights.extremes import Extremes
from ckptscope.weights.quantizing import flushed_share
from ckptscope.weights.relevance import is_divergence, must_be_finite

# Trained weights stay far below this, and a flip of an exponent's highest bits lands far above.
ABSURD_WEIGHT = 1e12
ABSURD_STATE = 1e30  # variances and accumulators are squares
_SMALLEST_KERNEL = 16
# Few kernels reach this, and only those are read a second time.
_LEAST_OUTLIER, _SMALLEST_QUANTIZED = 8, 256
_KERNEL = re.compile(r"kernel|embedding|(^|[/_])(weights?|w|filters?)(_\d+)?(:0)?$|/vars/0$", re.IGNORECASE)
_STARTS_AT_ZERO = re.compile(r"lora|linear[/_]model|zero", re.IGNORECASE)
_SQUARES = re.compile(r"(/Adam_1|/v|/vhat|[/_]velocity|/RMSProp|/Adagrad|/rms|/accumulator|/adam_v)(:0)?$")
PROBLEMS = (
    codes.NON_FINITE,
    codes.NON_FINITE_STATE,
    codes.NEGATIVE_VARIANCE,
    codes.ABSURD_MAGNITUDE,
    codes.ALL_ZERO_KERNEL,
    codes.STATISTICS_NEVER_UPDATED,
    codes.ZERO_RUN,
    codes.QUANTIZES_TO_ZERO,
)


def _non_finite(tensor: Tensor, extremes: Extremes, is_constant: bool) -> tuple[str, str]:
    counts = [f"{count:,} {name}" for count, name in ((extremes.nans, "NaN"), (extremes.infinities, "Inf")) if count]
    matters = is_divergence(tensor, extremes.nans, extremes.infinities, is_constant=is_constant)
    detail = f"{' and '.join(counts)} among {wording.counted(tensor.elements, 'value')}"
    return codes.NON_FINITE if matters else codes.NON_FINITE_STATE, detail


def _problems(tensor: Tensor, extremes: Extremes, is_constant: bool) -> Iterator[tuple[str, str]]:
    if extremes.nans or extremes.infinities:
        yield _non_finite(tensor, extremes, is_constant)
        return
    role, purpose = tensor.role, tensor.purpose
    if extremes.low < 0 and (purpose == "moving_variance" or (purpose == "slot" and _SQUARES.search(tensor.label))):
        yield codes.NEGATIVE_VARIANCE, f"down to {extremes.low:.3g}"
    if not (magnitude := extremes.magnitude):
        is_kernel = role == "weight" and len(tensor.shape) > 1 and tensor.elements >= _SMALLEST_KERNEL
        names = tensor.name, tensor.label
        if is_kernel and any(map(_KERNEL.search, names)) and not any(map(_STARTS_AT_ZERO.search, names)):
            yield codes.ALL_ZERO_KERNEL, f"all {tensor.elements:,} values are 0"
    elif magnitude > ABSURD_WEIGHT:
        is_learned = role == "weight" and tensor.elements > 1 and (not is_constant or _KERNEL.search(tensor.name))
        if is_learned or (role != "weight" and must_be_finite(tensor) and magnitude > ABSURD_STATE):
            yield codes.ABSURD_MAGNITUDE, f"reaches {magnitude:.3g}"
    elif magnitude > _LEAST_OUTLIER and role == "weight" and len(tensor.shape) > 1:
        is_kernel = tensor.elements >= _SMALLEST_QUANTIZED and (not is_constant or bool(_KERNEL.search(tensor.name)))
        if is_kernel and is_float(tensor.dtype) and (share := flushed_share(tensor, magnitude)):
            yield codes.QUANTIZES_TO_ZERO, f"beside {magnitude:.3g}, {share:.2%} of its values would become 0"


def suspect(tensor: Tensor, problem: str, detail: str) -> SuspiciousTensor:
    return SuspiciousTensor(tensor.name, tensor.label, tensor.role, problem, detail)


def _never_updated(scanned: list[tuple[Tensor, Extremes]]) -> Iterator[SuspiciousTensor]:
    """Beta starts at 0 too, so where it has moved, the layer was trained."""
    still = [tensor for tensor, found in scanned if tensor.purpose == "moving_mean" and found == Extremes()]
    by_label = {tensor.label.removesuffix(":0"): found for tensor, found in scanned} if still else {}
    for mean in still:
        scope = mean.label.rpartition("/")[0]
        beta, variance = by_label.get(f"{scope}/beta"), by_label.get(f"{scope}/moving_variance")
        if beta and beta.magnitude and variance and variance.high == 1:
            yield suspect(mean, codes.STATISTICS_NEVER_UPDATED, "all 0, though beta was trained")


def judge(extremes: Iterable[tuple[Tensor, Extremes]], *, are_constants: bool) -> list[SuspiciousTensor]:
    scanned = list(extremes)
    rows = [suspect(tensor, *found) for tensor, own in scanned for found in _problems(tensor, own, are_constants)]
    return [*rows, *_never_updated(scanned)]


def findings_for(suspects: Iterable[SuspiciousTensor]) -> Iterator[Finding]:
    groups = defaultdict(list)
    for row in suspects:
        groups[row.problem].append(row)
    for code, rows in groups.items():
        yield named(code)((row.name for row in rows), labels=[row.label for row in rows])
