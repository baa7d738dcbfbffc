"""What the user asked of the copy, checked and parsed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ckptscope.analyzers.graph.request import ShapeLike, parse_shape
from ckptscope.errors import UsageError
from ckptscope.formats.dtypes import Shape
from ckptscope.releases import Release

GraphForm = Literal["saved-model", "frozen"]


@dataclass(frozen=True)
class GraphRequest:
    to: GraphForm
    fetches: tuple[str, ...] = ()
    feeds: Mapping[str, Shape | None] = field(default_factory=dict)  # None keeps the shape that the tensor has
    fixed: Mapping[str, object] = field(default_factory=dict)  # each a value, or its text
    signature: str | None = None
    tags: tuple[str, ...] = ()
    release: Release | None = None


def _words(given: str | Sequence[str]) -> list[str]:
    """Node names have no commas, and the scripts that people used before took a list of them."""
    texts = [given] if isinstance(given, str) else given
    return list(dict.fromkeys(word.strip() for text in texts for word in text.split(",") if word.strip()))


def _feeds(given: str | Sequence[str] | Mapping[str, ShapeLike | None]) -> Mapping[str, ShapeLike | None]:
    if isinstance(given, Mapping):
        return given
    feeds: dict[str, ShapeLike | None] = {}
    for text in [given] if isinstance(given, str) else given:
        name, has_shape, shape = text.partition("=")
        feeds |= {name.strip(): shape} if has_shape else dict.fromkeys(_words(text))
    return feeds


def _fixed(given: str | Sequence[str] | Mapping[str, object]) -> Mapping[str, object]:
    if isinstance(given, Mapping):
        return given
    texts = [given] if isinstance(given, str) else given
    if bad := [text for text in texts if "=" not in text]:
        raise UsageError("", f"--set takes NODE=VALUE, and {bad[0]!r} is not of that form")
    return {name.strip(): value for name, _, value in (text.partition("=") for text in texts)}


def parse_request(
    to: str,
    fetch: str | Sequence[str],
    feed: str | Sequence[str] | Mapping[str, ShapeLike | None],
    fixed: str | Sequence[str] | Mapping[str, object],
    signature: str | None,
    tags: str | Sequence[str],
    release: Release | None,
) -> GraphRequest:
    feeds = {name: None if shape is None else parse_shape(name, shape, None) for name, shape in _feeds(feed).items()}
    form: GraphForm = "frozen" if to == "frozen" else "saved-model"
    return GraphRequest(form, tuple(_words(fetch)), feeds, _fixed(fixed), signature, tuple(_words(tags)), release)
