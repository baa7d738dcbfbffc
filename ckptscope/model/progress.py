"""How long jobs tell their caller where they are."""

from __future__ import annotations

from collections.abc import Callable

# Called with the amount done so far and the total, which is None while it is unknown.
Progress = Callable[[int, int | None], None]


def silent(done: int, total: int | None) -> None:
    """The default: functions print nothing."""
