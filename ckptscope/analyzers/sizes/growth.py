"""Why one artifact is larger than another."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ckptscope.analyzers.sizes.constants import LargeConstant
from ckptscope.analyzers.sizes.ledger import Item, Ledger
from ckptscope.analyzers.sizes.words import ROLE_WORDS, holders, share_of
from ckptscope.formats.dtypes import Shape
from ckptscope.model import wording
from ckptscope.model.role import Role


class SizeChange(NamedTuple):
    name: str
    label: str
    role: Role
    bytes_added: int  # negative where it shrank
    old_shape: Shape | None
    new_shape: Shape | None


@dataclass(frozen=True)
class Dimension:
    from_: int
    to: int
    bytes_added: int
    tensors: tuple[str, ...]
    constants: tuple[str, ...]
    is_vocabulary: bool  # it counts the rows of an embedding


class GrowthCause(NamedTuple):
    text: str
    bytes_added: int


class Growth(NamedTuple):
    changes: list[SizeChange]
    dimensions: list[Dimension]
    causes: list[GrowthCause]  # they add up to the whole difference


class _Side:
    def __init__(self, ledger: Ledger, constants: list[LargeConstant]) -> None:
        self.tensors = ledger.artifact.tensors
        self.items = {(item.name, item.kind): item for item in ledger.items}
        self._constants = {constant.name: constant for constant in constants}

    def type_of(self, item: Item | None) -> tuple[str | None, Shape | None]:
        if item is None or item.kind not in ("tensor", "constant"):
            return None, None
        described = self.tensors[item.name] if item.kind == "tensor" else self._constants.get(item.name)
        return (described.dtype, described.shape) if described else (None, None)


def _axes(change: SizeChange) -> list[tuple[int, int]]:
    old, new = change.old_shape, change.new_shape
    if old is None or new is None or len(old) != len(new):
        return []
    return [(a, b) for a, b in zip(old, new, strict=True) if a is not None and b is not None and a != b]


def _apportion(change: SizeChange) -> Counter[tuple[int, int]]:
    """Where several axes changed, each takes its part of the factor by which the tensor grew."""
    axes = _axes(change)
    weights = [abs(math.log((new + 0.5) / (old + 0.5))) or 1.0 for old, new in axes]
    shares: Counter[tuple[int, int]] = Counter()
    for axis, weight in zip(axes, weights, strict=True):
        shares[axis] += int(change.bytes_added * weight / sum(weights)) if len(axes) > 1 else 0
    shares[axes[0]] += change.bytes_added - sum(shares.values())
    return shares


def _other_cause(old: Item | None, new: Item | None, old_dtype: str | None, new_dtype: str | None) -> tuple[str, str]:
    """What happened, and to what kind of thing."""
    item = new or old
    assert item
    if item.kind not in ("tensor", "constant"):
        return "other", ROLE_WORDS[item.role]
    if old and new and old_dtype != new_dtype:
        return f"{old_dtype} → {new_dtype}", item.kind
    return "new" if not old else "gone" if not new else "resized", ROLE_WORDS[item.role]


def explain_growth(
    old: Ledger, old_constants: list[LargeConstant], new: Ledger, new_constants: list[LargeConstant]
) -> Growth:
    before, after = _Side(old, old_constants), _Side(new, new_constants)
    changes, causes = [], {}
    for key in {**after.items, **before.items}:
        was, now = before.items.get(key), after.items.get(key)
        (old_dtype, old_shape), (new_dtype, new_shape) = before.type_of(was), after.type_of(now)
        added = (now.full_bytes if now else 0) - (was.full_bytes if was else 0)
        if (item := now or was) and (added or (was and now and old_shape != new_shape)):
            label = (after if now else before).tensors[item.name].label if item.kind == "tensor" else item.name
            changes.append(change := SizeChange(item.name, label, item.role, added, old_shape, new_shape))
            causes[change] = _other_cause(was, now, old_dtype, new_dtype)
    changes.sort(key=lambda change: -abs(change.bytes_added))
    dimensions, explained = _dimensions(changes, after)
    rest = defaultdict(list)
    for change in changes:
        if change not in explained:
            rest[causes[change]].append(change)
    found = [GrowthCause(_dimension_text(dimension), dimension.bytes_added) for dimension in dimensions]
    found += [
        GrowthCause(_cause_text(*cause, group), sum(c.bytes_added for c in group)) for cause, group in rest.items()
    ]
    return Growth(changes, dimensions, sorted(found, key=lambda cause: -abs(cause.bytes_added)))


def _dimensions(changes: list[SizeChange], after: _Side) -> tuple[list[Dimension], set[SizeChange]]:
    reshaped = [change for change in changes if _axes(change)]
    # A constant follows the model's dimensions. One that grew by itself is data, and a cause of its own.
    of_model = {axis for change in reshaped if change.role != "constant" for axis in _axes(change)}
    explained = [c for c in reshaped if not after.tensors or of_model.issuperset(_axes(c))]
    members = defaultdict(list)
    added: Counter[tuple[int, int]] = Counter()
    for change in explained:
        for axis, share in _apportion(change).items():
            members[axis].append(change)
            added[axis] += share
    dimensions = []
    for axis, group in members.items():
        tensors = tuple(change.name for change in group if change.role != "constant")
        constants = tuple(change.name for change in group if change.role == "constant")
        is_vocabulary = any(
            (t := after.tensors[name]).purpose == "embedding" and t.shape[0] == axis[1] for name in tensors
        )
        dimensions.append(Dimension(*axis, added[axis], tensors, constants, is_vocabulary))
    return sorted(dimensions, key=lambda dimension: -abs(dimension.bytes_added)), set(explained)


def _dimension_text(dimension: Dimension) -> str:
    what = "the vocabulary" if dimension.is_vocabulary else "a dimension"
    where = holders(len(dimension.tensors), len(dimension.constants))
    return f"{what} went {dimension.from_:,} → {dimension.to:,} in {where}"


def _cause_text(event: str, subject: str, group: list[SizeChange]) -> str:
    if event == "other":
        return f"{subject} {'grew' if sum(change.bytes_added for change in group) > 0 else 'shrank'}"
    if "→" in event:
        return f"{event} in {wording.counted(len(group), subject)}"
    example = group[0].label + (f" and {wording.counted(len(group) - 1, 'other')}" if group[1:] else "")
    return f"{event} {subject} ({example})"


def growth_summary(old_bytes: int, new_bytes: int, causes: list[GrowthCause]) -> str:
    added = new_bytes - old_bytes
    if not added:
        return f"It is as large as the baseline, {wording.size(new_bytes)}."
    verb, noun = ("grew", "growth") if added > 0 else ("shrank", "loss")
    main = max(causes, key=lambda cause: cause.bytes_added * added)
    return (
        f"It {verb} by {wording.size(abs(added))}, from {wording.size(old_bytes)} to {wording.size(new_bytes)}. "
        f"{main.text[0].upper()}{main.text[1:]}: {share_of(main.bytes_added, added)} of the {noun}."
    )
