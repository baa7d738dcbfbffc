"""The result of `show`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from ckptscope.analyzers.show.selection import Selection
from ckptscope.errors import LimitError, UsageError
from ckptscope.findings import codes
from ckptscope.formats.dtypes import Shape, is_float
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.role import TensorRole
from ckptscope.model.tensor import Tensor
from ckptscope.weights.statistics import Bin, Statistics, as_real, histogram, statistics

if TYPE_CHECKING:
    from numpy.typing import NDArray

MAX_VALUES = 1_000_000
MAX_BINS = 1000
_PREVIEW = 64
_STRINGS_AT_ONCE = 4096


@dataclass(frozen=True)
class Shown:
    MAIN_TABLE: ClassVar[str] = "histogram"

    summary: str
    name: str
    label: str
    dtype: str
    shape: Shape
    role: TensorRole
    evidence: str
    slot_of: str | None
    bytes: int
    index: str | None
    selected_shape: tuple[int, ...]  # values, statistics and histogram are those of this part
    values: tuple[bool | int | float | str, ...]  # flat, in C order; complex numbers are spelled as text
    values_omitted: int
    statistics: Statistics | None
    histogram: tuple[Bin, ...]


def _arrays(tensor: Tensor) -> Iterator[NDArray[Any]]:
    import numpy as np

    if tensor.is_numeric:
        yield from tensor.arrays()
        return
    elements = tensor.strings()
    while batch := list(itertools.islice(elements, _STRINGS_AT_ONCE)):
        yield np.array(batch, dtype=object)


def _plain(array: NDArray[Any], dtype: str) -> list[Any]:
    if dtype == "string":
        return [element.decode("utf-8", "backslashreplace") for element in array]
    if dtype == "variant":
        return [f"<variant of {len(element):,} bytes>" for element in array]
    if dtype.startswith("complex"):
        return [str(number) for number in array]
    plain: list[Any] = (as_real(array) if is_float(dtype) else array).tolist()
    return plain


def _keeping_first(arrays: Iterable[NDArray[Any]], dtype: str, count: int, kept: list[Any]) -> Iterator[NDArray[Any]]:
    for array in arrays:
        kept += _plain(array[: count - len(kept)], dtype)
        yield array


def show_tensor(artifact: Artifact, name: str, index: str | None, bins: int, all_values: bool) -> Analysis[Shown]:
    tensor = artifact.find_tensor(name)
    if not 1 <= bins <= MAX_BINS:
        raise UsageError(artifact.path, f"the number of bins must lie between 1 and {MAX_BINS:,}")
    selection = Selection(tensor, index)
    if all_values and selection.elements > MAX_VALUES:
        cause = f"{tensor.label} has more than the {MAX_VALUES:,} values that can be listed; take a slice, or export it"
        raise LimitError(artifact.path, cause)
    values: list[Any] = []
    chosen = _keeping_first(
        selection.pick(_arrays(tensor)), tensor.dtype, MAX_VALUES if all_values else _PREVIEW, values
    )
    found = statistics(array for array in chosen if tensor.is_numeric)
    counts: tuple[Bin, ...] = ()
    if found.min is not None and found.max is not None and found.min < found.max:
        counts = histogram(selection.pick(tensor.arrays()), found.min, found.max, bins)
    shown = Shown(
        _summary(tensor, index, selection, values, found),
        tensor.name,
        tensor.label,
        tensor.dtype,
        tensor.shape,
        tensor.role,
        tensor.verdict.evidence,
        tensor.slot_of,
        tensor.nbytes,
        index,
        selection.shape,
        tuple(values),
        selection.elements - len(values),
        found if tensor.is_numeric else None,
        counts,
    )
    findings = []
    if found.nans or found.infinities:
        message = f"{tensor.label} holds {found.nans:,} NaN and {found.infinities:,} infinite values."
        findings.append(
            codes.NON_FINITE.saying(
                message, [tensor.name], wording.command("verify", artifact.path), severity="warning"
            )
        )
    return Analysis(shown, tuple(findings))


def _summary(tensor: Tensor, index: str | None, selection: Selection, values: list[Any], found: Statistics) -> str:
    subject = f"{tensor.label}[{index.strip().strip('[]')}]" if index else tensor.label
    if not selection.shape and tensor.is_numeric and values:
        return (
            f"{subject} is {values[0]:.9g} ({tensor.dtype})."
            if isinstance(values[0], float)
            else f"{subject} is {values[0]} ({tensor.dtype})."
        )
    spread = ""
    if found.min is not None:
        spread = (
            f", all {found.min:.4g}"
            if found.min == found.max and not found.nans + found.infinities
            else f", from {found.min:.4g} to {found.max:.4g}"
        )
    return f"{subject} is {tensor.dtype}, {wording.shape_text(selection.shape)}{spread}."
