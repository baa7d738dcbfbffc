"""What the terminal and the page both need to draw training curves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime, timezone

_OUTLIER_SPANS = 20
_YEAR_9999 = 253_402_300_799


def extent(values: Sequence[float]) -> tuple[float, float]:
    """The range to draw. It leaves out a few values so large that they would flatten the rest."""
    finite = sorted(filter(math.isfinite, values)) or [0.0]
    usual = finite[int(0.85 * len(finite))]
    ceiling = usual + _OUTLIER_SPANS * (usual - finite[0]) if usual > finite[0] else math.inf
    return finite[0], max(value for value in finite if value <= ceiling)


def utc_time(seconds: float | None) -> str:
    """Empty where a file stores no date that a calendar has."""
    if seconds is None or not 0 <= seconds < _YEAR_9999:
        return ""
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%d %H:%M")
