"""The result of `history`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ckptscope.analyzers.history.scalars import Point, Restart
from ckptscope.model.location import Kind


class Checkpoint(NamedTuple):
    path: str
    name: str  # under the folder
    series: str  # the name pattern that it shares with other saves of its model
    kind: Kind
    bytes: int
    step: int | None = None
    step_at_least: int | None = None  # where only a bound is known
    step_source: str | None = None
    wall_time: float | None = None  # seconds since 1970
    time_source: Literal["state file", "event file", "file time"] | None = None
    learning_rate: float | None = None
    moved: float | None = None  # the norm of all weights' change since the save before, over their old norm
    finite: bool | None = None  # None where the values were not read
    readable: bool = True


class LayerMovement(NamedTuple):
    series: str
    name: str
    moved: tuple[float | None, ...]  # one for each checkpoint of the series after the first


class Curve(NamedTuple):
    name: str  # its key in `scalars`
    run: str  # the subfolder
    tag: str
    points: int
    first: float
    last: float
    min: float | None  # of the finite values
    min_step: int | None
    max: float | None
    first_non_finite_step: int | None
    unit: Literal["step", "epoch"] = "step"  # what the steps count
    source: str = "the event files"


class EventFile(NamedTuple):
    path: str
    run: str
    bytes: int
    records: int
    damaged_bytes: int


class OtherSummary(NamedTuple):
    run: str
    tag: str
    kind: str


class ScalarRow(NamedTuple):
    run: str
    tag: str
    step: int
    value: float
    wall_time: float | None
    superseded: bool


@dataclass(frozen=True)
class History:
    MAIN_TABLE: ClassVar[str] = "checkpoints"

    summary: str
    checkpoints: tuple[Checkpoint, ...]
    layers: tuple[LayerMovement, ...]
    first_non_finite: str | None  # a checkpoint's path
    curves: tuple[Curve, ...]
    scalars: dict[str, tuple[tuple[int, float], ...]]  # steps and values
    wall_times: dict[str, tuple[float | None, ...]]  # one for each point of `scalars`
    superseded: dict[str, tuple[Point, ...]]  # points that a restart logged again
    restarts: tuple[Restart, ...]
    event_files: tuple[EventFile, ...]
    other_summaries: tuple[OtherSummary, ...]
    logging_example: tuple[str, ...]  # lines of Python, where no scalar was logged

    def scalars_rows(self) -> Iterator[ScalarRow]:
        """One row for each logged point, for CSV and for `Report.rows("scalars")`."""
        for name, run, tag, *_ in self.curves:
            for (step, value), time in zip(self.scalars[name], self.wall_times[name], strict=True):
                yield ScalarRow(run, tag, step, value, time, False)
            for point in self.superseded.get(name, ()):
                yield ScalarRow(run, tag, *point, True)
