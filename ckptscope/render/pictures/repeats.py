"""Finds the stretches of a model that repeat, such as the blocks of a ResNet."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

_LONGEST_PERIOD = 64
_SHORTEST_RUN = 4


class Repeat(NamedTuple):
    start: int
    period: int
    times: int

    @property
    def length(self) -> int:
        return self.period * self.times


def _repeat_at(items: Sequence[Hashable], start: int, period: int) -> Repeat:
    end = start + period
    while end < len(items) and items[end] == items[end - period]:
        end += 1
    return Repeat(start, period, (end - start) // period)


def find_repeats(items: Sequence[Hashable]) -> list[Repeat]:
    """Runs that do not overlap, from the front. Each is the longest that begins there, at its shortest period."""
    found, start = [], 0
    while start < len(items):
        runs = (_repeat_at(items, start, period) for period in range(1, _LONGEST_PERIOD + 1))
        long_enough = (run for run in runs if run.times > 1 and run.length >= _SHORTEST_RUN)
        if best := max(long_enough, key=lambda run: run.length, default=None):
            found.append(best)
        start += best.length if best else 1
    return found
