"""A table in a terminal."""

from __future__ import annotations

from ckptscope.render.blocks import Table
from ckptscope.render.cells import Cell, Meter
from ckptscope.render.escaping import printable, shortened
from ckptscope.render.text_plot import sparkline

_NARROWEST_COLUMN = 12
_METER_WIDTH = 20
_GAP = 2


def _spelled(cell: Cell, screen_width: int) -> str:
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, Meter):
        width = int(screen_width * cell.screen_share) if cell.screen_share else _METER_WIDTH
        return "█" * round(width * cell.share) or ("▏" if cell.part else "")
    return sparkline(cell.values, cell.low)


def _title_widths(titles: list[str], body: list[list[str]]) -> list[int]:
    return [len(title) + _GAP for title in titles] or [0] * len(body[0])


def _fitted(titles: list[str], body: list[list[str]], screen_width: int) -> list[int]:
    room = screen_width - _GAP * len(body[0])
    floors = _title_widths(titles, body)
    columns = zip(floors, zip(*body, strict=True), strict=True)
    widths = [max(floor, min(room, max(map(len, column)))) for floor, column in columns]
    while sum(widths) > room:
        spare = [width - max(floor, _NARROWEST_COLUMN) for width, floor in zip(widths, floors, strict=True)]
        if max(spare) <= 0:
            break
        widths[spare.index(max(spare))] -= 1
    return widths


def table_lines(table: Table, screen_width: int, may_shorten: bool) -> list[str]:
    """With `may_shorten`, the widest columns are shortened to fit, and on a narrow screen some are left out."""
    body = [[_spelled(cell, screen_width) for cell in row] for row in table.rows]
    titles = list(map(printable, table.headers)) if table.headers_in_text else []
    sides = list(table.align.ljust(len(body[0])))
    while may_shorten:
        widths = _fitted(titles, body, screen_width)
        if sum(widths) + _GAP * len(widths) <= screen_width or len(widths) < 3:
            body = [list(map(shortened, row, widths)) for row in body]
            break
        # The first column names a row and the last ones conclude it.
        for row in (titles, sides, *body):
            del row[1:2]
    columns = zip(_title_widths(titles, body), zip(*body, strict=True), strict=True)
    widths = [max(floor, *map(len, column)) for floor, column in columns]

    def line(row: list[str]) -> str:
        cells = zip(row, widths, sides, strict=True)
        return "".join(" " * _GAP + (text.rjust if side == ">" else text.ljust)(width) for text, width, side in cells)

    return [line(row).rstrip() for row in (titles, *body) if row]
