"""Each weight's error in a port, beside the step of its quantization."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ckptscope.analyzers.diff.result import PortPair
from ckptscope.render.blocks import Picture

_TONES = {"faithful": "changed", "omitted": "warning", "unknown": "warning"}
_WORDS = {"changed": "faithful", "warning": "left out or not settled", "error": "not faithful"}


def _measured(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _column(pair: PortPair) -> tuple[str, float | None, float | None, str]:
    error = "" if pair.error is None else f", largest error {pair.error:.3g}"
    how = f" ({pair.transform})" if pair.transform not in ("", "none") else ""
    told = f"{pair.label}: {pair.verdict}{error}{how}"
    return _TONES.get(pair.verdict, "error"), _measured(pair.error), _measured(pair.step), told


def port_errors(pairs: Sequence[PortPair]) -> Picture | None:
    columns = [_column(pair) for pair in pairs]
    legend = [(tone, word) for tone, word in _WORDS.items() if any(column[0] == tone for column in columns)]
    return Picture("errors", {"tensors": columns, "legend": legend}) if columns else None
