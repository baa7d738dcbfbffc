"""Whether a model and its converted copy give the same outputs in a real TensorFlow."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.model.finding import Finding
from ckptscope.model.wording import shape_text

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Arrays = Mapping[str, NDArray[Any]]

# Other kernels add in another order. What that costs grows with the largest value, whatever the size of the result.
ABSOLUTE, RELATIVE, OF_LARGEST = 1e-4, 1e-3, 1e-5
_HALF_PRECISION_FACTOR = 20


@dataclass(frozen=True)
class Agreement:
    source_ran_in: str  # such as "Keras 2.2.4 on TensorFlow 1.13.1"
    copy_ran_in: str
    problem: str | None = None
    largest_difference: float = 0.0
    compared: tuple[str, ...] = ()  # outputs
    not_compared: tuple[str, ...] = ()  # outputs that are random, or not finite, in the source itself

    @property
    def agrees(self) -> bool:
        return self.problem is None

    def finding(self) -> Finding:
        ran: dict[str, Any] = {"source": self.source_ran_in, "copy": self.copy_ran_in}
        if self.problem:
            return codes.LIVE_DISAGREED(problem=self.problem, **ran)
        return codes.LIVE_AGREED(self.compared, difference=self.largest_difference, **ran)

    @property
    def unchecked(self) -> tuple[str, ...]:
        return tuple(
            f"the values of {name}, which are random or not finite in the source" for name in self.not_compared
        )


def _difference(expected: NDArray[Any], actual: NDArray[Any]) -> tuple[float, bool]:
    """The largest one, and whether rounding explains them all."""
    import numpy as np

    if "S" in (expected.dtype.kind, actual.dtype.kind):
        return 0.0, bool(np.array_equal(expected, actual))
    slack = _HALF_PRECISION_FACTOR if np.float16 in (expected.dtype, actual.dtype) else int(expected.dtype.kind in "fc")
    a, b = (np.asarray(values, np.result_type(values, np.float64)) for values in (expected, actual))
    floor = ABSOLUTE + OF_LARGEST * np.abs(a[np.isfinite(a)]).max(initial=0)
    is_close = np.isclose(b, a, slack * RELATIVE, slack * floor, equal_nan=True).all()
    both = np.isfinite(a) & np.isfinite(b)
    return float(np.abs(a[both] - b[both]).max(initial=0)), bool(is_close)


def _is_evidence(first: NDArray[Any], again: NDArray[Any]) -> bool:
    import numpy as np

    has_numbers = first.dtype.kind == "S" or bool(np.isfinite(first).any())
    return has_numbers and first.shape == again.shape and _difference(first, again)[1]


def compare_outputs(ran: Agreement, path: str, source: Arrays, source_again: Arrays, copy: Arrays) -> Agreement:
    """Fills in `ran`. Raises if no output of the source at `path` could show a wrong copy."""
    if set(source) != set(copy):
        return replace(ran, problem=f"the copy's outputs number {len(copy)}, and the source's {len(source)}")
    compared = tuple(name for name in source if _is_evidence(source[name], source_again[name]))
    ran = replace(ran, compared=compared, not_compared=tuple(name for name in source if name not in compared))
    for name, expected in source.items():
        if expected.shape != copy[name].shape and expected.shape == source_again[name].shape:
            shapes = f"{shape_text(copy[name].shape)}, not {shape_text(expected.shape)}"
            return replace(ran, problem=f"{name} has the shape {shapes}")
        if name in compared:
            difference, is_close = _difference(expected, copy[name])
            ran = replace(ran, largest_difference=max(ran.largest_difference, difference))
            if not is_close:
                return replace(ran, problem=f"{name} differs" + (f" by up to {difference:.3g}" if difference else ""))
    if not compared:
        raise UsageError(
            path, "gives only random, empty or non-finite outputs on these inputs, so --live proves nothing"
        )
    return ran
