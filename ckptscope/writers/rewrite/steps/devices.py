"""Device pins: removed for `--cpu`, moved for `--device FROM=TO`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ckptscope.errors import UsageError
from ckptscope.formats.protos import NodeDef, SavedResource, SavedVariable
from ckptscope.graphs.devices import parse_device
from ckptscope.model import wording
from ckptscope.writers.rewrite.draft import Draft

Spec = dict[str, str]
_PLACES = ("job", "replica", "task")
_PART = re.compile(
    r"job:(?P<job>[\w-]+)|replica:(?P<replica>\d+)|task:(?P<task>\d+)"
    r"|(?:device:)?(?P<kind>(?!(?:job|replica|task|device)\b)[a-z_]+)(?::(?:(?P<index>\d+)|\*))?",
    re.IGNORECASE | re.ASCII,
)


def _pinned(draft: Draft) -> Iterator[tuple[str, NodeDef | SavedResource | SavedVariable]]:
    """All that has a device, with its name. A SavedModel's objects have pins of their own."""
    for graph in draft.graphs:
        for function, node in graph.iter_nodes():
            if node.device:
                yield f"{node.name}@{function}" if function else node.name, node
        for number, saved in enumerate(graph.meta.object_graph_def.nodes if graph.meta else ()):
            holders: list[SavedResource | SavedVariable] = [
                saved.resource,
                saved.variable,
                *saved.variable.experimental_distributed_variable_components,
            ]
            yield from ((getattr(held, "name", "") or f"object {number}", held) for held in holders if held.device)


def remove_pins(draft: Draft) -> None:
    """A pin to the one CPU that every process has does no harm, and stays."""
    pins = {}
    for name, holder in _pinned(draft):
        if not parse_device(holder.device).is_default:
            pins[name], holder.device = holder.device, ""
    devices = wording.listed(dict.fromkeys(pins.values()))
    draft.record_graph_edit("cpu", f"Remove {wording.counted(len(pins), 'pin')} to {devices}.", pins)


def _parse(device: str) -> Spec | None:
    spec = {}
    for part in filter(None, device.strip().split("/")):
        if not (match := _PART.fullmatch(part.strip())):
            return None
        spec.update(
            {key: value.upper() if key == "kind" else value for key, value in match.groupdict().items() if value}
        )
    return spec


def _spelled(spec: Spec) -> str:
    place = "".join(f"/{key}:{spec[key]}" for key in _PLACES if key in spec)
    return place + (f"/device:{spec['kind']}:{spec.get('index', '*')}" if "kind" in spec else "")


def move_pins(draft: Draft, moves: Sequence[tuple[str, str]]) -> None:
    """The parts that FROM names give way to those of TO. All moves happen at once, and the first that fits wins."""
    rules = []
    for old, new in moves:
        source, target = _parse(old), _parse(new)
        if not source or target is None:
            bad = new if source else old
            raise UsageError("", f"--device: {bad!r} is no device; write it like GPU:1, /gpu:0 or /job:ps/task:0")
        rules.append((source, target))
    moved: list[list[str]] = [[] for _ in rules]
    seen: dict[str, Spec] = {}
    for name, holder in _pinned(draft):
        spec = seen[holder.device] = seen.get(holder.device) or _parse(holder.device) or {}
        for (source, target), names in zip(rules, moved, strict=True):
            if source.items() <= spec.items():
                # A replica and a task mean nothing without their job, nor an index without its kind.
                lost = {*source, *(_PLACES if "job" in source and "job" not in target else ())}
                lost |= {"index"} if "kind" in source and target.get("kind") != source["kind"] else set()
                rest = {key: value for key, value in spec.items() if key not in lost}
                holder.device = _spelled({**rest, **target})
                names.append(name)
                break
    for (old, new), names in zip(moves, moved, strict=True):
        if not names:
            there = f"the pins are {wording.listed(seen, 6)}" if seen else "it has no pins"
            raise UsageError(draft.artifact.path, f"--device: nothing is pinned to {old}; {there}")
        what = f"{wording.counted(len(names), 'pin')} from {old}"
        draft.record_graph_edit("device", f"Move {what} to {new.strip() or 'no device'}.", names)
