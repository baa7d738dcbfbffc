from __future__ import annotations

import math
from collections.abc import Iterator

from ckptscope.analyzers.diff.folding import change_text, gap_text, value_text
from ckptscope.analyzers.diff.result import Difference, FoldedChange, Gap, LiveRun, PortPair, TensorChange
from ckptscope.analyzers.diff.scope import place_of
from ckptscope.model.wording import counted, shape_text
from ckptscope.render.blocks import Verdict
from ckptscope.render.cells import Number
from ckptscope.render.page import Page
from ckptscope.render.pictures.model_drawing import Highlight, model_drawing
from ckptscope.render.pictures.port_errors import port_errors


def _change_cells(change: FoldedChange) -> list[str]:
    return [change.area, change.place, change.text, f"+{change.places - 1:,} more" if change.places > 1 else ""]


def _gap_cell(gap: Gap | None) -> str:
    return Number(gap_text(gap), math.inf if gap.not_finite else gap.largest or 0) if gap else ""


def _tensor_cells(tensor: TensorChange) -> list[str]:
    return [tensor.label, tensor.role, shape_text(tensor.shape_a), _gap_cell(tensor.values)]


def _draw_changes(page: Page, result: Difference) -> None:
    leading = [change for change in result.changes if change.kind != "consequence"] or list(result.changes)
    following = result.changes[len(leading) :]
    if leading:
        page.heading("Changes, A → B")
        page.table([], leading, _change_cells, most=10)
    if following and page.everything:
        with page.section("Changes that follow from those", folded=True):
            page.table([], following, _change_cells)
    elif following:
        count, first = counted(sum(change.places for change in following), "change"), following[0]
        text = f"… and {count} as a consequence, such as {first.place}: {first.text} (--all shows them)"
        page.text(text, indent=2, hanging=2, style="dim")
    if result.graph and page.everything:
        with page.section("Every change of a node", folded=True):
            page.table([], result.graph, lambda c: [place_of(c.function_a or c.function_b, c.node), change_text(c)])


def _highlights(result: Difference) -> Iterator[Highlight]:
    for change in result.changes:
        if change.kind in ("cause", "rename") and change.place != "(model)":
            yield Highlight([change.place.partition("@")[0]], "error", "structure differs", change.text)
    for tensor in result.tensors:
        if tensor.values:
            yield Highlight([tensor.label], "changed", "values differ", f"{tensor.label}: {gap_text(tensor.values)}")


def _pair_cells(pair: PortPair) -> list[str]:
    error = "" if pair.error is None else Number(f"{pair.error:.3g}", pair.error)
    return [pair.label, pair.verdict, pair.transform, error]


def _draw_live(page: Page, live: LiveRun) -> None:
    weights = ", both with A's weights" if live.weights == "a" else ""
    page.heading(f"Run in TensorFlow {live.tensorflow} on {live.inputs or 'made-up input'}{weights}")
    if first := live.first:
        how = gap_text(first.values) if first.values else f"{shape_text(first.shape_a)} → {shape_text(first.shape_b)}"
        if None in (first.shape_a, first.shape_b):
            how = f"it ran only in {'A' if first.shape_b is None else 'B'}"
        run = f", run {first.run + 1:,}" if first.run else ""
        page.text(
            f"First to diverge: {place_of(first.function, first.node)} ({first.op}{run}): {how}.", indent=2, hanging=2
        )
        page.text(first.explanation, indent=2)
    elif not live.tensors_compared:
        page.text("They share no node on the way to their outputs.", indent=2)
    else:
        page.text(f"All {counted(live.tensors_compared, 'inner tensor')} agree.", indent=2)
    for name, gap in page.top(list(live.outputs.items()), 3):
        page.text(f"Output {name} differs in {gap_text(gap) if gap else 'shape'}.", indent=2)
    if not live.outputs:
        page.text("The outputs agree.", indent=2)


def _verdict(result: Difference) -> Verdict:
    if not result.same_structure:
        return Verdict("A against B", "The structure differs", "bad")
    if result.tensors:
        return Verdict("A against B", "The values differ", "bad")
    return Verdict("A against B", "No difference found", "good" if result.same_values else "neutral")


def draw(page: Page, result: Difference) -> None:
    page.title, page.verdict = "Differences", _verdict(result)
    for letter, side in (("A", result.a), ("B", result.b)):
        page.text(f"{letter}: {side.path}" + (f" (written by {side.producer})" if side.producer else ""), style="dim")
    _draw_changes(page, result)
    page.picture(model_drawing, result.outline, _highlights(result))
    page.picture(port_errors, result.pairs)
    if page.everything:
        with page.section("Each weight in the port", folded=True):
            page.table(["weight", "verdict", "transform", "largest error"], result.pairs, _pair_cells)
    if differing := [tensor for tensor in result.tensors if tensor.values]:
        page.heading("Values that differ")
        headers, most = ["tensor", "role", "shape", "difference"], 4 if result.changes or result.live else 12
        page.table(headers, differing, _tensor_cells, most=most, headers_in_text=False)
    if result.live:
        _draw_live(page, result.live)
    if page.everything and result.paired_by_order:
        with page.section("Paired by order and shape", folded=True):
            page.table([], list(result.paired_by_order.items()), list)
    if page.everything and result.noise:
        with page.section(f"Set aside as noise: {len(result.noise):,}", folded=True):
            page.table([], result.noise, lambda n: [n.place, f"{n.field} {value_text(n.a)} → {value_text(n.b)}", n.why])
    page.gap()
    by_order = f", {len(result.paired_by_order):,} of them paired by order and shape" if result.paired_by_order else ""
    nodes = f"{counted(result.nodes_compared, 'node')} and " if result.nodes_compared else ""
    noise = (
        f" Set aside as noise: {len(result.noise):,} (--all shows them)."
        if result.noise and not page.everything
        else ""
    )
    page.text(f"Compared {nodes}{counted(result.tensors_compared, 'tensor')}{by_order}.{noise}", style="dim")
