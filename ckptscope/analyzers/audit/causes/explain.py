"""All the causes that apply to a restore, the most telling first."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from ckptscope.analyzers.audit.causes import configs, cudnn, duplicates, generations, renames, shapes, shifts
from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.model.tensor import Tensor

# Each is given the missed variables that none before it has explained.
_EXPLAINERS: tuple[Callable[[RestorePlan, list[Tensor]], Iterable[Cause]], ...] = (
    generations.of_optimizer,
    generations.of_format,
    cudnn.other_layer,
    shifts.frozen_otherwise,
    shifts.moved_layers,
    shapes.misfits,
    duplicates.sharing,
    renames.renamed,
    duplicates.built_twice,
    shifts.added_layers,
    generations.no_optimizer_state,
    configs.vocabularies,
    configs.differing,
)


def explain(plan: RestorePlan) -> list[Cause]:
    causes: list[Cause] = []
    left = plan.missed
    if plan.refusal in ("damage", "path"):
        return causes
    for explainer in _EXPLAINERS:
        for cause in list(explainer(plan, left)):
            causes.append(cause)
            explained = set(cause.subjects)
            left = [tensor for tensor in left if tensor.name not in explained]
    return causes
