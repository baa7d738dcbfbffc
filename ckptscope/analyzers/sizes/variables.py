"""Each variable with all that is stored because of it, and repeated layers as one row."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from ckptscope.analyzers.sizes.constants import LargeConstant
from ckptscope.analyzers.sizes.ledger import Ledger
from ckptscope.formats.dtypes import Shape
from ckptscope.model.role import TensorRole
from ckptscope.model.tensor import Tensor

_NUMBER = re.compile(r"[_-]?\d+")
_FOLLOWERS = ("slot", "average")


class Variable(NamedTuple):
    """`repeats` tensors of one dtype and shape, whose names differ only in their numbers."""

    name: str
    role: TensorRole
    is_embedding: bool
    dtype: str
    shape: Shape
    repeats: int
    bytes: int  # the sum of the next four
    own_bytes: int
    slot_bytes: int
    average_bytes: int
    initializer_bytes: int


def _common_name(first: str, last: str) -> str:
    """`first` with a star for each number in which the group differs."""
    numbers, others = _NUMBER.findall(first), _NUMBER.findall(last)
    if len(numbers) < len(others):
        first, numbers, others = last, others, numbers
    shared = iter([a == b for a, b in zip(numbers, others, strict=True)] if len(numbers) == len(others) else [])
    return _NUMBER.sub(lambda match: match[0] if next(shared, False) else match[0].rstrip("0123456789") + "*", first)


def _followers(ledger: Ledger) -> tuple[list[Tensor], dict[str, dict[str, int]]]:
    """The tensors that stand alone, and by purpose the bytes that follow each weight."""
    tensors, sizes = ledger.artifact.tensors, ledger.tensor_bytes
    leaders, orphans = [], []
    following: dict[str, dict[str, int]] = {purpose: defaultdict(int) for purpose in _FOLLOWERS}
    for tensor in tensors.values():
        if (held := following.get(tensor.verdict[1])) is None:
            leaders.append(tensor)
        elif (owner := tensors.get(tensor.slot_of or "")) and owner.verdict[1] not in _FOLLOWERS:
            held[owner.name] += sizes[tensor.name]
        else:
            orphans.append(tensor)
    # Positional files do not say whose slot is whose, but weights of one shape each have the same share.
    by_shape = defaultdict(list)
    for tensor in leaders if orphans else ():
        if tensor.role == "weight":
            by_shape[tensor.shape].append(tensor.name)
    pooled: Counter[tuple[str, Shape]] = Counter()
    for tensor in orphans:
        if tensor.shape in by_shape:
            pooled[tensor.purpose, tensor.shape] += sizes[tensor.name]
        else:
            leaders.append(tensor)
    for (purpose, shape), size in pooled.items():
        share, rest = divmod(size, len(by_shape[shape]))
        for name in by_shape[shape]:
            following[purpose][name] += share
        following[purpose][by_shape[shape][0]] += rest
    return leaders, following


def fold_variables(ledger: Ledger, constants: list[LargeConstant]) -> list[Variable]:
    leaders, following = _followers(ledger)
    initial: Counter[str] = Counter()
    for constant in constants:
        initial[constant.initializes or ""] += constant.bytes
    groups = defaultdict(list)
    for tensor in leaders:
        stem = (tensor.readable_name or tensor.name).encode("utf-8", "surrogateescape").translate(None, b"0123456789_-")
        groups[stem, tensor.dtype, tensor.shape, tensor.verdict[0]].append(tensor)
    variables = []
    for group in groups.values():
        first, names = group[0], [tensor.name for tensor in group]
        parts = [
            sum(filter(None, map(held.get, names)))
            for held in (ledger.tensor_bytes, following["slot"], following["average"], initial)
        ]
        name = _common_name(first.label, group[-1].label) if len(group) > 1 else first.label
        variables.append(
            Variable(
                name, first.role, first.purpose == "embedding", first.dtype, first.shape, len(group), sum(parts), *parts
            )
        )
    return sorted(variables, key=lambda variable: -variable.bytes)
