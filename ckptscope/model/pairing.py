"""Pairs the things of two sides that are the same thing, trying one kind of likeness after another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Pairing(Generic[Item]):
    """`only_a` and `only_b` are ordered sets of what has no partner yet."""

    def __init__(self, a: Iterable[Item], b: Iterable[Item]) -> None:
        self.only_a, self.only_b = dict.fromkeys(a), dict.fromkeys(b)
        self.pairs: dict[Item, Item] = {}

    @property
    def is_open(self) -> bool:
        return bool(self.only_a and self.only_b)

    def add(self, a: Item, b: Item) -> bool:
        """Returns whether both were still free."""
        if a not in self.only_a or b not in self.only_b:
            return False
        del self.only_a[a], self.only_b[b]
        self.pairs[a] = b
        return True

    def match(
        self,
        key: Callable[[Item], Hashable],
        key_b: Callable[[Item], Hashable] | None = None,
        *,
        evenly: bool = True,
        uniquely: bool = False,
    ) -> list[tuple[Item, Item]]:
        """Pairs, in order, the free items that share a key other than None, and returns the new pairs.

        With `evenly`, a key that the two sides have a different number of pairs nothing.
        With `uniquely`, neither does one that a side has twice.
        """
        if not self.is_open:
            return []
        groups: dict[Hashable, tuple[list[Item], list[Item]]] = defaultdict(lambda: ([], []))
        for item in self.only_a:
            groups[key(item)][0].append(item)
        for item in self.only_b:
            groups[(key_b or key)(item)][1].append(item)
        groups.pop(None, None)
        alike = [(a, b) for a, b in groups.values() if (len(a) == len(b) or not evenly) and not (uniquely and a[1:])]
        found = [pair for a, b in alike for pair in zip(a, b, strict=False)]
        for pair in found:
            self.add(*pair)
        return found

    def match_in_order(self, key: Callable[[Item], Hashable], key_b: Callable[[Item], Hashable] | None = None) -> None:
        """Pairs all that is free, if both sides have the same keys in the same order."""
        pairs = list(zip(self.only_a, self.only_b, strict=True)) if len(self.only_a) == len(self.only_b) else []
        if all(key(a) == (key_b or key)(b) for a, b in pairs):
            for pair in pairs:
                self.add(*pair)
