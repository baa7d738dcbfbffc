"""Folds the repeats of a change into one line, and puts the causes first."""

from __future__ import annotations

import json
import struct
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ckptscope.analyzers.diff.pairing import unnumbered
from ckptscope.analyzers.diff.result import (
    Area,
    ChangeKind,
    FoldedChange,
    Gap,
    GraphChange,
    SettingChange,
    TensorChange,
    Value,
)
from ckptscope.analyzers.diff.scope import Scope, place_of
from ckptscope.model.wording import counted, listed, shape_text

_KINDS: tuple[ChangeKind, ...] = ("cause", "values", "rename", "consequence")
# A layer's setting is what the user wrote; nodes and tensors come from it.
_AREAS: tuple[Area, ...] = ("config", "graph", "signature", "collection", "tensor", "asset", "training")
_MODES: dict[Value, str] = {"training": "training mode", "inference": "inference mode", "switched": "a flag's mode"}


class _Line(NamedTuple):
    key: Hashable
    area: Area
    kind: ChangeKind
    place: str
    text: str
    lone: GraphChange | None = None  # a node or a function that only one side has


def _float_text(value: float) -> str:
    """The shortest digits that give the same float32, where the value is one."""
    if abs(value) < 3e38 and struct.unpack("f", stored := struct.pack("f", value))[0] == value:
        short = (f"{value:.{digits}g}" for digits in range(1, 10))
        return repr(next(float(text) for text in short if struct.pack("f", float(text)) == stored))
    return repr(value)


def value_text(value: Value) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(value_text, value))}]"
    if isinstance(value, float):
        return _float_text(value)
    return "none" if value is None else (value or '""') if isinstance(value, str) else json.dumps(value)


def gap_text(gap: Gap) -> str:
    text = f"{gap.differing:,} of {counted(gap.elements, 'value')}"
    text += "" if gap.largest is None else f", by up to {gap.largest:.3g}"
    return text + (f", {gap.not_finite:,} through NaN or infinity" if gap.not_finite else "")


def _arrow(field: str, a: Value, b: Value) -> str:
    return f"{field} {value_text(a)} → {value_text(b)}"


def _only(a: Value) -> str:
    return "only in B" if a is None else "only in A"


def _is_lone(change: GraphChange) -> bool:
    return change.field == "function" or (change.field == "node" and None in (change.a, change.b))


def _lone_text(changes: Sequence[GraphChange]) -> str:
    return f"{listed(dict.fromkeys(change.op or 'function' for change in changes))} {_only(changes[0].a)}"


def change_text(change: GraphChange) -> str:
    if _is_lone(change):
        return _lone_text([change])
    if change.field == "mode":
        return f"batch norm in {_MODES[change.a]} → {_MODES[change.b]}"
    if change.field == "node":
        return f"renamed to {change.b}"
    return _arrow(change.field.removeprefix("attr:").replace("input:", "input "), change.a, change.b)


def changed_layers(settings: Iterable[SettingChange]) -> Scope | None:
    """The Keras layers whose config differs. What differs in their nodes and tensors follows from that."""
    names = {c.name.rpartition("/")[2] for c in settings if c.area == "config" and c.kind == "cause"}
    return Scope(sorted(names)) if names else None


def _graph_lines(changes: Iterable[GraphChange]) -> Iterator[_Line]:
    for change in changes:
        place, text = place_of(change.function, change.node), change_text(change)
        key: Hashable = text
        if change.kind in ("rename", "values"):
            key = None
        elif change.field == "node":
            key = change.a is None, _home(change) if change.kind == "cause" else None
        elif change.kind == "consequence":
            key = text if change.field.startswith("attr:") else unnumbered(change.field)
        elif change.field.startswith("input:"):
            key = unnumbered(text), change.op
        yield _Line(key, "graph", change.kind, place, text, change if _is_lone(change) else None)


def _home(change: GraphChange) -> str:
    """The layer, or else the outer scopes, that an added or a removed node lies in."""
    scopes = change.node.split("/")[:-1]
    return "/".join(scopes[: 2 if change.function else 1]) or place_of(change.function, unnumbered(change.node))


def _setting_lines(changes: Iterable[SettingChange]) -> Iterator[_Line]:
    for area, name, field, a, b, kind in changes:
        is_lone = field in ("layer", "signature", "file") and None in (a, b)
        text = f"{(a or b) if field == 'layer' else field} {_only(a)}" if is_lone else _arrow(field, a, b)
        if area == "collection":
            text = f"listed in {a or b} {_only(a)}"
        yield _Line(None if kind == "rename" else text, area, kind, name, text)


def _tensor_lines(changes: Iterable[TensorChange], layers: Scope | None) -> Iterator[_Line]:
    for change in changes:
        if change.change == "values":
            continue
        kind: ChangeKind = "cause"
        if change.change == "name":
            key, kind, text = "", "rename", f"renamed to {change.name_b}"
        elif change.change == "shape":
            key = text = f"shape {shape_text(change.shape_a)} → {shape_text(change.shape_b)}"
        elif change.change == "dtype":
            key = text = f"dtype {change.dtype_a} → {change.dtype_b}"
        else:
            side = _only(change.dtype_a)
            key = side + (change.label.rpartition("/")[0] if change.role in ("weight", "state") else change.role)
            text = f"{change.role} {shape_text(change.shape_b if change.shape_a is None else change.shape_a)} {side}"
        if layers and (layers.holds(change.label) or kind == "rename"):
            kind = "consequence"
        yield _Line(key, "tensor", kind, change.label, text)


def fold(
    graph: Iterable[GraphChange], settings: Sequence[SettingChange], tensors: Iterable[TensorChange]
) -> tuple[FoldedChange, ...]:
    groups: dict[Hashable, list[_Line]] = {}
    for line in (*_setting_lines(settings), *_graph_lines(graph), *_tensor_lines(tensors, changed_layers(settings))):
        groups.setdefault((line.area, line.kind, line.key), []).append(line)
    folded = []
    for first, *rest in groups.values():
        text = _lone_text([line.lone for line in (first, *rest) if line.lone]) if first.lone else first.text
        folded.append(FoldedChange(first.area, first.kind, first.place, text, 1 + len(rest)))
    return tuple(sorted(folded, key=lambda change: (_KINDS.index(change.kind), _AREAS.index(change.area))))
