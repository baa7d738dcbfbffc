"""Whether a model holds the saved values, after the restore."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ckptscope.analyzers.audit.causes.cause import keys, named
from ckptscope.analyzers.audit.plan import RestoreOutcome, RestorePlan
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.weights.comparison import holds_values_of

# Each save, evaluation or dropout moves these on.
_RESTLESS = ("save_counter", "metric", "rng")


def accept_renamed(plan: RestorePlan, renames: Mapping[str, str]) -> None:
    """A variable that the loader misses is restored all the same if it holds its counterpart's values."""
    for old, new in renames.items():
        if new in plan.model.variables and holds_values_of(plan.model.variables[new], plan.saved.variables[old]):
            plan.outcomes[new] = RestoreOutcome("restored", old)
    if not plan.missed:
        plan.raises = plan.refusal = None


def differing_values(plan: RestorePlan) -> Iterator[Finding]:
    pairs = [
        (target, plan.saved.variables[outcome.source])
        for key, outcome in plan.outcomes.items()
        if outcome.source is not None and not outcome.problem and key not in plan.converted
        if (target := plan.model.variables[key]).purpose not in _RESTLESS
    ]
    if differing := [target for target, source in pairs if not holds_values_of(target, source)]:
        # A bias can be all zeros on both sides, so the kernels tell.
        if {target for target, _ in pairs if len(target.shape) > 1} <= set(differing):
            cause = "The restore did not run, read another checkpoint or was undone, as by an initializer after it."
        else:
            cause = "They were changed after the restore, or left out of it."
        message = (
            f"The saved values are not in {len(differing):,} of {wording.counted(len(pairs), 'variable')} "
            f"({named(differing)}). {cause}"
        )
        fix = "Check that the path is not None, restore after all initializers, and assert before any training step."
        yield codes.VALUES_DIFFER.saying(message, keys(differing), fix)
