"""What `audit` answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ckptscope.model.load_trial import LoadTrial
from ckptscope.model.role import TensorRole

Verdict = Literal["restored", "not_restored", "error"]
Problem = Literal["absent", "shape", "dtype", "count", "layer_failed", "not_loaded", "refused", "unreadable", "sliced"]
Mechanism = Literal["name", "object_graph", "layer_order", "layer_name", "layer_path"]


class VariableVerdict(NamedTuple):
    key: str
    name: str
    role: TensorRole
    dtype: str
    shape: tuple[int | None, ...]
    verdict: Verdict
    source: str | None  # the saved key that the loader reaches for, whether or not it fits
    problem: Problem | None
    reason: str | None


class Rename(NamedTuple):
    from_: str  # a saved key
    to: str  # the model's key
    cause: str  # a finding code


class NamedCause(NamedTuple):
    code: str  # of the finding that has the details and the fix
    headline: str


@dataclass(frozen=True)
class Audit:
    """Without a model to audit against, `against` is null and the lists of variables are empty."""

    MAIN_TABLE: ClassVar[str] = "variables"

    summary: str
    causes: tuple[NamedCause, ...] = ()
    advice: tuple[str, ...] = ()  # how to keep it from happening again
    checked: tuple[str, ...] = ()  # what was looked for in the checkpoint alone
    against: str | None = None
    mechanism: Mechanism | None = None
    raises: str | None = None
    weight_parameters: int | None = None  # of the model
    missed_parameters: int | None = None
    restored: tuple[str, ...] = ()
    not_restored: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    harmless: tuple[str, ...] = ()  # those of `unused` that no output depends on
    variables: tuple[VariableVerdict, ...] = ()
    renames: tuple[Rename, ...] = ()
    rename_map: str | None = None  # the file that they were written to
    live: LoadTrial | None = None
    loader: str | None = None  # the call whose rules the verdicts follow
    assumed: tuple[str, ...] = ()  # what they rest on, and the files do not show
