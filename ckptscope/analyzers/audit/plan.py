"""What a restore would do to each variable of the model."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ckptscope.analyzers.audit.result import Mechanism, Problem, Verdict
from ckptscope.analyzers.audit.variable_set import ANY_SHAPE, VariableSet
from ckptscope.model import wording
from ckptscope.model.object_graph import readable_key
from ckptscope.model.tensor import Tensor
from ckptscope.readers.obstacles import can_join

Refusal = Literal["layer_count", "legacy_optimizer", "nothing_matched", "format", "damage", "path"]


class RestoreOutcome(NamedTuple):
    verdict: Verdict
    source: str | None = None  # the saved key that the loader reaches for, whether or not it fits
    problem: Problem | None = None


_ABSENT = RestoreOutcome("not_restored", None, "absent")


@dataclass(eq=False)
class RestorePlan:
    saved: VariableSet
    model: VariableSet
    mechanism: Mechanism
    outcomes: dict[str, RestoreOutcome] = field(init=False)
    raises: str | None = None  # the first thing that would stop the real restore
    refusal: Refusal | None = None  # why the file is refused as a whole
    bound: dict[int, int] = field(default_factory=dict)  # saved node to model node
    converted: set[str] = field(default_factory=set)  # model keys whose values the loader rearranges
    consumed: set[str] = field(default_factory=set)  # saved keys that go into something that is no variable
    forced: set[str] = field(default_factory=set)  # model keys that take a wrong shape without an error
    transposed: list[Tensor] = field(default_factory=list)  # kernels that take another shape's values without an error
    assumed: list[str] = field(default_factory=list)  # what the verdicts rest on, and the files do not show
    loader: str = ""
    unchecked: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.outcomes = dict.fromkeys(self.model.variables, _ABSENT)

    def assign(self, target: Tensor, source: Tensor, *, casts: bool = False, skips: bool = False) -> bool:
        """Records one assignment and says whether it succeeds. With `skips`, a misfit is passed over."""
        problem = _misfit(target, source, casts)
        if problem == "shape" and target.name in self.model.resources:
            self.outcomes[target.name] = RestoreOutcome("error", source.name, problem)
            self.forced.add(target.name)
        elif problem:
            self.reject([target], problem, source.name, skips=skips and problem != "unreadable")
        else:
            self.outcomes[target.name] = RestoreOutcome("restored", source.name)
        return problem is None

    def reject(
        self, targets: Iterable[Tensor], problem: Problem, source: str | None = None, *, skips: bool = False
    ) -> None:
        for target in targets:
            self.outcomes[target.name] = RestoreOutcome("not_restored" if skips else "error", source, problem)
            if not skips and not self.raises:
                self.raises = f"{readable_key(target.name)}: {self.reason(target.name)}"

    def refuse(self, refusal: Refusal, why: str) -> None:
        self.refusal, self.raises = refusal, why
        self.outcomes = dict.fromkeys(self.outcomes, RestoreOutcome("error", None, "refused"))

    def reason(self, key: str) -> str | None:
        _, source, problem = self.outcomes[key]
        if source is not None and problem in ("shape", "dtype"):
            had, wanted = self.saved.variables[source], self.model.variables[key]
            if problem == "dtype":
                return f"saved as {had.dtype}, but the model has {wanted.dtype}"
            return f"saved as {wording.shape_text(had.shape)}, but the model has {wording.shape_text(wanted.shape)}"
        return _REASONS[problem] if problem else None

    def having(self, *problems: Problem) -> list[Tensor]:
        return [self.model.variables[key] for key, outcome in self.outcomes.items() if outcome.problem in problems]

    @property
    def missed(self) -> list[Tensor]:
        return [self.model.variables[key] for key, outcome in self.outcomes.items() if outcome.problem]

    @property
    def unused(self) -> list[Tensor]:
        used = self.consumed | {outcome.source for outcome in self.outcomes.values() if not outcome.problem}
        return [tensor for key, tensor in self.saved.variables.items() if key not in used]


_REASONS: dict[Problem, str] = {
    "absent": "not in the checkpoint",
    "count": "the saved layer has another number of variables",
    "layer_failed": "an earlier variable of its layer failed",
    "not_loaded": "load_weights leaves the optimizer out",
    "refused": "the file is refused as a whole",
    "sliced": "it was saved in slices, which TensorFlow cannot join for its dtype",
    "unreadable": "its saved bytes are missing",
}


def fits(target: Tensor, source: Tensor) -> bool:
    """Whether the shapes agree. A table or an iterator takes any size."""
    if target.shape in (source.shape, ANY_SHAPE) or target.purpose in ("table", "iterator"):
        return True
    same_rank = len(target.shape) == len(source.shape)
    return same_rank and all(size in (None, other) for size, other in zip(target.shape, source.shape, strict=True))


def _misfit(target: Tensor, source: Tensor, casts: bool) -> Problem | None:
    if target.dtype != source.dtype and not casts:
        return "dtype"
    if not fits(target, source):
        return "shape"
    if not can_join(source) and [p.box for p in target.pieces] not in ([], [p.box for p in source.pieces]):
        return "sliced"
    is_cut = any(piece.length and piece.offset + piece.length > piece.file.size for piece in source.pieces)
    return "unreadable" if is_cut else None
