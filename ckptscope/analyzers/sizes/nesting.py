"""The bytes on disk, nested by the levels that the user asks for."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ckptscope.analyzers.sizes.ledger import item_name
from ckptscope.errors import UsageError
from ckptscope.formats import bundle, v1
from ckptscope.model.artifact import Artifact
from ckptscope.model.byte_map import Span
from ckptscope.model.tensor import Tensor
from ckptscope.storage import paths

# The second argument is the span's tensor, and the third how often the level has come before.
_Level = Callable[[Span, dict[str, Tensor], int], str]


@dataclass(frozen=True)
class Group:
    level: str
    name: str
    bytes: int
    children: tuple[Group, ...]


def _scope(span: Span, tensors: dict[str, Tensor], depth: int) -> str:
    """A slot lies in its weight's scope, whatever its own name."""
    if span.kind != "tensor":
        return item_name(span) if span.kind == "other" else f"[{span.role}]"
    tensor = tensors[span.owner]
    return "/".join(tensors.get(tensor.slot_of or "", tensor).label.split("/")[: depth + 1])


def _shard(span: Span, tensors: dict[str, Tensor], depth: int) -> str:
    name = paths.basename(span.path)
    suffix = bundle.SHARD_SUFFIX.search(name) or v1.SHARD_SUFFIX.search(name)
    return (
        f"shard {int(suffix[1])}" if suffix and suffix[1].isdigit() else name if name.endswith(".h5") else "[no shard]"
    )


_LEVELS: dict[str, _Level] = {
    "role": lambda span, tensors, depth: span.role,
    "scope": _scope,
    "dtype": lambda span, tensors, depth: tensors[span.owner].dtype if span.kind == "tensor" else "[no tensor]",
    "shard": _shard,
    "file": lambda span, tensors, depth: span.path,
}


def nest(artifact: Artifact, by: Sequence[str]) -> tuple[Group, ...]:
    levels = [level for given in by if (level := given.strip().lower())]
    if unknown := [level for level in levels if level not in _LEVELS]:
        raise UsageError(artifact.path, f"cannot nest by {unknown[0]}; the levels are {', '.join(_LEVELS)}")
    steps = [(_LEVELS[level], levels[:position].count(level)) for position, level in enumerate(levels)]
    sizes: Counter[tuple[str, ...]] = Counter()
    for span in artifact.byte_map.spans if levels else ():
        sizes[tuple([name_of(span, artifact.tensors, depth) for name_of, depth in steps])] += span.length
    return _groups(sizes, levels)


def _groups(sizes: dict[tuple[str, ...], int], levels: list[str]) -> tuple[Group, ...]:
    if not levels:
        return ()
    below: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    for names, size in sizes.items():
        below[names[0]][names[1:]] = size
    groups = [Group(levels[0], name, sum(rest.values()), _groups(rest, levels[1:])) for name, rest in below.items()]
    return tuple(sorted(groups, key=lambda group: -group.bytes))
