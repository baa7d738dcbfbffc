"""Costs added up by op and by scope."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from ckptscope.analyzers.graph.result import NodeCost, OpCost, ScopeCost
from ckptscope.graphs.ops import STORED_OPS
from ckptscope.graphs.tracing.steps import INPUT, Step

TOP_LEVEL = "(top level)"
_MOST_SPLITS = 16


def _sums(rows: Sequence[NodeCost]) -> tuple[int, int, int, int, int]:
    return (
        len(rows),
        sum(row.parameters for row in rows),
        sum(row.flops or 0 for row in rows),
        sum(row.activation_bytes or 0 for row in rows),
        sum(row.flops is None for row in rows),
    )


def _costliest_first(total: OpCost | ScopeCost) -> tuple[int, ...]:
    return -total.flops, -total.parameters, -total.activation_bytes, -total.nodes


def by_op(rows: Iterable[NodeCost]) -> tuple[OpCost, ...]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.op].append(row)
    return tuple(sorted((OpCost(op, *_sums(group)) for op, group in groups.items()), key=_costliest_first))


class Overall(TypedDict):
    by_op: tuple[OpCost, ...]
    parameters: int
    flops: int
    flops_by_op: dict[str, int]
    activation_bytes: int
    needed_nodes: int
    uncosted_nodes: int
    uncosted_share: float


def overall(by_op: tuple[OpCost, ...]) -> Overall:
    nodes, uncosted = sum(total.nodes for total in by_op), sum(total.uncosted_nodes for total in by_op)
    return Overall(
        by_op=by_op,
        parameters=sum(total.parameters for total in by_op),
        flops=sum(total.flops for total in by_op),
        flops_by_op={total.op: total.flops for total in by_op if total.flops},
        activation_bytes=sum(total.activation_bytes for total in by_op),
        needed_nodes=nodes,
        uncosted_nodes=uncosted,
        uncosted_share=uncosted / (nodes or 1),
    )


def _scopes(rows: Mapping[Step, NodeCost]) -> dict[str, list[Step]]:
    """The outermost scopes. One that holds most of the model gives way to those inside it, unless it is one layer.

    A node outside any scope stands for itself, if it costs anything.
    """

    def weight(steps: Iterable[Step]) -> float:
        return sum((rows[step].flops or 0) / flops + rows[step].parameters / parameters for step in steps)

    def split(scope: str, steps: list[Step]) -> dict[str, list[Step]]:
        inner = defaultdict(list)
        for step in steps:
            end = step.name.find("/", len(scope) + 1)
            inner[step.name[:end] if end > 0 else scope].append(step)
        # TensorFlow names the last node of a scope after the scope itself.
        for step in inner.pop(scope, ()):
            inner[step.name if step.name in inner else scope].append(step)
        return inner

    _, parameters, flops, *_ = (total or 1 for total in _sums(list(rows.values())))
    groups, whole, settled = split("", list(rows)), weight(rows), {""}
    for _ in range(_MOST_SPLITS):
        large = next((s for s, steps in groups.items() if s not in settled and weight(steps) > whole / 2), None)
        if large is None:
            break
        settled.add(large)
        inner = split(large, groups[large])
        owners = [(s, step) for s, steps in inner.items() for step in steps if rows[step].parameters]
        layers = {s for s, step in owners if s not in (large, step.name)}
        if len(layers) > 1 or (layers and all(s in layers for s, _ in owners)):
            del groups[large]
            groups.update(inner)
    for step in groups.pop("", ()):
        row = rows[step]
        groups.setdefault(step.name if row.flops or row.parameters or row.activation_bytes else "", []).append(step)
    return groups


def by_scope(
    needed: Sequence[Step], rows: Mapping[Step, NodeCost], inputs: Mapping[Step, str]
) -> tuple[ScopeCost, ...]:
    """`inputs` has the name of each input's step."""
    groups = {scope or TOP_LEVEL: steps for scope, steps in _scopes(rows).items()}
    home = {step: scope for scope, steps in groups.items() for step in steps}
    carrier: dict[Step, str] = {}  # of the steps that data flows through, the scope that it last came from
    feeders: dict[str, dict[str, None]] = defaultdict(dict)
    for step in needed:
        sources = [carrier[value.step] for value in step.inputs if value.step in carrier]
        if step.op == INPUT:
            carrier[step] = inputs.get(step, step.name)
        elif sources and step.op not in STORED_OPS:
            is_idle = step not in rows or step.op == "Identity" or (home[step] == TOP_LEVEL and len(sources) == 1)
            carrier[step] = sources[0] if is_idle else home[step]
            feeders[carrier[step]].update(dict.fromkeys(s for s in sources if s != carrier[step] and not is_idle))
    totals = (
        ScopeCost(scope, *_sums([rows[step] for step in steps]), tuple(feeders[scope]))
        for scope, steps in groups.items()
    )
    return tuple(sorted(totals, key=_costliest_first))
