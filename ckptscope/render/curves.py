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


def columns(points: Sequence[tuple[int, float]], width: int) -> list[float]:
    """One value a column, evenly spaced in steps: the mean of its points, or a line between its neighbours."""
    first, last = min(step for step, _ in points), max(step for step, _ in points)
    if first == last:
        points, first, last = list(enumerate(value for _, value in points)), 0, max(len(points) - 1, 1)
    buckets: dict[int, list[float]] = {}
    for step, value in points:
        buckets.setdefault(round((step - first) * (width - 1) / (last - first)), []).append(value)
    means = {column: sum(value / len(values) for value in values) for column, values in sorted(buckets.items())}
    drawn: list[float] = []
    for column, mean in means.items():
        before, count = drawn[-1] if drawn else mean, column + 1 - len(drawn)
        after = mean if math.isfinite(mean) else before
        drawn += [before * (1 - n / count) + after * n / count for n in range(1, count)] + [mean]
    return drawn


def thinned(points: Sequence[tuple[int, float]], stretches: int) -> Sequence[tuple[int, float]]:
    """The lowest and the highest point of each stretch, and its first that is not finite, so that no spike is lost."""
    size = math.ceil(len(points) / stretches)
    if size <= 2:
        return points
    kept = {0, len(points) - 1}
    for start in range(0, len(points), size):
        stretch = list(enumerate(points[start : start + size], start))
        if finite := [(value, number) for number, (_, value) in stretch if math.isfinite(value)]:
            kept.update([min(finite)[1], max(finite)[1]])
        kept.update([number for number, (_, value) in stretch if not math.isfinite(value)][:1])
    return [points[number] for number in sorted(kept)]


def utc_time(seconds: float | None) -> str:
    """Empty where a file stores no date that a calendar has."""
    if seconds is None or not 0 <= seconds < _YEAR_9999:
        return ""
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%d %H:%M")
