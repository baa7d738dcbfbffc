"""Moving objects inside an object graph. A restore follows edges and ignores keys, so a new key needs a new path."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from ckptscope.formats.schema import Message
from ckptscope.model.object_graph import ATTRIBUTES, OPTIMIZER_SLOT
from ckptscope.writers.rewrite.editing.body_editor import keep_only
from ckptscope.writers.rewrite.editing.object_pruning import KEY_ENDINGS, reachable, remove_objects

Path = tuple[str, ...]
_ESCAPE = re.compile(r"\.([.S])")


def path_of(key: str) -> Path | None:
    """The edges from the root that a key spells. None for a slot, which has no path, and for a plain name."""
    path, marker, _ = key.rpartition(ATTRIBUTES)
    if not marker or OPTIMIZER_SLOT in path:
        return None
    return _edges(path)


def _edges(path: str) -> Path:
    return tuple(_ESCAPE.sub(lambda m: "/" if m[1] == "S" else ".", part) for part in path.split("/") if part)


def _optimizer_path(key: str) -> Path | None:
    holder = key.rpartition(ATTRIBUTES)[0].partition(OPTIMIZER_SLOT)[2]
    return _edges(holder.rpartition("/")[0]) if holder else None


def _starts(path: Path) -> Iterator[Path]:
    return (path[:length] for length in range(1, len(path) + 1))


def _candidates(old: Path, new: Path) -> list[tuple[Path, Path]]:
    """The moves that would give a node its new path: its furthest ancestor's first, its own last."""
    found = [(old, new)]
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        old, new = old[:-1], new[:-1]
        found.append((old, new))
    return found[::-1]


def split_keys(graph: Message, renames: Mapping[str, str], names: set[str]) -> list[str]:
    """Keys that share an attribute, as a table's do, and would no longer differ by their ending alone."""
    split: list[str] = []
    for attribute in (attribute for node in graph.nodes for attribute in node.attributes):
        stored = {ending: key for ending in KEY_ENDINGS if (key := attribute.checkpoint_key + ending) in names}
        stems = {renames.get(key, key).removesuffix(ending) for ending, key in stored.items()}
        if len(stems) > 1 or not all(renames.get(key, key).endswith(ending) for ending, key in stored.items()):
            split += stored.values()
    return split


class _Tree:
    def __init__(self, graph: Message) -> None:
        self.graph = graph
        self.children = [
            {c.local_name: c.node_id for c in node.children if 0 <= c.node_id < len(graph.nodes)}
            for node in graph.nodes
        ]

    def find(self, path: Path) -> int | None:
        number: int | None = 0
        for name in path:
            number = None if number is None else self.children[number].get(name)
        return number

    def detach(self, parent: int, name: str) -> None:
        if self.children[parent].pop(name, None) is not None:
            keep_only(self.graph.nodes[parent].children, lambda child: child.local_name != name)

    def _link(self, parent: int, name: str, child: int) -> None:
        self.detach(parent, name)
        self.children[parent][name] = child
        self.graph.nodes[parent].children.add(local_name=name, node_id=child)

    def attach(self, path: Path, number: int) -> None:
        parent = 0
        for name in path[:-1]:
            if name not in self.children[parent]:
                self._link(parent, name, len(self.children))
                self.children.append({})
                if self.graph.nodes[0].HasField("has_checkpoint_values"):
                    self.graph.nodes.add().has_checkpoint_values.value = True
                else:
                    self.graph.nodes.add()
            parent = self.children[parent][name]
        self._link(parent, path[-1], number)


def rekey(graph: Message, renames: Mapping[str, str]) -> list[str]:
    """Gives the attributes their new keys, and each node the path that its new key spells.

    Returns the new keys whose path does not lead to them in the end, because another object is in the way.
    """
    tree, before = _Tree(graph), reachable(graph)
    journeys: list[tuple[int, Path, Path, str]] = []
    for number, node in enumerate(graph.nodes):
        for attribute in node.attributes:
            old = attribute.checkpoint_key
            for ending in KEY_ENDINGS:
                if old + ending in renames:
                    attribute.checkpoint_key = renames[old + ending].removesuffix(ending)
            if (start := path_of(old)) is not None:
                end = path_of(attribute.checkpoint_key)
                journeys.append((number, start, start if end is None else end, attribute.checkpoint_key))
    # An optimizer may have no key of its own, and then only its slots' keys tell where it goes.
    for start, end in {(_optimizer_path(old), _optimizer_path(new)) for old, new in renames.items()}:
        if start and end and start != end and (holder := tree.find(start)) is not None:
            journeys.append((holder, start, end, "/".join(end)))
    moves = _moves(tree, journeys)
    if not moves:
        return [key for _, start, end, key in journeys if start != end]
    intact = [journey for journey in journeys if journey[1] != journey[2] or tree.find(journey[1]) == journey[0]]
    for parent, name in [(tree.find(old[:-1]), old[-1]) for (old, _), node in moves.items() if tree.find(old) == node]:
        tree.detach(parent or 0, name)
    for (_, new), number in sorted(moves.items(), key=lambda move: len(move[0][1])):
        tree.attach(new, number)
    lost = [key for number, _, end, key in intact if tree.find(end) != number]
    orphans = before - reachable(graph)
    lost += [attribute.checkpoint_key for number in orphans for attribute in graph.nodes[number].attributes]
    remove_objects(graph, orphans)
    return list(dict.fromkeys(lost))


def _moves(tree: _Tree, journeys: list[tuple[int, Path, Path, str]]) -> dict[tuple[Path, Path], int]:
    """A whole object moves where all its keys do and nothing else arrives, so that its aliases and slots go along."""
    leaving = Counter(start for _, old, _, _ in journeys for start in _starts(old))
    arriving = Counter(start for _, _, new, _ in journeys for start in _starts(new))
    moving = [(number, _candidates(old, new)) for number, old, new, _ in journeys if old != new and old and new]
    sharing = Counter(move for _, candidates in moving for move in candidates)
    moves = {}
    for number, candidates in moving:
        is_real = tree.find(candidates[-1][0]) == number
        whole = (move for move in candidates if is_real and sharing[move] == leaving[move[0]] == arriving[move[1]])
        move = next(whole, candidates[-1])
        moves[move] = (tree.find(move[0]) or 0) if is_real else number
    return moves
