"""Why a node's output differs: a change of structure at it, or weights that differ."""

from __future__ import annotations

from typing import Literal

from ckptscope.analyzers.diff.folding import change_text
from ckptscope.analyzers.diff.result import GraphChange
from ckptscope.live.flow import Station, suppliers
from ckptscope.live.matchup import Matchup
from ckptscope.model.graph import VARIABLE_OPS
from ckptscope.model.wording import listed


def _lies_at(change: GraphChange, places: set[tuple[str | None, str]]) -> bool:
    if change.field == "mode":  # it is told of a batch norm's whole scope
        return any(function == change.function_a and name.startswith(f"{change.node}/") for function, name in places)
    return (change.function_a, change.node) in places


def explain(
    pair: Matchup, station: Station, ran_in_both: bool
) -> tuple[Literal["structure", "weights", "unknown"], str]:
    near = list(suppliers(station))
    places = {(frame.a.function, name) for frame, name in near}
    changes = [c for c in pair.nodes.changes if c.kind != "rename" and _lies_at(c, places)]
    tensors = pair.comparison.tensors
    differing = [] if pair.shares_weights or not tensors else [t for t in tensors.changes if t.values]
    names = {name for frame, name in near if frame.a.function is None}
    read = [tensor.label for tensor in differing if not names.isdisjoint((tensor.name, tensor.label))]
    # An object-based checkpoint need not know a variable by its node's name.
    variables = {name for frame, name in near if frame.a.nodes[name].op in VARIABLE_OPS}
    known = {name for tensor in pair.a.artifact.tensors.values() for name in (tensor.name, tensor.label)}
    may_differ = not pair.shares_weights and (differing or pair.comparison.structure_only)
    unknown = sorted(variables if pair.comparison.structure_only else variables - known) if may_differ else []

    if changes:
        causes = [change for change in changes if change.kind == "cause"] or changes
        told = (change_text(c) + ("" if c.node == station.node else f" in {c.node}") for c in causes)
        text = f"A change of structure explains it: {listed(told)}."
        return "structure", text + (f" It also reads weights that differ: {listed(read)}." if read else "")
    if read or unknown:
        which = f"it reads {listed(read)}, whose values differ" if read else f"it reads {listed(unknown)}"
        is_hidden = pair.nodes.changes and pair.can_share_weights
        hint = " Add --structure-only to run both on A's weights, and see what the structure does." if is_hidden else ""
        return "weights", f"The weights differ, which explains a divergence: {which}.{hint}"
    if not ran_in_both:
        return "unknown", "The models took different branches, or went round a loop a different number of times."
    if differing:
        return "unknown", "No change lies at this node, but the weights differ, which can explain a divergence."
    return "unknown", "No stored difference lies at this node. It may read an asset, or not be deterministic."
