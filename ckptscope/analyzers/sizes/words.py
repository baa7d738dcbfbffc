"""The sentences that say where the bytes went."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.analyzers.sizes.constants import LargeConstant
from ckptscope.analyzers.sizes.variables import Variable
from ckptscope.model import wording
from ckptscope.model.role import Role

ROLE_WORDS: dict[Role, str] = {
    "weight": "weights",
    "optimizer": "optimizer state",
    "state": "other state",
    "bookkeeping": "bookkeeping",
    "constant": "graph constants",
    "graph": "graph structure",
    "index": "index",
    "asset": "assets",
    "container": "file structure",
    "unreferenced": "unreferenced bytes",
}
_NUMERALS = {1: "one more copy", 2: "two more copies", 3: "three more copies"}
_SMALLEST_VOCABULARY = 32


def holders(tensors: int, constants: int) -> str:
    return wording.listed(wording.counted(n, noun) for n, noun in ((tensors, "tensor"), (constants, "constant")) if n)


def share_of(part: int, whole: int) -> str:
    """A few bytes of the index always change along with the real cause."""
    return "all" if part / whole >= 0.995 else wording.percent(part, whole)


def explanation(
    variables: list[Variable], constants: list[LargeConstant], optimizer: str | None, total: int
) -> Iterator[str]:
    yield from _vocabulary(variables, total)
    trained = [variable for variable in variables if variable.slot_bytes and variable.own_bytes]
    if trained:
        ratio = sum(v.slot_bytes for v in trained) / sum(v.own_bytes for v in trained)
        amount = _NUMERALS.get(round(ratio)) if abs(ratio - round(ratio)) < 0.05 else None
        who = optimizer or "The optimizer"
        yield (
            f"{who} keeps {amount} of each trained weight."
            if amount
            else f"{who} keeps {ratio:.2g} bytes for each byte that it trains."
        )
    if size := sum(variable.average_bytes for variable in variables):
        yield f"Moving averages of the weights take another {wording.size(size)}."
    for constant in constants[:2]:
        if constant.initializes and constant.bytes >= total / 100:
            yield (
                f"The initial value of {constant.initializes} sits in the graph as the constant {constant.name} "
                f"({wording.size(constant.bytes)})."
            )


def _vocabulary(variables: list[Variable], total: int) -> Iterator[str]:
    embedding = next((variable for variable in variables if variable.is_embedding), None)
    rows = embedding and embedding.shape[0]
    if not embedding or not rows or rows < _SMALLEST_VOCABULARY:
        return
    # Where the row count is also the model's width, sharing it means nothing.
    sized = [v for v in variables if rows in v.shape] if rows not in embedding.shape[1:] else [embedding]
    size = sum(variable.bytes for variable in sized)
    if size < total / 5:
        return
    described = [
        f"the embedding {v.name}"
        if v.is_embedding
        else f"the output layer {v.name}"
        if v.shape[1:] == (rows,)
        else v.name
        for v in sized
        if v.bytes >= size / 20
    ]
    yield (
        f"A vocabulary of {rows:,} accounts for {wording.percent(size, total)} of the bytes, "
        f"through {wording.listed(described or [embedding.name])}."
    )
