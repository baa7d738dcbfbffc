"""The tensors of an artifact, chosen by name and role."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import translate
from typing import Any, NamedTuple

from ckptscope.errors import AccessError, CkptscopeError, UsageError
from ckptscope.findings import codes
from ckptscope.formats.dtypes import Shape
from ckptscope.keras.vocabularies import vocabularies
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.role import TENSOR_ROLES, TensorRole
from ckptscope.model.tensor import Tensor

_DIGITS = re.compile(r"(\d{1,18})")
_ORDERS: dict[str, Callable[[Tensor], Any]] = {
    "name": lambda tensor: natural(tensor.label),
    "size": lambda tensor: -tensor.nbytes,
    "role": lambda tensor: (TENSOR_ROLES.index(tensor.role), natural(tensor.label)),
    "dtype": lambda tensor: (tensor.dtype, natural(tensor.label)),
    "offset": lambda tensor: [(piece.file.path, piece.offset) for piece in tensor.pieces[:1]],
}


class TensorRow(NamedTuple):
    name: str
    label: str
    dtype: str
    shape: Shape
    role: TensorRole
    purpose: str
    evidence: str
    slot_of: str | None
    bytes: int
    sha256: str | None


class Vocabulary(NamedTuple):
    name: str
    dtype: str
    size: int


@dataclass(frozen=True)
class Listing:
    summary: str
    tensors: tuple[TensorRow, ...]
    total_tensors: int  # before the pattern and the roles
    hashed: bool
    vocabularies: tuple[Vocabulary, ...] = ()  # of Keras's lookup layers; `show` and `export` take their names too


def natural(name: str) -> list[Any]:
    """A sort key under which `layer_2` comes before `layer_10`."""
    parts: list[Any] = _DIGITS.split(name)
    parts[1::2] = map(int, parts[1::2])
    return parts


def matching(tensors: Iterable[Tensor], pattern: str) -> list[Tensor]:
    """Those whose name or readable name fits a wildcard pattern. Without wildcards, any part of it may fit."""
    is_wildcard = any(mark in pattern for mark in "*?[")
    expression = re.compile(translate(pattern if is_wildcard else f"*{pattern}*"), re.IGNORECASE)
    return [t for t in tensors if pattern == t.name or expression.match(t.name) or expression.match(t.label)]


def checked_roles(roles: Iterable[str], path: str) -> set[str]:
    wanted = {role.strip().lower() for role in roles}
    if unknown := wanted.difference(TENSOR_ROLES):
        raise UsageError(path, f"there is no role {min(unknown)}; the roles are {', '.join(TENSOR_ROLES)}")
    return wanted


def list_tensors(
    artifact: Artifact, pattern: str | None, roles: Sequence[str], sort: str, sha256: bool
) -> Analysis[Listing]:
    if sort not in _ORDERS:
        raise UsageError(artifact.path, f"cannot sort by {sort}; the orders are {', '.join(_ORDERS)}")
    wanted = checked_roles(roles, artifact.path)
    chosen = [tensor for tensor in artifact.tensors.values() if not wanted or tensor.role in wanted]
    chosen = sorted(matching(chosen, pattern) if pattern else chosen, key=_ORDERS[sort])
    unreadable: dict[str, CkptscopeError] = {}
    rows = tuple(
        TensorRow(
            t.name,
            t.label,
            t.dtype,
            t.shape,
            t.role,
            t.verdict.purpose,
            t.verdict.evidence,
            t.slot_of,
            t.nbytes,
            _digest(t, unreadable) if sha256 else None,
        )
        for t in chosen
    )
    findings = []
    if unreadable:
        message = f"{wording.counted(len(unreadable), 'tensor')} cannot be read. {next(iter(unreadable.values()))}"
        findings.append(codes.UNREADABLE_TENSOR.saying(message, unreadable, wording.command("verify", artifact.path)))
    words = vocabularies(artifact) if not wanted or "state" in wanted else []
    listed = tuple(Vocabulary(t.name, t.dtype, t.elements) for t in (matching(words, pattern) if pattern else words))
    listing = Listing(_summary(artifact, rows, pattern), rows, len(artifact.tensors), sha256, listed)
    return Analysis(listing, tuple(findings))


def _digest(tensor: Tensor, unreadable: dict[str, CkptscopeError]) -> str | None:
    try:
        return tensor.sha256() if tensor.is_numeric else None
    except AccessError:
        raise
    except CkptscopeError as error:
        unreadable[tensor.name] = error
        return None


def _summary(artifact: Artifact, rows: tuple[TensorRow, ...], pattern: str | None) -> str:
    total, size = len(artifact.tensors), wording.size(sum(row.bytes for row in rows))
    if not total:
        reason = "" if artifact.is_whole else " that can still be listed"
        if artifact.format.tensors is None:
            reason = f": it is {artifact.format.description}"
        return f"{artifact.path} holds no tensors{reason}."
    if len(rows) == total:
        return f"{artifact.path} holds {wording.counted(total, 'tensor')}, {size} in all."
    if rows:
        return f"{len(rows):,} of the {total:,} tensors in {artifact.path} match, {size} in all."
    close = wording.nearest(pattern or "", (tensor.label for tensor in artifact.tensors.values())) if pattern else []
    hint = f" The nearest names are {wording.listed(close)}." if close else ""
    return f"None of the {total:,} tensors in {artifact.path} matches.{hint}"
