from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.graph.outline import outline_of_measure
from ckptscope.analyzers.graph.result import Endpoint, Feed, GraphMeasure, InputsOf, Layer, OpCost, ScopeCost
from ckptscope.analyzers.graph.summary import flops_text, settings_text, values_text
from ckptscope.model.wording import counted, listed, percent, shape_text, size
from ckptscope.render.cells import Number, count_cell, size_cell
from ckptscope.render.page import Page
from ckptscope.render.pictures.model_drawing import model_drawing


def draw(page: Page, result: GraphMeasure) -> None:
    page.title = "Model"
    if result.inputs_of:
        _draw_feeds(page, result.inputs_of)
    else:
        page.picture(lambda: model_drawing(outline_of_measure(result)))
        _draw_endpoints(page, result)
        page.gap()
        with page.section("Costs", folded=bool(page.related), in_text=False):
            if result.layers:
                headers = ["layer", "class", "output", "parameters", "FLOPs", "fed by"]
                page.table(headers, result.layers, _layer_cells, align="<<<>>", most=20)
            else:
                _draw_costs(page, "op", result.by_op, result.flops)
                page.gap()
                _draw_costs(page, "scope", result.by_scope, result.flops)
        page.gap()
        _draw_facts(page, result)
    if result.drawing:
        page.gap()
        page.text(f"The drawing is in {result.drawing}.")


def _draw_endpoints(page: Page, result: GraphMeasure) -> None:
    def cells(row: tuple[str, Endpoint]) -> list[str]:
        return [row[0], row[1].name, row[1].dtype or "?", shape_text(row[1].shape)]

    groups = {
        "input": result.inputs,
        "optional": result.optional_inputs,
        "output": result.outputs,
        "training only": result.training_inputs,
    }
    shown = [(kind, one) for kind, group in groups.items() for one in page.top(group, 4)]
    page.table([], shown, cells, most=len(shown))
    page.others(sum(map(len, groups.values())) - len(shown))
    if result.candidates:
        page.gap()
        headers = ["could be an --output too", "op", "why it is not"]
        page.table(headers, result.candidates, list, most=2)


def _draw_costs(page: Page, kind: str, totals: Sequence[OpCost | ScopeCost], flops: int) -> None:
    def cells(total: OpCost | ScopeCost) -> list[str]:
        spent = flops_text(total.flops) + "+?" * bool(total.uncosted_nodes)
        costs = [Number(spent, total.flops), Number(percent(total.flops, flops), total.flops)]
        return [total[0], *map(count_cell, (total.nodes, total.parameters)), *costs, size_cell(total.activation_bytes)]

    page.table(
        [kind, "nodes", "parameters", "FLOPs", "share", "activations"],
        totals,
        cells,
        align="<>>>>>",
        most=5,
        rest=lambda rest: f"{percent(sum(total.flops for total in rest), flops)} of the FLOPs",
    )


def _layer_cells(layer: Layer) -> list[str]:
    parameters = f"{layer.parameters:,}"
    flops = "?" if layer.flops is None else Number(flops_text(layer.flops), layer.flops)
    return [layer.name, layer.class_name, shape_text(layer.output_shape), parameters, flops, ", ".join(layer.inputs)]


def _draw_facts(page: Page, result: GraphMeasure) -> None:
    def some(items: Sequence[str], most: int = 3) -> str:
        return listed(items, len(items) if page.everything else most)

    peak = result.peak_activation_bytes
    facts = {"Memory": f"{size(result.parameter_bytes)} of parameters"}
    facts["Memory"] += "" if peak is None else f", and at the peak {size(peak)} of activations"
    if not result.layers:
        functions = f", with {counted(result.functions, 'function')}" if result.functions else ""
        facts["Nodes"] = (
            f"{result.total_nodes:,} stored{functions}; {result.needed_nodes:,} needed, of which "
            f"{percent(result.uncosted_share, 1)} not costed; {percent(result.known_shape_share, 1)} of shapes known"
        )
        facts["Stored ops"] = some([f"{count:,} {op}" for op, count in result.op_counts.items()], 4)
        facts["Devices"] = (
            some([f"{name} ({counted(n, 'node')})" for name, n in result.devices.items()]) or "not pinned"
        )
    facts["Loops"] = some(
        [f"{loop.name} × {'?' if loop.trips is None else f'{loop.trips:,}'}" for loop in result.loops]
    )
    for title, chosen, known in (
        ("Tags", ",".join(result.tags), [",".join(tags) for tags in result.tag_sets]),
        ("Signature", result.signature, result.signatures),
    ):
        others = [name for name in known if name != chosen]
        facts[title] = f"{chosen}{f' (it also has {some(others)})' * bool(others)}" if chosen else ""
    for title, text in facts.items():
        if text:
            page.text(text, label=title, hanging=2)


def _draw_feeds(page: Page, found: InputsOf) -> None:
    def cells(feed: Feed) -> list[str]:
        into = [feed.node.rpartition(found.name + "/")[2]] * has_several
        what = values_text(feed.values, 16 if page.everything else 4) if feed.values else feed.op
        return ["  " * min(feed.depth - 1, 8) + feed.role, *into, feed.source, shape_text(feed.shape), what]

    has_several = len({feed.node for feed in found.feeds}) > 1
    page.table(["input", *["of"] * has_several, "from", "shape", "values or op"], found.feeds, cells, most=16)
    page.gap()
    with_settings = [node for node in found.nodes if node.attributes]
    shown = page.top(with_settings, 4)
    for node in shown:
        page.text(f"{node.name} ({node.op}): {settings_text(node.attributes)}", hanging=2)
    page.others(len(with_settings) - len(shown), indent=0)
    if captured := found.captured:
        page.heading(f"Saved to {captured.path}")
        rows = [[one.name, one.dtype, shape_text(one.shape)] for one in captured.tensors]
        page.table([], rows + [[name, "skipped", why] for name, why in captured.skipped.items()], list)
