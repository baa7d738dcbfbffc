"""Which of two bodies' nodes are the same node."""

from __future__ import annotations

from collections.abc import Iterable

from ckptscope.analyzers.diff.pairing import Pairing, natural, unnumbered
from ckptscope.graphs.body import Body


def _follow_inputs(pairing: Pairing[str], a: Body, b: Body, start: Iterable[tuple[str, str]]) -> None:
    """Two free nodes of one op that feed the same input of a pair are a pair too."""
    pending = list(start) if pairing.is_open else []
    while pending:
        x, y = pending.pop()
        for source in zip(a.sources(x), b.sources(y), strict=False):
            is_free = source[0] in pairing.only_a and source[1] in pairing.only_b
            if is_free and a.op(source[0]) == b.op(source[1]) and pairing.add(*source):
                pending.append(source)


def _follow_readers(pairing: Pairing[str], a: Body, b: Body) -> list[tuple[str, str]]:
    """So are two free nodes of one op that read the same nodes."""
    waiting: dict[tuple[str | None, ...], list[str]] = {}
    for name in reversed(pairing.only_b) if pairing.is_open else ():
        waiting.setdefault((b.op(name), *b.sources(name)), []).append(name)
    found = []
    for name in list(pairing.only_a) if waiting else ():
        sources = [pairing.pairs.get(source) for source in a.sources(name)]
        if sources and (alike := waiting.get((a.op(name), *sources))):
            found.append((name, alike.pop()))
            pairing.add(*found[-1])
    return found


def _start(a: Body, b: Body) -> Pairing[str]:
    pairing = Pairing(a.nodes, b.nodes)
    # Callers pass arguments by position, and their names are numbered anew by each export.
    arguments = Pairing(a.arguments, b.arguments)
    if len(a.arguments) != len(b.arguments):
        arguments.match(lambda name: None if name.startswith("unknown") else name)
        arguments.match(unnumbered, evenly=False)
    arguments.match(lambda name: True)
    for pair in arguments.pairs.items():
        pairing.add(*pair)
    if a.nodes.keys() != b.nodes.keys():
        # A model that is built a second time has the same nodes with higher numbers, and some of them overlap.
        pairing.match_in_order(lambda name: (a.op(name), unnumbered(name)), lambda name: (b.op(name), unnumbered(name)))
    return pairing


def _complete(pairing: Pairing[str], a: Body, b: Body) -> Pairing[str]:
    """By name; then, for what was renamed, by the names without their numbers and by the wiring."""
    for name in a.nodes:
        pairing.add(name, name)
    if not pairing.is_open:
        return pairing
    _follow_inputs(pairing, a, b, pairing.pairs.items())
    _follow_inputs(pairing, a, b, _follow_readers(pairing, a, b))
    numbered = Pairing(sorted(pairing.only_a, key=natural), sorted(pairing.only_b, key=natural))
    numbered.match(lambda name: (a.op(name), unnumbered(name)), lambda name: (b.op(name), unnumbered(name)))
    numbered.match(
        lambda name: (a.op(name), name.rpartition("/")[2]) if a.op(name) != "Const" else None,
        lambda name: (b.op(name), name.rpartition("/")[2]),
    )
    for pair in numbered.pairs.items():
        pairing.add(*pair)
    _follow_inputs(pairing, a, b, numbered.pairs.items())
    _follow_inputs(pairing, a, b, _follow_readers(pairing, a, b))
    return pairing


def _wiring_first(a: Body, b: Body, shifted: set[str]) -> Pairing[str]:
    """Trusts a `shifted` name only where the node and all that leads to it are unchanged."""
    pairing = _start(a, b)
    for name in a.nodes:
        if name not in shifted:
            pairing.add(name, name)
    for name, node in a.nodes.items():
        if name in shifted and (sources := a.sources(name)) and node == b.nodes[name]:
            leaves = [source for source in sources if source in pairing.only_a]
            if all(not a.sources(leaf) and a.nodes[leaf] == b.nodes.get(leaf) for leaf in leaves):
                for same in (name, *leaves):
                    pairing.add(same, same)
    _follow_inputs(pairing, a, b, pairing.pairs.items())
    return _complete(pairing, a, b)


def _differences(pairing: Pairing[str], a: Body, b: Body) -> int:
    count = len(pairing.only_a) + len(pairing.only_b)
    for x, y in pairing.pairs.items():
        count += a.op(x) != b.op(y) or a.nodes[x].attr != b.nodes[y].attr
        count += [pairing.pairs.get(source) for source in a.sources(x)] != b.sources(y)
    return count


def pair_nodes(a: Body, b: Body) -> Pairing[str]:
    """By name, unless an inserted op moved the automatic names after it, as from `add_1` to `add_2`."""
    by_name = _complete(_start(a, b), a, b)
    families = {unnumbered(name) for name in (*by_name.only_a, *by_name.only_b)}
    shifted = {name for name in a.nodes if name in b.nodes and unnumbered(name) in families} if families else None
    if not shifted:
        return by_name
    return min(by_name, _wiring_first(a, b, shifted), key=lambda pairing: _differences(pairing, a, b))
