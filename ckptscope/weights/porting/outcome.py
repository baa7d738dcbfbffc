"""What has been found out about each weight of the source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ckptscope.errors import CkptscopeError
from ckptscope.model.tensor import Tensor
from ckptscope.weights.porting.measuring import Expected
from ckptscope.weights.porting.search import Match, PortIndex
from ckptscope.weights.porting.source import SourceWeight

FaultKind = Literal["lost", "stale", "permuted", "ruined"]


class Fault(NamedTuple):
    kind: FaultKind
    detail: str


@dataclass
class Placement:
    """Where a weight went: one match for each of its parts, in their order, or none."""

    matches: Sequence[Match] = ()
    steps: tuple[str, ...] = ()  # what was done to it, beside a transposition, a cut and rounding
    fault: Fault | None = None
    is_indirect: bool = False  # the matches are of other values that it was folded into
    is_omitted: bool = False  # of a head that the port's graph does without
    doubt: str | None = None  # why it could not be judged in full


@dataclass
class Outcome:
    weights: list[SourceWeight]
    index: PortIndex
    placements: dict[SourceWeight, Placement] = field(default_factory=dict)
    unreadable: dict[Tensor, CkptscopeError] = field(default_factory=dict)

    def open(self, among: Iterable[SourceWeight | None] | None = None) -> list[SourceWeight]:
        """The weights that have no placement yet."""
        weights = self.weights if among is None else among
        return [w for w in weights if w and w not in self.placements and w.tensor not in self.unreadable]

    def place(self, weight: SourceWeight, placement: Placement) -> None:
        self.placements[weight] = placement
        for match in placement.matches:
            self.index.claim(match)


def as_stored(weight: SourceWeight) -> Expected:
    quantization = weight.tensor.quantization
    return Expected(weight.read(), slack=max(map(abs, quantization.scales)) if quantization else 0.0)
