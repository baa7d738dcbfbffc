"""The tensors that two graphs share, in the order in which they are computed, through functions and control flow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ckptscope.analyzers.diff.nodes import GraphComparison
from ckptscope.graphs.body import Body
from ckptscope.graphs.index import GraphIndex, called_functions
from ckptscope.graphs.ops import ARGUMENT, CALL_OPS, RESULT
from ckptscope.live.taps import Tap, TappedOutput
from ckptscope.model.graph import READING_OPS, VARIABLE_OPS, Graph, data_inputs, node_name

# These compute nothing: where one differs, the node that reads it is the one to name.
_PASSIVE_OPS = (
    READING_OPS
    | VARIABLE_OPS
    | {"Const", "Placeholder", "PlaceholderWithDefault", "NextIteration", "LoopCond", "Exit", ARGUMENT, RESULT}
)


@dataclass(eq=False)
class Frame:
    """A body of A, with its counterpart and the first node that calls it."""

    a: Body
    b: Body
    partners: dict[str, str]
    caller: tuple[Frame, str] | None = None
    seen: set[str] = field(default_factory=set)


class Station(NamedTuple):
    """One output of a node that both graphs have."""

    frame: Frame
    node: str
    a: Tap
    b: Tap


def _is_call(body: Body, name: str) -> bool:
    op = body.nodes[name].op
    return op in body.graph.functions or op in CALL_OPS


def _station(frame: Frame, reference: str) -> Station | None:
    name = node_name(reference)
    if frame.a.nodes[name].op in _PASSIVE_OPS or (partner := frame.partners.get(name)) is None:
        return None
    ours, theirs = (
        [TappedOutput(*output) for output in s.outputs(s.nodes[n])] for s, n in ((frame.a, name), (frame.b, partner))
    )
    for x, y in zip(ours, theirs, strict=False):
        if x.tensor in (reference, f"{reference}:0") and all(o.can_be_tapped and not o.is_ref for o in (x, y)):
            return Station(frame, name, Tap(frame.a.function, x), Tap(frame.b.function, y))
    return None


def stations(a: Graph, b: Graph, found: GraphComparison, outputs: Sequence[str]) -> Iterator[Station]:
    """Only outputs that something reads, since some others hold whatever was in memory."""
    uses = Counter((side, name) for pair in found.node_pairs for side, name in enumerate(pair))
    # A function with several counterparts runs more often than any of them, so it is judged by its results.
    unvisited = {x: y for x, y in found.node_pairs if x and uses[0, x] == uses[1, y] == 1}
    ours, theirs = GraphIndex(a), GraphIndex(b)
    top = Frame(ours.top, theirs.top, found.node_pairs[None, None])
    pending = [("enter", top, reference) for reference in reversed(outputs)]
    emitted: set[tuple[Frame, str]] = set()
    while pending:
        step, frame, reference = pending.pop()
        if (name := node_name(reference)) not in frame.a.nodes:
            continue
        if step == "enter":
            pending.append(("leave", frame, reference))
            if name not in frame.seen:
                frame.seen.add(name)
                pending.append(("call", frame, reference))
                pending += [("enter", frame, source) for source in reversed(data_inputs(frame.a.nodes[name]))]
        elif step == "call":
            for _, function in sorted(called_functions(a, frame.a.nodes[name])) if _is_call(frame.a, name) else ():
                if other := unvisited.pop(function, None):
                    inner = Frame(
                        ours.body(function), theirs.body(other), found.node_pairs[function, other], (frame, name)
                    )
                    pending += [("enter", inner, result) for result in reversed(inner.a.results)]
        elif (frame, key := reference.removesuffix(":0")) not in emitted:
            emitted.add((frame, key))
            if station := _station(frame, reference):
                yield station


def suppliers(station: Station) -> Iterator[tuple[Frame, str]]:
    """The station's node, and the nodes without a station of their own through which its inputs come."""
    pending, seen = [(station.frame, station.node)], set()
    while pending:
        frame, name = place = pending.pop()
        if place in seen or name not in frame.a.nodes:
            continue
        seen.add(place)
        yield place
        sources = data_inputs(frame.a.nodes[name])
        if frame.a.nodes[name].op == ARGUMENT and frame.caller:
            # A branch's selector comes before the arguments, so they are counted from the end.
            position = frame.a.arguments.index(name) - len(frame.a.arguments)
            frame, call = frame.caller
            sources = data_inputs(frame.a.nodes[call])[position:][:1]
        known = (source for source in sources if node_name(source) in frame.a.nodes)
        pending += [(frame, node_name(source)) for source in known if not _station(frame, source)]
