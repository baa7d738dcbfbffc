"""A checkpoint against the model that is to receive it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ckptscope.analyzers.audit.causes.cause import Cause, keys, named
from ckptscope.analyzers.audit.declared import declared_side
from ckptscope.analyzers.audit.loaders.choose import plan_restore
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.result import Audit, VariableVerdict, Verdict
from ckptscope.analyzers.audit.variable_set import VariableSet, is_essential, stored_variables
from ckptscope.errors import DamagedError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.model.tensor import Tensor
from ckptscope.readers.obstacles import obstacles

_ASSERT_OBJECTS = (
    "Once the model has been called, run assert_existing_objects_matched() on the status that the restore returned. "
    "assert_consumed() also fails on good restores, and assert_nontrivial_match() passes on bad ones."
)
_ASSERT_VALUES = "After the restore, call ckptscope.assert_restored(path, model)."


def _structure_damage(artifact: Artifact) -> str | None:
    """Why the list of variables or the object graph cannot be trusted."""
    for part in artifact.parts:
        if part.error and part.purpose in ("index", "table", "container"):
            return str(part.error)
    if OBJECT_GRAPH_KEY in artifact.tensors and not (artifact.object_graph and artifact.object_graph.nodes):
        return f"the object graph of {artifact.path} cannot be read"
    return None


def model_variables(artifact: Artifact) -> VariableSet:
    """The variables of the model that wrote the artifact."""
    if damage := _structure_damage(artifact):
        raise DamagedError(artifact.path, f"cannot stand for the model: {damage}")
    holder = stored_variables(artifact)
    if not holder.variables and artifact.graph:
        holder = declared_side(artifact.graph, artifact.path)
    elif artifact.graph and holder.layout == "names":
        holder.resources = declared_side(artifact.graph, artifact.path).resources
    if not holder.variables and not (holder.graph or holder.keras):
        raise UnsupportedError(artifact.path, "has no variables, so nothing can be restored into it")
    return holder


def plan_against(artifact: Artifact, model: VariableSet, by_name: bool, skip_mismatch: bool) -> RestorePlan:
    saved = stored_variables(artifact)
    damage = _structure_damage(artifact)
    if not damage and saved.variables:
        plan = plan_restore(saved, model, by_name, skip_mismatch)
        for obstacle in obstacles(artifact)[:1]:
            plan.refuse("path", obstacle.message.removesuffix("."))
        return plan
    if not damage and not model.variables:
        cause = "holds no variables, and nor does the model. If it should, call it once before saving it"
        raise UnsupportedError(artifact.path, cause)
    plan = RestorePlan(saved, model, "object_graph" if model.graph else "layer_order" if model.keras else "name")
    plan.refuse("damage", damage or f"{artifact.path} holds no variables")
    return plan


def unbuilt(plan: RestorePlan) -> Iterator[Cause]:
    """A model makes its variables at its first call. Until then, a restore has nothing to go into."""
    waiting = [tensor for tensor in plan.unused if tensor.role == "weight"]
    if waiting and (plan.model.unbuilt or not plan.model.weights):
        which = f"Not built: {wording.listed(plan.model.unbuilt)}." if plan.model.unbuilt else "It has no weights."
        yield Cause(
            codes.MODEL_NOT_BUILT,
            "The model is not built yet.",
            f"{which} So there is no telling whether {named(waiting, 2)} will find a place.",
            keys(waiting),
            "Call the model once on a sample input first.",
            severity="error",
        )


def _amount(tensors: Sequence[Tensor], noun: str = "variable") -> str:
    return f"{wording.counted(len(tensors), noun)} ({named(tensors, 2)})"


def outcome_findings(plan: RestorePlan, paired: set[str]) -> Iterator[Finding]:
    """`paired` are the unused keys that a cause already accounts for."""
    missed = plan.missed
    if misshapen := [tensor for tensor in missed if tensor.name in plan.forced]:
        yield codes.WRONG_SHAPE_RESTORED(keys(misshapen), amount=_amount(misshapen))
    if plan.transposed and not plan.raises:
        message = f"Keras 2 transposes the saved kernels to make them fit {_amount(plan.transposed)}, as if Theano had "
        yield codes.WRONG_SHAPE_RESTORED.saying(message + "written them.", keys(plan.transposed), severity="warning")
    # A Saver raises for a key that it lacks.
    is_saver = plan.model.layout == "names"
    silent = [tensor for tensor in missed if not is_saver and plan.outcomes[tensor.name].verdict != "error"]
    raising = set(keys(missed)).difference(keys(silent), plan.forced)
    if plan.raises:
        subjects = tuple(tensor.name for tensor in missed if tensor.name in raising)
        more = f" The same goes for {len(subjects) - 1:,} more." if len(subjects) > 1 and not plan.refusal else ""
        yield codes.RESTORE_RAISES.saying(f"The restore raises: {plan.raises}.{more}", subjects)
    is_empty = len(missed) == len(plan.outcomes)
    if lost := [tensor for tensor in silent if is_essential(tensor) or is_empty]:
        yield codes.NOT_RESTORED.saying(f"The restore silently skips {_amount(lost)}.", keys(lost))
    if state := [
        t for t in silent if not (is_essential(t) or is_empty) and t.purpose not in ("save_counter", "metric")
    ]:
        yield codes.STATE_NOT_RESTORED(keys(state), amount=_amount(state))
    if not missed and (spare := [t for t in plan.unused if is_essential(t) and t.name not in paired]):
        message = f"The model has no place for {_amount(spare, 'saved weight')}."
        yield codes.UNUSED_WEIGHTS.saying(message, keys(spare))


def _parameters(tensors: Sequence[Tensor]) -> int:
    return sum(tensor.elements for tensor in tensors if tensor.role == "weight")


def verdict_sentence(plan: RestorePlan, is_shifted: bool) -> str:
    missed, weights = plan.missed, plan.model.weights
    lost, total = _parameters(missed), _parameters(weights)
    share = f"{wording.percent(lost, total)} of the weight parameters ({lost:,} of {total:,})"
    if not plan.outcomes:
        return "Nothing is restored."
    if plan.raises:
        return (
            f"{share} cannot be restored, and the restore raises."
            if lost
            else "The weights all fit, but the restore raises."
        )
    if plan.forced:
        return f"{share} get values of the wrong shape, and no error says so."
    if lost:
        return f"{share} stay at their initial values, and no error says so."
    if is_shifted:
        return "Every weight gets a value, but not always its own."
    whole = (
        f"Every weight is restored ({wording.counted(total, 'parameter')} in "
        f"{wording.counted(len(weights), 'variable')})"
    )
    if not weights:
        whole = (
            f"{len(plan.outcomes) - len(missed):,} of {wording.counted(len(plan.outcomes), 'variable')} are restored"
        )
        return whole + "."
    if missed:
        return f"{whole}, but not {wording.counted(len(missed), 'other variable')}."
    if (unused := plan.unused) and plan.mechanism == "object_graph" and not any(map(is_essential, unused)):
        return f"{whole}. What is left over is harmless training state, though it makes assert_consumed() fail."
    return whole + "."


def assertion(plan: RestorePlan) -> str | None:
    """The check to add, for a restore that goes wrong in silence."""
    if plan.raises or not any(map(is_essential, plan.missed)):
        return None
    return _ASSERT_OBJECTS if plan.mechanism == "object_graph" else _ASSERT_VALUES


def with_verdicts(audit: Audit, plan: RestorePlan) -> Audit:
    def having(verdict: Verdict) -> tuple[str, ...]:
        return tuple(key for key, outcome in plan.outcomes.items() if outcome.verdict == verdict)

    unused = plan.unused
    return replace(
        audit,
        against=plan.model.path,
        mechanism=plan.mechanism,
        raises=plan.raises,
        loader=plan.loader or None,
        assumed=tuple(plan.assumed),
        weight_parameters=_parameters(plan.model.weights),
        missed_parameters=_parameters(plan.missed),
        restored=having("restored"),
        not_restored=having("not_restored"),
        errors=having("error"),
        unused=keys(unused),
        harmless=keys(tensor for tensor in unused if not is_essential(tensor)),
        variables=tuple(
            VariableVerdict(
                key, tensor.label, tensor.role, tensor.dtype, tensor.shape, *plan.outcomes[key], plan.reason(key)
            )
            for key, tensor in plan.model.variables.items()
        ),
    )
