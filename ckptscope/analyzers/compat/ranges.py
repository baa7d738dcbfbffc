"""From an answer for each release to ranges of releases, and what blocks their neighbours."""

import itertools
from collections.abc import Iterator, Mapping

from ckptscope.analyzers.compat.blocker import Answer, Blocker, Use, describe_releases, verdict, worst
from ckptscope.analyzers.compat.result import Edge, Product, ReleaseRange, Verdicts
from ckptscope.releases import Release, tensorflow_releases


def ranges_of(use: Use, product: Product, answers: Mapping[Release, Answer]) -> Iterator[ReleaseRange]:
    for answer, run in itertools.groupby(answers, answers.__getitem__):
        releases = list(run)
        yield ReleaseRange(use, product, str(releases[0]), str(releases[-1]), answer)


def edges_of(
    use: Use, product: Product, blockers: Mapping[Release, tuple[Blocker, ...]], writer: Release | None
) -> Iterator[Edge]:
    releases = list(blockers)
    works = [verdict(found) == "yes" for found in blockers.values()]
    borders = [release for i, release in enumerate(releases) if not works[i] and any(works[max(i - 1, 0) : i + 2])]
    if not any(works):
        borders = [next((release for release in releases if writer and release >= writer), releases[-1])]
    # Each range of "unknown" gets its reason too.
    for answer, run in itertools.groupby(releases, lambda release: verdict(blockers[release])):
        if answer == "unknown" and not (doubtful := dict.fromkeys(run)).keys() & borders:
            borders.append(next(iter(doubtful)))
    for release in sorted(borders):
        yield Edge(use, product, str(release), tuple(b for b in blockers[release] if b.answer != "yes"))


def releases_with(answer: Answer, releases: Mapping[str, Verdicts]) -> str:
    """Those whose worst verdict is `answer`, such as `1.14 to 2.22`."""
    return describe_releases(r for r in tensorflow_releases() if worst(releases[str(r)].by_use().values()) == answer)
