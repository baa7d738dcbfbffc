"""The result of `sizes`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ckptscope.analyzers.optimizer import optimizer_name
from ckptscope.analyzers.sizes.constants import LargeConstant, large_constants
from ckptscope.analyzers.sizes.growth import Dimension, Growth, GrowthCause, SizeChange, explain_growth, growth_summary
from ckptscope.analyzers.sizes.ledger import Item, Ledger, Repeat, add_up
from ckptscope.analyzers.sizes.nesting import Group, nest
from ckptscope.analyzers.sizes.variables import Variable, fold_variables
from ckptscope.analyzers.sizes.waste import waste_findings
from ckptscope.analyzers.sizes.words import ROLE_WORDS, explanation
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.role import Role

_MOST_REPEATS = 100


class FileSize(NamedTuple):
    path: str
    bytes: int


class RoleSize(NamedTuple):
    role: Role
    label: str
    bytes: int
    missing_bytes: int


class Baseline(NamedTuple):
    path: str
    total_bytes: int
    bytes_added: int  # both sides at their full size, missing bytes included


@dataclass(frozen=True)
class Sizes:
    """`files`, `items` and `roles` each add up to `total_bytes`. `variables` and `changes` count missing bytes too."""

    MAIN_TABLE: ClassVar[str] = "items"

    summary: str
    explanation: tuple[str, ...]
    total_bytes: int
    missing_bytes: int
    files: tuple[FileSize, ...]
    roles: tuple[RoleSize, ...]
    items: tuple[Item, ...]
    variables: tuple[Variable, ...]
    constants: tuple[LargeConstant, ...]
    functions: tuple[Repeat, ...]
    repeated_nodes: tuple[Repeat, ...]
    groups: tuple[Group, ...]
    baseline: Baseline | None
    changes: tuple[SizeChange, ...]
    dimensions: tuple[Dimension, ...]
    causes: tuple[GrowthCause, ...]


def role_sizes(ledger: Ledger) -> tuple[RoleSize, ...]:
    stored = dict.fromkeys(ROLE_WORDS, 0)
    missing: Counter[Role] = Counter()
    for _, role, _, size, lacking in ledger.items:
        stored[role] += size
        if lacking:
            missing[role] += lacking
    return tuple(RoleSize(r, ROLE_WORDS[r], size, missing[r]) for r, size in stored.items() if size or missing[r])


def _summary(artifact: Artifact, roles: tuple[RoleSize, ...]) -> str:
    stored, full = sum(role.bytes for role in roles), sum(role.bytes + role.missing_bytes for role in roles)
    main = [r for r in roles if r.role == "weight" or r.bytes + r.missing_bytes >= full / 10]
    shares = [f"{wording.percent(r.bytes + r.missing_bytes, full)} {r.label}" for r in main]
    size = wording.size(full) + (f" when whole ({wording.size(stored)} is here)" if stored != full else "")
    return f"{artifact.path} takes {size}" + (f": {wording.listed(shares, 9)}." if shares else ".")


def measure(artifact: Artifact, baseline: Artifact | None = None, by: Sequence[str] = ()) -> Analysis[Sizes]:
    groups = nest(artifact, by)
    ledger = add_up(artifact)
    roles, constants, full = role_sizes(ledger), large_constants(ledger), ledger.full_bytes
    variables = fold_variables(ledger, constants)
    summary, growth, compared = _summary(artifact, roles), Growth([], [], []), None
    if baseline:
        old = add_up(baseline)
        growth = explain_growth(old, large_constants(old), ledger, constants)
        summary = growth_summary(old.full_bytes, full, growth.causes)
        compared = Baseline(baseline.path, sum(part.size for part in baseline.parts), full - old.full_bytes)
    has_slots = any(variable.slot_bytes for variable in variables)
    sizes = Sizes(
        summary,
        tuple(explanation(variables, constants, optimizer_name(artifact) if has_slots else None, full)),
        total_bytes=sum(part.size for part in artifact.parts),
        missing_bytes=sum(role.missing_bytes for role in roles),
        files=tuple(FileSize(part.path, part.size) for part in artifact.parts if part.state != "absent"),
        roles=roles,
        items=tuple(ledger.items),
        variables=tuple(variables),
        constants=tuple(constants),
        functions=tuple(ledger.functions[:_MOST_REPEATS]),
        repeated_nodes=tuple(ledger.repeated_nodes[:_MOST_REPEATS]),
        groups=groups,
        baseline=compared,
        changes=tuple(growth.changes),
        dimensions=tuple(growth.dimensions),
        causes=tuple(growth.causes),
    )
    return Analysis(sizes, tuple(waste_findings(ledger, constants)))
