"""The byte map added up by owner."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ckptscope.model.artifact import Artifact
from ckptscope.model.byte_map import OwnerKind, Span
from ckptscope.model.role import Role

_SUFFIXES = re.compile(r"_\d+(?=/|$)")
_NUMBERS = re.compile(r"\d+")


class Item(NamedTuple):
    """A tensor, a constant, a function, the nodes of one scope, or a label in brackets."""

    name: str
    role: Role
    kind: OwnerKind
    bytes: int  # on disk
    missing_bytes: int  # that a cut or absent file should hold

    @property
    def full_bytes(self) -> int:
        return self.bytes + self.missing_bytes


class Repeat(NamedTuple):
    """Nodes or functions whose names differ only in their numbers."""

    name: str
    copies: int
    bytes: int


@dataclass(frozen=True)
class Ledger:
    artifact: Artifact
    items: list[Item]
    tensor_bytes: dict[str, int]  # by name, when whole
    full_bytes: int
    repeated_nodes: list[Repeat]
    functions: list[Repeat]


def item_name(span: Span) -> str:
    if span.kind != "node":
        return span.owner
    scope, slash, _ = span.owner.partition("/")
    return f"[nodes in {_SUFFIXES.sub('', scope)}/]" if slash else "[top-level nodes]"


def _repeats(sizes: Counter[str], numbers: re.Pattern[str], mark: str) -> list[Repeat]:
    copies: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for name, size in sizes.items():
        stem = numbers.sub(mark, name)
        copies[stem] += 1
        total[stem] += size
    return [Repeat(stem, copies[stem], size) for stem, size in total.most_common()]


def add_up(artifact: Artifact) -> Ledger:
    byte_map = artifact.byte_map
    sizes = dict.fromkeys(artifact.tensors, 0)
    others: Counter[tuple[str, Role, OwnerKind]] = Counter()
    nodes: Counter[str] = Counter()
    for span in byte_map.spans:
        if span[5] == "tensor":
            sizes[span[3]] += span[2]
        else:
            others[item_name(span), span.role, span.kind] += span.length
            if span.kind == "node":
                nodes[span.owner] += span.length
    new, missing = tuple.__new__, byte_map.missing
    items = [
        new(Item, (name, tensor.verdict[0], "tensor", size, missing[name] if missing else 0))
        for (name, size), tensor in zip(sizes.items(), artifact.tensors.values(), strict=True)
    ]
    for name in filter(sizes.__contains__, missing):
        sizes[name] += missing[name]
    items += [Item(*owner, size, 0) for owner, size in others.items()]
    functions = Counter({name: size for (name, _, kind), size in others.items() if kind == "function"})
    repeated = [repeat for repeat in _repeats(nodes, _SUFFIXES, "") if repeat.copies > 1]
    return Ledger(
        artifact, items, sizes, sum(sizes.values()) + others.total(), repeated, _repeats(functions, _NUMBERS, "*")
    )
