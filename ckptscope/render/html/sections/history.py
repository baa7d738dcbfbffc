from __future__ import annotations

import math

from ckptscope.model import wording
from ckptscope.render.curves import extent, utc_time
from ckptscope.render.html.blocks import Cell, Chart, Charts, Documents, Line, Section, Snippet, Table, Text
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.sections.generic import table

MAX_CHARTS = 24
_LINES_PER_CHART = 6  # as many as there are dash patterns
_BUCKETS = 400
Points = list[tuple[float, float | None]]


def _thinned(points: Points) -> Points:
    """The lowest and the highest point of each bucket, and its first that is not finite, so that no spike is lost."""
    size = math.ceil(len(points) / _BUCKETS)
    if size <= 2:
        return points
    kept = {0, len(points) - 1}
    for start in range(0, len(points), size):
        bucket = list(enumerate(points[start : start + size], start))
        finite = [(value, number) for number, (_, value) in bucket if value is not None]
        kept.update([min(finite)[1], max(finite)[1]] if finite else [])
        kept.update([number for number, (_, value) in bucket if value is None][:1])
    return [points[number] for number in sorted(kept)]


def _points(stored: Loose) -> Points:
    pairs = ([point["step"], point["value"]] if not len(point) else list(point) for point in stored)
    return _thinned([(pair[0].integer, pair[1].finite) for pair in pairs if len(pair) == 2])


def _chart(title: str, lines: list[Line], restarts: list[float]) -> Chart:
    values = [value for line in lines for _, value in line.points if value is not None]
    return Chart(title, lines, *extent(values), restarts)


def _logged(result: Loose) -> list[Chart]:
    """One chart for each tag, with a line for each subfolder."""
    curves = {curve["name"].text: curve for curve in result["curves"]}
    superseded = dict(result["superseded"].pairs)
    by_tag: dict[str, list[Line]] = {}
    for name, points in result["scalars"].pairs:
        curve = curves.get(name, Loose(None))
        line = Line(curve["run"].text, _points(points), _points(superseded.get(name, Loose(None))))
        by_tag.setdefault(curve["tag"].text or name, []).extend([line] if line.points else [])
    charts = []
    for tag, lines in by_tag.items():
        for start in range(0, len(lines), _LINES_PER_CHART):
            group = lines[start : start + _LINES_PER_CHART]
            steps = [row["step"].integer for row in result["restarts"] if row["run"].text == group[0].name]
            charts.append(_chart(tag, group, [*steps[:_BUCKETS]]))
    return charts


def _stored(result: Loose, key: str, title: str, factor: int) -> list[Chart]:
    series: dict[str, Points] = {}
    for row in result["checkpoints"]:
        if (value := row[key].real) is not None and row["step"].finite is not None:
            series.setdefault(row["series"].text, []).append((row["step"].integer, Loose(value * factor).finite))
    lines = [Line(name * (len(series) > 1), _thinned(points), []) for name, points in series.items() if len(points) > 2]
    return [_chart(title, lines[:_LINES_PER_CHART], [])] if lines else []


def _percent(share: Loose) -> Cell:
    return "nan" if share.real is not None and share.finite is None else Loose((share.real or 0) * 100).finite


def _checkpoints(result: Loose) -> Table:
    rows = [
        {
            "name": row["name"].text or row["path"].text,
            "step": f"{row['step_at_least'].text} or more" if row["step_at_least"] else row["step"].value,
            "saved (UTC)": utc_time(row["wall_time"].finite)
            + " (file time)" * (row["time_source"].text == "file time"),
            "bytes": row["bytes"].value,
            "learning rate": row["learning_rate"].value,
            "moved, %": None if row["moved"].real is None else _percent(row["moved"]),
            "state": "NaN or Inf" if row["finite"].value is False else "damaged" * (row["readable"].value is False),
        }
        for row in result["checkpoints"]
    ]
    return table("Checkpoints", Loose(rows))


def _layers(result: Loose) -> Table:
    rows: list[list[Cell]] = []
    for layer in result["layers"]:
        if moves := [move for move in layer["moved"] if move.finite is not None]:
            largest = max(moves, key=lambda move: move.finite or 0)
            rows.append([layer["name"].text, _percent(moves[0]), _percent(moves[-1]), _percent(largest)])
    return Table(
        "How far each layer moved between checkpoints",
        [("layer", "name"), ("first move, %", "number"), ("last move, %", "number"), ("largest, %", "number")],
        rows,
        folded=True,
    )


def _headline(result: Loose) -> str:
    if result["first_non_finite"]:
        return "Diverged"
    curve = next(iter(result["curves"]), None)
    if curve is None:
        return "Logged scalars" if result["scalars"] else "No loss curve"
    first, last = (f"{curve[end].real or 0:.3g}" for end in ("first", "last"))
    return f"{curve['tag'].text} {first} → {last}"


def section(document: Loose, others: Documents) -> Section:
    result = document["result"]
    charts = _logged(result)
    hidden = len(charts[MAX_CHARTS:])
    charts[MAX_CHARTS:] = _stored(result, "moved", "weights moved between saves, %", 100)
    if not any("learning_rate" in chart.title for chart in charts):
        charts += _stored(result, "learning_rate", "learning rate in the checkpoints", 1)
    return Section(
        "Training",
        [
            Charts(charts),
            Text([f"Not drawn: {wording.counted(hidden, 'more chart')}. history --tag chooses."] if hidden else []),
            _checkpoints(result),
            _layers(result),
            table("Scalars", result["curves"], folded=True),
            Snippet("To keep the loss next time", [line.text for line in result["logging_example"]]),
        ],
        topic="Training",
        headline=_headline(result),
        drawn=("scalars", "wall_times", "superseded", "checkpoints", "layers", "curves", "logging_example"),
    )
