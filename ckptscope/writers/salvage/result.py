"""What `salvage` answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ckptscope.model.location import Kind
from ckptscope.model.role import TensorRole

# verified: matches its stored checksum as it lay. repaired: matches it after a repair. unverified: no checksum says
# that it is what was saved. lost: not in the output.
Status = Literal["verified", "repaired", "unverified", "lost"]


class SalvagedTensor(NamedTuple):
    name: str
    label: str
    role: TensorRole | None
    bytes: int | None
    status: Status
    detail: str
    false_repair_chance: float | None = None  # where the repair was derived from the checksum
    filled_from: str | None = None


@dataclass(frozen=True)
class Salvage:
    MAIN_TABLE: ClassVar[str] = "tensors"

    summary: str
    output: str | None  # None if nothing was written
    kind: Kind | None  # of the output
    verified: int
    repaired: int
    unverified: int
    lost: int
    tensors: tuple[SalvagedTensor, ...]
    filled: tuple[str, ...]
    layout_from: str | None  # what a rebuilt index follows
    load: tuple[str, ...] = ()  # Python that loads the output
