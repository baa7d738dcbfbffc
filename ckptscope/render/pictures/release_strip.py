"""A row of releases for each use, each with its answer."""

from __future__ import annotations

from typing import NamedTuple

from ckptscope.analyzers.compat.result import USE_NAMES, Compatibility
from ckptscope.analyzers.listing import natural
from ckptscope.render.blocks import Picture


class Strip(NamedTuple):
    product: str
    releases: list[str]
    rows: list[tuple[str, list[str | None]]]  # a use, and its answer for each release
    writer: str | None
    target: str | None


def _tensorflow(result: Compatibility) -> Strip:
    # A tool that sorts the keys of JSON puts 1.10 before 1.8.
    releases = sorted(result.releases, key=natural)
    answers = [result.releases[release].by_use() for release in releases]
    rows: list[tuple[str, list[str | None]]] = [
        (label, [by_use.get(use) for by_use in answers]) for use, label in USE_NAMES.items()
    ]
    producer = result.producer
    writer = producer.oldest if producer and producer.oldest == producer.newest else None
    target = result.consumer.tensorflow if result.verdicts else None
    return Strip("TensorFlow", releases, [row for row in rows if any(row[1])], writer, target)


def _keras_packages(result: Compatibility) -> list[Strip]:
    packages: dict[str, dict[str, str | None]] = {}
    for name in sorted(result.keras_releases, key=natural):
        package, _, release = name.rpartition(" ")
        packages.setdefault(package, {})[release] = result.keras_releases[name]
    target_package, _, target = (result.consumer.keras or "").rpartition(" ")
    return [
        Strip(
            package,
            list(answers),
            [(USE_NAMES["keras"], list(answers.values()))],
            None,
            target if result.verdicts and package == (target_package or "Keras") else None,
        )
        for package, answers in packages.items()
    ]


def release_strips(result: Compatibility) -> Picture | None:
    strips = [strip for strip in (_tensorflow(result), *_keras_packages(result)) if strip.rows]
    return Picture("strips", strips) if strips else None
