"""What stands between a file and a release."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from ckptscope.releases import KERAS_3, Release, all_kerases, tensorflow_releases

Answer = Literal["yes", "no", "unknown"]
Use = Literal["read", "graph", "keras"]
EXAMPLES = 5
_WORST_FIRST: tuple[Answer, ...] = ("no", "unknown", "yes")


@dataclass(frozen=True)
class Blocker:
    code: str
    answer: Answer
    """What it makes of the verdict. "yes" marks something that is worth a warning, but does not block."""
    message: str
    way_out: str = ""
    op: str | None = None
    """The op, or the Keras class."""
    attribute: str | None = None
    """The attribute, or the Keras argument."""
    nodes: tuple[str, ...] = ()
    """Examples: nodes (`name@function` inside a function), layers or tensors."""
    count: int = 0
    """How many there are in all."""
    first_release: str | None = None
    """The oldest release that has what is missing."""
    rewrite: str | None = None
    """The flag of `ckptscope rewrite` that removes it."""
    use: Use = "graph"

    @property
    def subject(self) -> str:
        """A short name for it, such as `MatMul.grad_a`."""
        return ".".join(filter(None, (self.op, self.attribute))) or self.code


def verdict(blockers: Iterable[Blocker]) -> Answer:
    return worst(blocker.answer for blocker in blockers)


def worst(answers: Iterable[Answer]) -> Answer:
    return min(answers, key=_WORST_FIRST.index, default="yes")


def merged(blockers: Iterable[Blocker]) -> tuple[Blocker, ...]:
    """One blocker for all that differ only in where they occur, the gravest first."""
    groups: dict[Blocker, list[Blocker]] = {}
    for blocker in blockers:
        groups.setdefault(replace(blocker, nodes=(), count=0), []).append(blocker)
    joined = [
        replace(
            shared,
            nodes=tuple(dict.fromkeys(node for member in members for node in member.nodes))[:EXAMPLES],
            count=sum(member.count for member in members),
        )
        for shared, members in groups.items()
    ]
    return tuple(sorted(joined, key=lambda blocker: _WORST_FIRST.index(blocker.answer)))


def spans(releases: Iterable[Release]) -> list[tuple[Release, Release]]:
    """The first and last release of each run of neighbours in the tables."""
    order = [*tensorflow_releases(), *(known.release for known in all_kerases() if known.release >= KERAS_3)]
    runs: list[tuple[Release, Release]] = []
    for release in sorted(releases):
        follows = runs and (release >= KERAS_3) == (runs[-1][1] >= KERAS_3)
        if follows and order.index(release) == order.index(runs[-1][1]) + 1:
            runs[-1] = (runs[-1][0], release)
        else:
            runs.append((release, release))
    return runs


def describe_releases(releases: Iterable[Release]) -> str:
    """Such as `1.15, 2.1 to 2.22, Keras 3.0 to 3.4`."""
    return ", ".join(
        ("Keras " if first >= KERAS_3 else "") + (str(first) if first == last else f"{first} to {last}")
        for first, last in spans(releases)
    )
