"""A measured graph as a Graphviz drawing: what feeds one part of it, else its layers or its scopes."""

from __future__ import annotations

from collections.abc import Iterable

from ckptscope.analyzers.graph.result import GraphMeasure, InputsOf
from ckptscope.analyzers.graph.summary import flops_text, settings_text, values_text
from ckptscope.model.wording import counted, shape_text
from ckptscope.render.escaping import printable

_FILLS = {"input": "#cfe8cf", "variable": "#fdf0c2", "constant": "#eeeeee", "computed": "#ffffff", "focus": "#cfe0f5"}
_LONGEST_LINE = 200


def _label(lines: Iterable[str]) -> str:
    escaped = (printable(line[:_LONGEST_LINE]).replace("\\", "\\\\").replace('"', '\\"') for line in lines if line)
    return '"' + "\\n".join(escaped).replace("&", "&amp;") + '"'


class _Drawing:
    """Names from the file appear only inside labels."""

    def __init__(self) -> None:
        self._boxes: dict[str, str] = {}
        self.lines = ['node [shape=box, style="rounded,filled", fontname="sans-serif"]', 'edge [fontname="sans-serif"]']

    def box(self, name: str, kind: str = "computed", *details: str) -> str:
        if name not in self._boxes:
            self._boxes[name] = f"n{len(self._boxes)}"
            self.lines.append(f'{self._boxes[name]} [label={_label([name, *details])}, fillcolor="{_FILLS[kind]}"]')
        return self._boxes[name]

    def arrow(self, source: str, target: str, *label: str) -> None:
        self.lines.append(f"{self.box(source)} -> {self.box(target)} [label={_label(label)}]")


def drawing(result: GraphMeasure) -> str:
    dot = _Drawing()
    if result.inputs_of:
        _draw_feeds(dot, result.inputs_of)
    else:
        _draw_model(dot, result)
    return "digraph model {\n" + "".join(f"  {line};\n" for line in dot.lines) + "}\n"


def _draw_feeds(dot: _Drawing, found: InputsOf) -> None:
    for node in found.nodes:
        dot.box(node.name, "focus", node.op, *(settings_text({k: v}) for k, v in node.attributes.items()))
    for feed in found.feeds:
        dot.box(feed.source, feed.kind, feed.op, values_text(feed.values, 4) if feed.values else "")
        dot.arrow(feed.source, feed.node, feed.role, shape_text(feed.shape))
    for node in found.nodes:
        for source in node.inputs:
            dot.arrow(source, node.name)


def _draw_model(dot: _Drawing, result: GraphMeasure) -> None:
    for one in result.inputs:
        dot.box(one.name, "input", f"{one.dtype} {shape_text(one.shape)}")
    for layer in result.layers:
        dot.box(layer.name, "computed", layer.class_name, shape_text(layer.output_shape))
    drawn = [scope for scope in result.by_scope if scope.inputs or scope.flops or scope.parameters]
    for scope in drawn:
        dot.box(scope.scope, "computed", counted(scope.parameters, "parameter"), flops_text(scope.flops, "FLOPs"))
    for scope in drawn:
        for source in scope.inputs:
            dot.arrow(source, scope.scope)
