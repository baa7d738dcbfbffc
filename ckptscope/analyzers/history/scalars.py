"""The scalars of one run's event files, with restarts resolved."""

from __future__ import annotations

import struct
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ckptscope.formats import tensor_proto
from ckptscope.formats.dtypes import dtype_name, is_float, is_integer, item_size, numpy_dtype
from ckptscope.formats.event_file import BadRange, EventRecord, read_events
from ckptscope.formats.protos import Event, TensorProto
from ckptscope.readers.state import last_name
from ckptscope.storage.files import File

_FLOAT32 = struct.Struct("<f")
_SESSION_START, _SESSION_CHECKPOINT = 1, 3
_OTHER_KINDS = {"histo": "histograms", "image": "images", "audio": "audio"}


class Point(NamedTuple):
    step: int
    value: float
    wall_time: float | None  # only event files tell it


class Restart(NamedTuple):
    run: str
    step: int  # the first one that was logged again
    wall_time: float | None
    superseded_points: int


@dataclass
class Stretch:
    """What one process logged between a start and an end."""

    began_at: float | None
    first_step: int | None = None  # where the process announced it
    points: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class RunLog:
    points: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))
    superseded: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))
    highest_steps: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # up to each of `points`
    restarts: list[Restart] = field(default_factory=list)
    mixed_tags: set[str] = field(default_factory=set)  # logged by two processes at once
    other_tags: dict[str, str] = field(default_factory=dict)  # to the kind of summary
    saved_at: dict[str, float] = field(default_factory=dict)  # by checkpoint name
    records: Counter[str] = field(default_factory=Counter)  # by file
    gaps: dict[str, list[BadRange]] = field(default_factory=lambda: defaultdict(list))
    unit: Literal["step", "epoch"] = "step"
    source: str = "the event files"

    def extend(self, tag: str, points: list[Point]) -> None:
        self.points[tag] += points
        highest = self.highest_steps[tag]
        for point in points:
            highest.append(max(highest[-1], point.step) if highest else point.step)


def _number(tensor: TensorProto) -> float | None:
    """The value of a tensor that holds one real number."""
    dtype = dtype_name(tensor.dtype)
    if dtype == "float32" and len(tensor.tensor_content) == _FLOAT32.size:
        return float(_FLOAT32.unpack(tensor.tensor_content)[0])
    if any(dim.size != 1 for dim in tensor.tensor_shape.dim):
        return None
    if not (is_float(dtype) or is_integer(dtype) or dtype == "bool"):
        return None
    import numpy as np

    data = tensor.tensor_content or tensor_proto.listed_bytes(tensor, dtype) or bytes(item_size(dtype))
    return float(np.frombuffer(data, numpy_dtype(dtype))[0]) if len(data) == item_size(dtype) else None


def _add_summary(event: Event, stretch: Stretch, log: RunLog) -> None:
    for value in event.summary.value:
        kind, tag = value.WhichOneof("value"), value.tag or value.node_name
        number = value.simple_value if kind == "simple_value" else None
        # Only the first value of a tag need name its plugin.
        plugin = value.metadata.plugin_data.plugin_name or log.other_tags.get(tag, "scalars")
        if kind == "tensor" and plugin == "scalars":
            number, plugin = _number(value.tensor), "text" if dtype_name(value.tensor.dtype) == "string" else plugin
        if number is None:
            log.other_tags[tag] = _OTHER_KINDS.get(kind or "") or ("tensors" if plugin == "scalars" else plugin)
        else:
            stretch.points[tag].append(Point(event.step, number, event.wall_time))


def _read_file(file: File, log: RunLog, advance: Callable[[int], None]) -> list[Stretch]:
    stretches: list[Stretch] = []
    for found in read_events(file):
        advance(found.length)
        if not isinstance(found, EventRecord):
            log.gaps[file.path].append(found)
            continue
        log.records[file.path] += 1
        if (event := found.event) is None:
            continue
        what = event.WhichOneof("what")
        if what == "session_log" and event.session_log.status == _SESSION_START:
            stretches.append(Stretch(event.wall_time, event.step))
        elif what == "session_log" and event.session_log.status == _SESSION_CHECKPOINT:
            log.saved_at[f"{last_name(event.session_log.checkpoint_path)}-{event.step}"] = event.wall_time
        elif what == "file_version" or not stretches:  # a version in mid-file: two files were joined
            stretches.append(Stretch(event.wall_time))
        if what == "summary":
            _add_summary(event, stretches[-1], log)
    return stretches


def add_stretch(stretch: Stretch, run: str, log: RunLog) -> None:
    """A process that resumed from an older checkpoint supersedes what was logged after that checkpoint."""
    cuts = {} if stretch.first_step is None else dict.fromkeys(log.points, stretch.first_step)
    for tag, points in stretch.points.items():
        cuts[tag] = min(points[0].step, cuts.get(tag, points[0].step))
    steps, count = [], 0
    for tag, cut in cuts.items():
        earlier, later = log.points[tag], stretch.points.get(tag)
        if (first := bisect_left(log.highest_steps[tag], cut)) == len(earlier):
            continue
        if (earlier[-1].wall_time or 0) > ((later[0].wall_time if later else stretch.began_at) or 0):
            log.mixed_tags.update([tag] if later else [])
            continue
        tail = earlier[first:]
        del earlier[first:], log.highest_steps[tag][first:]
        log.extend(tag, [point for point in tail if point.step < cut])
        log.superseded[tag] += (replaced := [point for point in tail if point.step >= cut])
        steps.append(cut)
        count += len(replaced)
    if steps:
        log.restarts.append(Restart(run, min(steps), stretch.began_at, count))
    for tag, points in stretch.points.items():
        log.extend(tag, points)


def read_run(run: str, files: list[File], advance: Callable[[int], None]) -> RunLog:
    """`advance` is told of the bytes read."""
    log = RunLog()
    by_file = [stretches for file in files if (stretches := _read_file(file, log, advance))]
    for stretches in sorted(by_file, key=lambda stretches: stretches[0].began_at or 0):
        for stretch in stretches:
            add_stretch(stretch, run, log)
    for tag in log.mixed_tags:
        log.points[tag].sort(key=lambda point: point.step)
    return log
