from __future__ import annotations

from collections.abc import Iterator, Sequence

from ckptscope.analyzers.sizes.growth import SizeChange
from ckptscope.analyzers.sizes.nesting import Group
from ckptscope.analyzers.sizes.survey import Sizes
from ckptscope.analyzers.sizes.variables import Variable
from ckptscope.model.wording import counted, percent, shape_text, size
from ckptscope.render.blocks import Verdict
from ckptscope.render.cells import Meter, added_cell, shape_change, size_cell
from ckptscope.render.page import Page
from ckptscope.render.pictures.bars import before_and_after
from ckptscope.render.pictures.treemap import sizes_treemap

_MOST_GROUPS = 8
_WORTH_A_ROW = 0.02


def _verdict(page: Page, result: Sizes) -> Verdict:
    if not result.baseline:
        return Verdict("Size", size(result.total_bytes))
    added = result.baseline.bytes_added
    headline = str(added_cell(added)) if added else "No change"
    if added and result.dimensions and (main := result.dimensions[0]).bytes_added / added >= 0.5:
        headline += f": {'vocabulary' if main.is_vocabulary else 'dimension'} {main.from_:,} → {main.to:,}"
    picture = before_and_after(result) if page.has_pictures else None
    savings = [finding for finding in page.findings if finding.bytes and finding.fix_kind == "command"]
    remedy = max(savings, key=lambda finding: finding.bytes or 0, default=None) if added > 0 else None
    return Verdict("Size against the baseline", headline, picture=picture, remedy=remedy)


def draw(page: Page, result: Sizes) -> None:
    page.title, page.verdict = "Where the bytes are", _verdict(page, result)
    page.picture(sizes_treemap, result, page.related.get("ls"))
    total = result.total_bytes + result.missing_bytes
    for sentence in result.explanation:
        page.text(sentence)
    page.gap()
    if result.baseline:
        _draw_growth(page, result)
    elif not result.groups:
        shares = [(role.label, role.bytes + role.missing_bytes) for role in result.roles]
        with page.section("By role and by variable", folded=bool(page.related), in_text=False):
            _draw_shares(page, shares, total)
            _draw_variables(page, result.variables)
        with page.section("In the graph", folded=True, in_text=False):
            _draw_graph(page, result, total)
    if result.groups:
        page.gap()
        _draw_shares(page, list(_flattened(page, result.groups, 0)), result.total_bytes)
    if page.everything:
        page.gap()
        with page.section("By file", folded=True, in_text=False):
            page.table(["file", "size"], result.files, lambda file: [file.path, size_cell(file.bytes)], align="<>")


def _draw_shares(page: Page, shares: list[tuple[str, int]], total: int) -> None:
    page.table(
        [],
        shares,
        lambda share: [share[0], size_cell(share[1]), percent(share[1], total), Meter(share[1], total, 1 / 4)],
        align="<>><",
        most=len(shares),
    )


def _flattened(page: Page, groups: Sequence[Group], depth: int) -> Iterator[tuple[str, int]]:
    shown = page.top(groups, _MOST_GROUPS)
    for group in shown:
        yield "  " * depth + group.name, group.bytes
        if [child.name for child in group.children] != [group.name]:
            yield from _flattened(page, group.children, depth + 1)
    if left := groups[len(shown) :]:
        yield f"{'  ' * depth}… {counted(len(left), 'other')}", sum(group.bytes for group in left)


def _draw_variables(page: Page, variables: Sequence[Variable]) -> None:
    extras = {"optimizer": "slot_bytes", "averages": "average_bytes", "initial value": "initializer_bytes"}
    extras = {title: field for title, field in extras.items() if any(getattr(v, field) for v in variables)}
    if extras:
        extras["in all"] = "bytes"

    def cells(variable: Variable) -> list[str]:
        name = variable.name + (f" ({variable.repeats:,} of them)" if variable.repeats > 1 else "")
        sizes = [size_cell(count) if (count := getattr(variable, field)) else "" for field in extras.values()]
        return [name, shape_text(variable.shape), size_cell(variable.own_bytes), *sizes]

    page.gap()
    headers = ["variable", "shape", "values", *extras]
    page.table(
        headers,
        variables,
        cells,
        align="<<>" + ">" * len(extras),
        most=6,
        rest=lambda rows: size(sum(v.bytes for v in rows)),
    )


def _draw_graph(page: Page, result: Sizes, total: int) -> None:
    rows = [
        (
            c.bytes,
            c.name,
            f"{shape_text(c.shape)} constant" + (f", initialises {c.initializes}" if c.initializes else ""),
        )
        for c in result.constants
    ]
    rows += [(f.bytes, f.name, counted(f.copies, "function")) for f in result.functions]
    rows += [(n.bytes, n.name, f"{n.copies:,} nodes of that name") for n in result.repeated_nodes]
    if any(role.role == "graph" for role in result.roles):
        rows += [(item.bytes, item.name.strip("[]"), "") for item in result.items if item.kind == "node"]
    rows = [row for row in sorted(rows, reverse=True) if page.everything or row[0] >= total * _WORTH_A_ROW]
    page.gap()
    page.table(["in the graph", "", "size"], rows, lambda row: [row[1], row[2], size_cell(row[0])], align="<<>", most=3)


def _draw_growth(page: Page, result: Sizes) -> None:
    def cells(change: SizeChange) -> list[str]:
        shapes = shape_change(change.old_shape, change.new_shape)
        return [change.label, change.role, shapes, added_cell(change.bytes_added)]

    largest = max((abs(cause.bytes_added) for cause in result.causes), default=0)
    page.table(
        [],
        result.causes,
        lambda c: [c.text, added_cell(c.bytes_added), Meter(c.bytes_added, largest)],
        align="<><",
        most=4,
    )
    page.gap()
    page.table(
        ["what changed", "role", "shape", "added"],
        result.changes,
        cells,
        align="<<<>",
        most=8,
        rest=lambda rows: added_cell(sum(change.bytes_added for change in rows)),
    )
