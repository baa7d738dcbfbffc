"""The shortest command that applies the proposed renames."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ckptscope.analyzers.audit.causes.cause import rewrite
from ckptscope.analyzers.audit.causes.renames import change
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.result import Rename

_MOST_SPELLED_OUT = 4


def _prefix_rule(plan: RestorePlan, renames: Sequence[Rename]) -> str | None:
    """One `OLD=NEW` for the start of a key, if it gives exactly these renames and spares all else that is restored."""
    old, new = renames[0].from_.split("/"), renames[0].to.split("/")
    start, was, now = change(old, new)
    before, after = ("".join(f"{part}/" for part in [*old[:start], middle] if part) for middle in (was, now))
    restored = [outcome.source or "" for outcome in plan.outcomes.values() if not outcome.problem]
    is_exact = all(one.from_.startswith(before) and one.to == after + one.from_[len(before) :] for one in renames)
    takes_more = any(key.startswith(before) for key in restored)
    collides = any(key.startswith(after) and not key.startswith(before) for key in plan.saved.variables) and after
    if not is_exact or takes_more or collides or set("=\\") & set(before + after) or (plan.saved.graph and not before):
        return None
    return f"^{re.escape(before)}={after}"


def rename_fix(plan: RestorePlan, renames: Sequence[Rename], map_file: str | None) -> str:
    path = plan.saved.path
    if map_file:
        return rewrite(path, "renamed", "--rename-map", map_file)
    if rule := _prefix_rule(plan, renames):
        return rewrite(path, "renamed", "--rename", rule)
    if len(renames) <= _MOST_SPELLED_OUT and not plan.saved.graph and not any("=" in one.to for one in renames):
        return rewrite(path, "renamed", *(word for one in renames for word in ("--rename", f"{one.from_}={one.to}")))
    return (
        f"Add --write-map FILE to save the {len(renames):,} renames; the report then gives the command that applies "
        "them."
    )
