"""Seeded choices that are the same on every Python."""

import numpy as np

OFFERS = {}


def offered(group, weight=1, when=True):
    """Lists a function among those that `Dice.offer(group)` picks from, if this release can run it."""

    def register(function):
        if when:
            OFFERS.setdefault(group, []).extend([function] * weight)
        return function

    return register


class Dice(object):
    def __init__(self, seed):
        self.random = np.random.RandomState(seed)

    def chance(self, probability):
        return bool(self.random.uniform() < probability)

    def between(self, low, high):
        return int(self.random.randint(low, high + 1))

    def pick(self, *choices):
        return choices[self.random.randint(len(choices))]

    def maybe(self, *choices):
        """One of the choices or, more often, None: the argument keeps its default."""
        return self.pick(*choices) if self.chance(0.35) else None

    def rarely(self, *choices):
        return self.pick(*choices) if self.chance(0.1) else None

    def sizes(self, count, low, high):
        return tuple(self.between(low, high) for _ in range(count))

    def shuffled(self, items):
        return [items[position] for position in self.random.permutation(len(items))]

    def offer(self, group):
        return self.pick(*OFFERS[group])
