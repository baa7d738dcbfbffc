"""The steps that the user asked for, checked and parsed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ckptscope.errors import UsageError
from ckptscope.model.artifact import Artifact
from ckptscope.releases import Release, tensorflow_releases

CASTS = ("float16", "bfloat16", "float32")
Pairs = str | Sequence[str] | Mapping[str, str]


@dataclass(frozen=True)
class Request:
    drop: tuple[str, ...] = ()
    rename: tuple[tuple[str, str], ...] = ()
    rename_map: Mapping[str, str] = field(default_factory=dict)
    convert_cudnn: bool = False
    device: tuple[tuple[str, str], ...] = ()
    cpu: bool = False
    target_tf: Release | None = None
    fix_state: bool = False
    average_with: tuple[Artifact, ...] = ()
    use_ema: bool = False
    take_from: Artifact | None = None
    overlap: bool = False
    cast: str | None = None
    tags: tuple[str, ...] = ()
    fix_separators: bool = False

    @property
    def sources(self) -> list[Artifact]:
        """The other artifacts that values come from."""
        return [*self.average_with, *([self.take_from] if self.take_from else [])]


def parse_pairs(given: Pairs, flag: str, form: str) -> tuple[tuple[str, str], ...]:
    """Splits at the last `=`, since a regular expression can hold one of its own."""
    if isinstance(given, Mapping):
        return tuple(given.items())
    texts = [given] if isinstance(given, str) else given
    for text in texts:
        if not text.rpartition("=")[0].strip():
            raise UsageError("", f"{flag} takes {form}, and {text!r} is not of that form")
    return tuple((text.rpartition("=")[0], text.rpartition("=")[2]) for text in texts)


def parse_target(text: str) -> Release:
    from ckptscope.analyzers.compat.target import parse_release

    release, known = parse_release(text, "TensorFlow"), tensorflow_releases()
    if release is None or release not in known:
        raise UsageError("", f"--target-tf: there is no table of {release}; the tables hold {known[0]} to {known[-1]}")
    return release
