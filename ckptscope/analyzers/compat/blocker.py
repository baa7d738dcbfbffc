"""What stands between a file and a release."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from ckptscope.model.finding import Finding
from ckptscope.releases import Keras, Release, all_kerases, tensorflow_releases

Answer = Literal["yes", "no", "unknown"]
Use = Literal["read", "graph", "keras"]
EXAMPLES = 5
WITHOUT_COMPILE = "Load with compile=False."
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

    @classmethod
    def of(cls, finding: Finding) -> "Blocker":
        return cls(finding.code, "no", finding.message, finding.fix or "")

    @property
    def subject(self) -> str:
        """A short name for it, such as `MatMul.grad_a`."""
        return ".".join(filter(None, (self.op, self.attribute))) or self.code

    @property
    def sentence(self) -> str:
        """The message, with an example."""
        others = f" and {self.count - 1:,} more" if self.count > 1 else ""
        return f"{self.message.removesuffix('.')} (at {self.nodes[0]}{others})." if self.nodes else self.message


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


def describe_releases(releases: Iterable[Release]) -> str:
    """Of TensorFlow, such as `1.15, 2.1 to 2.22`."""
    return _runs(set(releases), tensorflow_releases())


def describe_kerases(kerases: Iterable[Keras]) -> str:
    """Such as `tf.keras 2.3 to 2.15, tf_keras 2.16 to 2.22, Keras 3.0`."""
    chosen = {keras.release for keras in kerases}
    packages = groupby(all_kerases(), lambda keras: keras.package)
    runs = {package: _runs(chosen, [keras.release for keras in members]) for package, members in packages}
    return ", ".join(f"{package} {text}" for package, text in runs.items() if text)


def _runs(chosen: set[Release], order: Iterable[Release]) -> str:
    runs = (list(run) for is_chosen, run in groupby(order, chosen.__contains__) if is_chosen)
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
