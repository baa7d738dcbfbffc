"""Tables as CSV in which names stay text in a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence

from ckptscope.render.escaping import printable

Cell = str | int | float | None

# What a spreadsheet runs as a formula, or turns into a number, a date or a truth value, quoted or not.
_REINTERPRETED = re.compile(
    r"""\s*(
        [=+\-@'＝＋－＠].*
        | [$(.,]*\d[\d\s.,:/\-%)]*(e[+-]?\d+|[ap]m|t[\d:.]+z?)?
        | (\d+[\s/-]*)?(jan|feb|mar(ch)?|apr(il)?|may|june?|july?|aug|sept?|oct|nov|dec)[\s/-]*\d[\d\s,/-]*
        | \d+[\s/-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)
        | true | false
    )\s*""",
    re.IGNORECASE | re.VERBOSE,
)
_LONGEST_VALUE = 40


def _guarded(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return "'" + text if _REINTERPRETED.fullmatch(text.lstrip()[:_LONGEST_VALUE]) else text


def csv_bytes(headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    """UTF-8 with every string quoted. Pass numbers as numbers, and None for an empty cell.

    A string that a spreadsheet would reinterpret gets a leading apostrophe. Excel needs a byte order mark to read
    anything beyond ASCII, so only such a table has one.
    """
    stream = io.StringIO()
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_guarded, headers))
    writer.writerows(map(_guarded, row) for row in rows)
    text = stream.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
