"""A model as boxes and arrows, folded where it repeats, with some boxes marked."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, NamedTuple

from ckptscope.analyzers.graph.outline import MAX_OUTLINE_NODES
from ckptscope.analyzers.graph.summary import flops_text
from ckptscope.model.outline import OutlineNode
from ckptscope.model.wording import counted, listed, shape_text
from ckptscope.render.blocks import Picture
from ckptscope.render.pictures.repeats import Repeat, find_repeats

Tone = Literal["error", "warning", "changed"]
_GRAVEST_FIRST: tuple[Tone, ...] = ("error", "warning", "changed")
_FOLDED_FROM = 13  # boxes
_MOST_NOTES = 6
_SHARED_FROM = 4  # consumers, as an attention mask has


class Highlight(NamedTuple):
    """Marks the box that the first fitting one of `names` lies in. They are names of tensors, nodes or layers."""

    names: Sequence[str]
    tone: Tone
    word: str  # what the legend and the box say
    note: str


class Box(NamedTuple):
    title: str
    lines: list[str]
    inputs: list[int]
    tone: Tone | None
    word: str
    notes: list[str]
    is_input: bool = False


def _in_flow_order(nodes: Sequence[OutlineNode]) -> list[OutlineNode]:
    """Each after those that feed it, where scopes do not feed each other in a circle."""
    by_name, ordered, seen = {node.name: node for node in nodes}, [], set()
    pending = [(name, False) for name in reversed(by_name)]
    while pending:
        name, is_ready = pending.pop()
        if is_ready:
            ordered.append(by_name[name])
        elif name in by_name and name not in seen:
            seen.add(name)
            pending += [(name, True), *((source, False) for source in reversed(by_name[name].inputs))]
    return ordered


def _components(name: str) -> tuple[str, ...]:
    return tuple(name.removesuffix(":0").split("/"))


class _Homes:
    """Finds the box of a name. Either may have scopes in front that the other lacks, as `model/dense` has."""

    def __init__(self, nodes: Sequence[OutlineNode]) -> None:
        whole = {_components(node.name): node.name for node in nodes}
        endings = [(parts[start:], name) for parts, name in whole.items() for start in range(1, len(parts))]
        uses = Counter(ending for ending, _ in endings)
        self._boxes = {ending: name for ending, name in endings if uses[ending] == 1} | whole
        self._longest = max(map(len, whole), default=0)

    def of(self, names: Iterable[str]) -> str | None:
        for parts in map(_components, names):
            for length in range(min(len(parts), self._longest), 0, -1):
                for start in range(len(parts) - length + 1):
                    if box := self._boxes.get(parts[start : start + length]):
                        return box
        return None


def _costs(nodes: Sequence[OutlineNode]) -> str:
    parameters, flops = sum(node.parameters for node in nodes), sum(node.flops or 0 for node in nodes)
    costs = [counted(parameters, "parameter") if parameters else "", flops_text(flops, "FLOPs") if flops else ""]
    return " · ".join(filter(None, costs))


def _gravest(highlights: Iterable[Highlight]) -> Highlight | None:
    return min(highlights, key=lambda one: _GRAVEST_FIRST.index(one.tone), default=None)


def _box(title: str, lines: list[str], inputs: list[int], highlights: Sequence[Highlight]) -> Box:
    notes = list(dict.fromkeys(one.note for one in highlights))
    if left := notes[_MOST_NOTES:]:
        notes[_MOST_NOTES:] = [f"and {len(left):,} more"]
    tone, word = (gravest.tone, gravest.word) if (gravest := _gravest(highlights)) else (None, "")
    return Box(title, [line for line in lines if line], inputs, tone, word, notes)


def _patterns(nodes: Sequence[OutlineNode], boxes: Sequence[Box]) -> list[Hashable]:
    """Equal for boxes of one kind and mark that are wired alike."""
    consumers = Counter(source for box in boxes for source in box.inputs)
    return [
        (
            node.kind or re.sub(r"_?\d+", "", node.name),
            box.word,
            *(str(source) if consumers[source] >= _SHARED_FROM else number - source for source in box.inputs),
        )
        for number, (node, box) in enumerate(zip(nodes, boxes, strict=True))
    ]


def _fold(repeat: Repeat, nodes: Sequence[OutlineNode], marks: dict[str, list[Highlight]]) -> tuple[int, int, Box]:
    inner = nodes[repeat.start : repeat.start + repeat.length]
    kinds = dict.fromkeys(node.kind or node.name.rpartition("/")[2] for node in inner[: repeat.period])
    what = listed(kinds) if repeat.period == 1 else f"{repeat.period} layers: {listed(kinds)}"
    lines = [f"{inner[0].name} to {inner[-1].name}", _costs(inner)]
    highlights = [one for node in inner for one in marks.get(node.name, ())]
    return repeat.start, repeat.length, _box(f"{repeat.times:,} × {what}", lines, [], highlights)


def model_drawing(outline: Sequence[OutlineNode], highlights: Iterable[Highlight] = ()) -> Picture | None:
    """What is marked and lies in no box gets one of its own, so that the drawing never looks better than the result."""
    if not outline:
        return None
    nodes, homes = _in_flow_order(outline), _Homes(outline)
    marks: dict[str, list[Highlight]] = {}
    for one in highlights:
        marks.setdefault(homes.of(one.names) or one.names[0].rpartition("/")[0] or one.names[0], []).append(one)
    drawn = {node.name for node in nodes}
    nodes += [OutlineNode(name) for name in marks if name not in drawn]
    if len(nodes) > MAX_OUTLINE_NODES or (len(nodes) < 2 and not marks):
        return None
    numbers, boxes = {node.name: number for number, node in enumerate(nodes)}, []
    for node in nodes:
        what = " ".join(filter(None, [node.kind, "" if node.shape is None else shape_text(node.shape)]))
        inputs = [numbers[source] for source in node.inputs if source in numbers]
        box = _box(node.name, [what, _costs([node])], inputs, marks.get(node.name, ()))
        boxes.append(box._replace(is_input=node.kind == "input"))
    repeats = find_repeats(_patterns(nodes, boxes)) if len(nodes) >= _FOLDED_FROM else []
    legend = Counter((box.tone, box.word) for box in boxes if box.tone)
    return Picture(
        "model",
        {
            "boxes": boxes,
            "folds": [_fold(repeat, nodes, marks) for repeat in repeats],
            "legend": [(tone, f"{word} ({count:,})") for (tone, word), count in legend.items()],
        },
    )
