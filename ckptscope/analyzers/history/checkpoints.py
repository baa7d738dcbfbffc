"""What each save of a series still tells: its step, time, learning rate, and how far the weights had moved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ckptscope.analyzers.history.adam import adam_step
from ckptscope.analyzers.history.learning_rate import learning_rate
from ckptscope.analyzers.history.movement import Values, read_values
from ckptscope.analyzers.history.result import Checkpoint, LayerMovement
from ckptscope.errors import CkptscopeError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.location import Location
from ckptscope.model.names import natural
from ckptscope.readers.opening import open_location
from ckptscope.readers.rotation import as_it_is_now
from ckptscope.storage.files import stat
from ckptscope.weights.step import FROM_NAME, step_of


@dataclass
class Series:
    checkpoints: list[Checkpoint] = field(default_factory=list)
    layers: list[LayerMovement] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # the cause, by path
    removed: list[str] = field(default_factory=list)  # by a running job, while they were read
    logging_style: str | None = None


def _with_step(row: Checkpoint, artifact: Artifact) -> Checkpoint:
    """A counter comes first. Adam's powers come before the name, whose number may be an epoch."""
    stored = step_of(artifact)
    adam = adam_step(artifact) if stored is None or stored.source == FROM_NAME else None
    if adam and adam.is_exact:
        return row._replace(step=adam.step, step_source=adam.evidence)
    if stored and (adam is None or stored.value >= adam.step):
        return row._replace(step=stored.value, step_source=stored.source)
    return row._replace(step_at_least=adam.step, step_source=adam.evidence) if adam else row


def _listed(location: Location, series: str, in_state: float | None, in_events: float | None) -> Checkpoint:
    folder, slash, _ = series.rpartition("/")
    size = sum(file.size for file in location.files)
    row = Checkpoint(location.path, folder + slash + location.name, series, location.kind, size)
    if in_state is not None:
        return row._replace(wall_time=in_state, time_source="state file")
    if in_events is not None:
        return row._replace(wall_time=in_events, time_source="event file")
    entry = stat(location.files[0].path)
    return row._replace(wall_time=entry.modified, time_source="file time") if entry and entry.modified else row


def _logging_style(artifact: Artifact) -> str:
    if artifact.keras:
        return "keras"
    return "tf2" if artifact.object_graph else "tf1"


def _non_finite(rows: list[Checkpoint], artifact: Artifact, values: Values) -> Finding:
    good = next((row for row in reversed(rows[:-1]) if row.finite and row.readable), None)
    labels = [artifact.tensors[name].label for name in values.non_finite]
    fix = f"Resume from {good.path}, the last one before it." if good else "No earlier checkpoint here is sound."
    return codes.TRAINING_DIVERGED(values.non_finite, fix, name=rows[-1].name, tensors=len(labels), labels=labels)


class _Save(NamedTuple):
    row: Checkpoint
    artifact: Artifact | None
    values: Values
    damage: str | None


def _read(location: Location, row: Checkpoint, quick: bool, previous: Artifact | None, before: Values) -> _Save:
    try:
        artifact = open_location(location)
        row = _with_step(row, artifact)._replace(learning_rate=learning_rate(artifact))
        values = Values() if quick else read_values(artifact, previous, before.unreadable)
    except CkptscopeError as error:
        return _Save(row, None, Values(), str(error))
    damage = next((str(part.error) for part in artifact.parts if part.error), None)
    if values.unreadable and not damage:
        damage = f"{location.path}: damage in {wording.listed(values.unreadable)}"
    return _Save(row, artifact, values, damage)


def read_series(
    name: str,
    locations: list[Location],
    times: Callable[[Location], tuple[float | None, float | None]],
    quick: bool,
    advance: Callable[[int], None],
) -> Series:
    """Only two checkpoints are open at a time. `times` gives a save's time by the state file and by the events."""
    series, previous, values = Series(), None, Values()
    moves: list[dict[str, float]] = []
    for listed in locations:
        row = _listed(listed, name, *times(listed))
        advance(row.bytes)
        save = _read(listed, row, quick, previous, values)
        if save.damage:
            if not (location := as_it_is_now(listed)):
                series.removed.append(listed.path)
                continue
            if location != listed or (previous and not as_it_is_now(previous.location)):
                previous = previous if previous and as_it_is_now(previous.location) else None
                save = _read(location, row, quick, previous, values)
        moves.append({})
        row, artifact = save.row._replace(readable=not save.damage), save.artifact
        if save.damage:
            series.unreadable[listed.path] = save.damage
        if artifact is None:
            series.checkpoints.append(row)
            continue
        values = save.values
        is_first = bool(values.non_finite) and all(earlier.finite is not False for earlier in series.checkpoints)
        is_known = values.non_finite or not (quick or values.unreadable or not artifact.tensors)
        series.checkpoints.append(
            row._replace(moved=values.total_moved, finite=not values.non_finite if is_known else None)
        )
        if is_first:
            series.findings.append(_non_finite(series.checkpoints, artifact, values))
        series.logging_style, moves[-1], previous = _logging_style(artifact), values.moved, artifact
    layers = sorted({layer for moved in moves for layer in moved}, key=natural)
    series.layers = [LayerMovement(name, layer, tuple(moved.get(layer) for moved in moves[1:])) for layer in layers]
    return series
