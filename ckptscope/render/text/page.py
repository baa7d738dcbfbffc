"""A screen of text. Everything that goes onto it is escaped, and fitted to its width."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from ckptscope.model.wording import counted
from ckptscope.render.escaping import printable

Row = TypeVar("Row")
Style = Literal["bold", "dim", "red", "yellow", "green", "cyan"]
_CODES: dict[Style, int] = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_NARROWEST_COLUMN = 12
_GAP = 2


def shortened(text: str, width: int) -> str:
    """`text` without its middle, since names differ at both ends."""
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return text[:head] + "…" + text[head + 1 - width :]


def bar(part: float, whole: float, width: int = 20) -> str:
    filled = round(width * abs(part) / whole) if whole else 0
    return "█" * min(filled, width) or ("▏" if part else "")


class Page:
    def __init__(self, width: int, everything: bool, color: bool) -> None:
        self.width, self.everything, self._color = max(width, 30), everything, color
        self._lines: list[str] = []

    def __str__(self) -> str:
        return "\n".join(self._lines).rstrip("\n")

    def _add(self, line: str, style: Style | None = None) -> None:
        self._lines.append(f"\x1b[{_CODES[style]}m{line}\x1b[0m" if style and self._color else line)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, text: str) -> None:
        self.gap()
        self.text(text, style="bold")

    def text(self, text: str, *, indent: int = 0, hanging: int = 0, style: Style | None = None) -> None:
        """A paragraph. Names and paths are never broken."""
        for line in textwrap.wrap(
            printable(text),
            self.width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hanging),
            break_long_words=False,
            break_on_hyphens=False,
        ):
            self._add(line, style)

    def code(self, line: str, *, indent: int = 2, style: Style | None = "cyan") -> None:
        """One line that is never wrapped: a command to paste, a line of Python, a row of a plot."""
        self._add(" " * indent + printable(line), style)

    def top(self, rows: Sequence[Row], most: int) -> Sequence[Row]:
        """The rows to show. Follow them with `others`."""
        return rows if self.everything or len(rows) <= most + 1 else rows[:most]

    def others(self, count: int, note: str = "", *, indent: int = 2) -> None:
        if count:
            self.text(f"… {counted(count, 'other')}{note} (--all shows them)", indent=indent, style="dim")

    def table(
        self,
        headers: Sequence[str],
        rows: Sequence[Row],
        cells: Callable[[Row], Sequence[str]],
        *,
        align: str = "",
        most: int = 10,
        rest: Callable[[Sequence[Row]], str] | None = None,
    ) -> None:
        """The first `most` rows. `align` has `<` or `>` for each column; `rest` describes the rows left out.

        Except under `--all`, the widest columns are shortened to fit, and on a narrow screen some are left out.
        """
        shown = self.top(rows, most)
        if not (body := [[printable(cell) for cell in cells(row)] for row in shown]):
            return
        from tabulate import tabulate

        titles, sides = list(headers), ["right" if side == ">" else "left" for side in align.ljust(len(body[0]))]
        while not self.everything:
            widths = self._fitted(titles, body)
            if sum(widths) + _GAP * len(widths) <= self.width or len(widths) < 3:
                body = [list(map(shortened, row, widths)) for row in body]
                break
            # The first column names a row and the last ones conclude it.
            for row in (titles, sides, *body):
                del row[1:2]
        # tabulate strips cells, so an indent hides behind a character that no escaped cell holds.
        guarded = [[f"\0{cell[1:]}" if cell.startswith(" ") else cell for cell in row] for row in body]
        drawn = tabulate(guarded, titles, tablefmt="plain", disable_numparse=True, colalign=sides)
        for number, line in enumerate(drawn.split("\n")):
            self._add("  " + line.replace("\0", " ").rstrip(), "dim" if headers and not number else None)
        left = rows[len(shown) :]
        self.others(len(left), f", {rest(left)}" if rest and left else "")

    def _fitted(self, titles: list[str], body: list[list[str]]) -> list[int]:
        room = self.width - _GAP * len(body[0])
        # tabulate leaves a gap beside each title.
        floors = [len(title) + _GAP for title in titles] or [0] * len(body[0])
        columns = zip(floors, zip(*body, strict=True), strict=True)
        widths = [max(floor, min(room, max(map(len, column)))) for floor, column in columns]
        while sum(widths) > room:
            spare = [width - max(floor, _NARROWEST_COLUMN) for width, floor in zip(widths, floors, strict=True)]
            if max(spare) <= 0:
                break
            widths[spare.index(max(spare))] -= 1
        return widths
