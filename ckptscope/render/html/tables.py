"""A table as the JSON that `assets/table.js` draws."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ckptscope.render.blocks import Table
from ckptscope.render.cells import Bytes, Cell, Marked, Meter, Number, Sparkline
from ckptscope.render.curves import extent


def _levels(line: Sparkline) -> list[float | None]:
    """From 0 to 1, with None for NaN or Inf."""
    low, high = extent(line.values)
    low = low if line.low is None else line.low
    # Halved, since the span of two doubles can overflow.
    span = high / 2 - low / 2 or 1
    return [round((min(v, high) / 2 - low / 2) / span, 2) if math.isfinite(v) else None for v in line.values]


def _cell(cell: Cell) -> Any:
    if isinstance(cell, Number):
        return [str(cell), cell.value if math.isfinite(cell.value) else None]
    if isinstance(cell, Marked):
        return {"text": str(cell), "status": cell.status}
    if isinstance(cell, Meter):
        return {"meter": round(cell.share, 4)}
    return {"spark": _levels(cell)} if isinstance(cell, Sparkline) else cell


def _kind(cells: Sequence[Cell], side: str) -> str:
    if any(isinstance(cell, Bytes) for cell in cells):
        return "bytes"
    if any(isinstance(cell, Meter | Sparkline) for cell in cells):
        return "figure"
    if side == ">":
        return "number"
    return "ranked" if any(isinstance(cell, Number) for cell in cells) else "text"


def table_json(table: Table, most_rows: int | None) -> dict[str, Any]:
    """A column with neither a header nor a cell is left out."""
    columns = list(zip(*table.rows[:most_rows], strict=True))
    headers, sides = table.headers or [""] * len(columns), table.align.ljust(len(columns))
    used = [number for number, cells in enumerate(columns) if headers[number] or any(cells)]
    return {
        "columns": [(headers[number], _kind(columns[number], sides[number])) for number in used],
        "rows": list(zip(*(map(_cell, columns[number]) for number in used), strict=True)),
        "total": len(table.rows),
    }
