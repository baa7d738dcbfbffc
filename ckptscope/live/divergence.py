"""Runs two models on one input, and finds the first node whose output differs."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ckptscope.analyzers.diff.compare import Comparison
from ckptscope.analyzers.diff.result import Divergence, Gap, LiveRun
from ckptscope.analyzers.diff.values import Tolerance, can_compare, value_gap
from ckptscope.formats.dtypes import Shape
from ckptscope.graphs.body import function_stem
from ckptscope.live.explanation import explain
from ckptscope.live.feeds import read_arrays
from ckptscope.live.flow import Station, stations
from ckptscope.live.matchup import Matchup, check_runnable, match_up
from ckptscope.live.process import PythonPath, Worker, start_worker
from ckptscope.live.running import recorded_tensor, tapped_run
from ckptscope.live.taps import Record, Tap

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The tensors are tapped in rounds, each sized from the last to write about this much.
ROUND_BYTES = 512 << 20
_FIRST_ROUND, _GROWTH = 32, 8


class _Mismatch(NamedTuple):
    time: float
    run: int
    shape_a: Shape | None
    shape_b: Shape | None
    gap: Gap | None

    @property
    def is_in_first_run(self) -> bool:
        return self.run == 0 and self.shape_a is not None


def _mismatch(pair: Matchup, a: list[Record], b: list[Record], tolerance: Tolerance) -> _Mismatch | None:
    for run, records in enumerate(itertools.zip_longest(a, b)):
        x, y = (record and recorded_tensor(pair.a.graph, "", record) for record in records)
        # A node that only B ran comes after whatever A ran differently.
        time = records[0].time if records[0] else float("inf")
        if not (x and y and can_compare(x, y)):
            return _Mismatch(time, run, x.shape if x else None, y.shape if y else None, None)
        if gap := value_gap(x, y, tolerance):
            return _Mismatch(time, run, x.shape, y.shape, gap)
    return None


def _round(
    worker: Worker, pair: Matchup, taps: Sequence[tuple[Tap, Tap]], tolerance: Tolerance
) -> tuple[list[_Mismatch | None], list[bool], int]:
    """For each pair of taps its first mismatch and whether it ran; and the bytes that were written."""
    with (
        tapped_run(worker, pair.a, [a for a, _ in taps]) as ours,
        tapped_run(worker, pair.b, [b for _, b in taps]) as theirs,
    ):
        both = list(zip(ours, theirs, strict=True))
        written = sum(record.path.stat().st_size for records in (*ours, *theirs) for record in records)
        return [_mismatch(pair, a, b, tolerance) for a, b in both], [bool(a or b) for a, b in both], written


def _divergence(pair: Matchup, station: Station, mismatch: _Mismatch) -> Divergence:
    body = station.frame.a
    function = body.function and function_stem(body.function)
    cause = explain(pair, station, ran_in_both=None not in (mismatch.shape_a, mismatch.shape_b))
    return Divergence(function, station.node, body.op(station.node), *mismatch[1:], *cause)


def run_both_in(
    worker: Worker, found: Comparison, arrays: dict[str, NDArray[Any]] | None = None, inputs: str | None = None
) -> LiveRun:
    """`run_both` in a worker that is already there. `arrays` are those of the file `inputs`."""
    pair = match_up(worker, found, arrays, inputs)
    tolerance, scope = pair.comparison.tolerance, pair.comparison.scope
    route = stations(pair.a.graph, pair.b.graph, pair.nodes, pair.a.targets)
    route = (s for s in route if scope.holds_node(s.a.function and function_stem(s.a.function), s.node))
    mismatches, _, _ = _round(worker, pair, list(pair.outputs.values()), tolerance)
    outputs = {name: m.gap for name, m in zip(pair.outputs, mismatches, strict=True) if m}
    first: tuple[Station, _Mismatch] | None = None
    size, compared = _FIRST_ROUND, 0
    # After a mismatch in a later pass of a loop, a node further on may still have one in an earlier pass.
    while not (first and first[1].is_in_first_run):
        if not (fresh := list(itertools.islice(route, size))):
            break
        tapped = [first[0], *fresh] if first else fresh
        mismatches, ran, written = _round(worker, pair, [(s.a, s.b) for s in tapped], tolerance)
        compared += sum(ran[-len(fresh) :])
        diverging = [(station, mismatch) for station, mismatch in zip(tapped, mismatches, strict=True) if mismatch]
        if diverging:
            first = diverging[0] if diverging[0][1].is_in_first_run else min(diverging, key=lambda f: f[1].time)
        size = max(1, min(size * _GROWTH, size * ROUND_BYTES // max(written, 1)))
    weights: Literal["own", "a"] = "a" if pair.shares_weights else "own"
    return LiveRun(worker.tensorflow, inputs, weights, compared, first and _divergence(pair, *first), outputs)


def run_both(
    found: Comparison, inputs: str | os.PathLike[str] | None, python: PythonPath | None, timeout: float
) -> LiveRun:
    check_runnable(found.a)
    check_runnable(found.b)
    path = os.fspath(inputs) if inputs else None
    arrays = read_arrays(path) if path else None
    with start_worker(python, timeout) as worker:
        return run_both_in(worker, found, arrays, path)
