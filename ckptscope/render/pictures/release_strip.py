"""A row of releases for each use, each with its answer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ckptscope.analyzers.compat.result import USE_NAMES, Compatibility
from ckptscope.analyzers.listing import natural
from ckptscope.render.blocks import Picture


class Strip(NamedTuple):
    product: str
    use: str
    answers: dict[str, str]  # by release
    target: str | None
    writer: str | None = None


def _tensorflow(result: Compatibility) -> Iterator[Strip]:
    # A tool that sorts the keys of JSON puts 1.10 before 1.8.
    releases = {name: result.releases[name].by_use() for name in sorted(result.releases, key=natural)}
    producer = result.producer
    writer = producer.oldest if producer and producer.oldest == producer.newest else None
    for use, label in USE_NAMES.items():
        if answers := {name: str(by_use[use]) for name, by_use in releases.items() if use in by_use}:
            yield Strip("TensorFlow", label, answers, result.consumer.tensorflow, writer)


def _keras_packages(result: Compatibility) -> Iterator[Strip]:
    packages: dict[str, dict[str, str]] = {}
    for name in sorted(result.keras_releases, key=natural):
        package, _, release = name.rpartition(" ")
        packages.setdefault(package, {})[release] = result.keras_releases[name]
    return (Strip(package, USE_NAMES["keras"], answers, result.consumer.keras) for package, answers in packages.items())


def release_strips(result: Compatibility) -> Picture | None:
    strips = [*_tensorflow(result), *_keras_packages(result)]
    has_unknown = any("unknown" in strip.answers.values() for strip in strips)
    return Picture("strips", {"strips": strips, "has_unknown": has_unknown}) if strips else None
