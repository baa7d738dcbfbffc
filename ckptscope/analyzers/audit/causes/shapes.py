"""What the variables that do not fit have in common."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ckptscope.analyzers.audit.causes.cause import Cause, keys, named
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import is_essential
from ckptscope.findings import codes
from ckptscope.formats.dtypes import Shape
from ckptscope.model import wording
from ckptscope.model.tensor import Tensor

Misfit = tuple[Tensor, Shape]  # the saved variable, and the shape that the model has


def misfits(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    def with_sources(problem: str) -> list[tuple[Tensor, Tensor]]:
        outcomes = ((target, plan.outcomes[target.name]) for target in missed)
        return [
            (plan.saved.variables[o.source], target)
            for target, o in outcomes
            if o.problem == problem and o.source is not None
        ]

    if pairs := with_sources("shape"):
        subjects = keys(target for _, target in pairs + with_sources("layer_failed"))
        yield shape_cause([(source, target.shape) for source, target in pairs], subjects)
    if pairs := with_sources("dtype"):
        yield dtype_cause([(source, target.dtype) for source, target in pairs], keys(target for _, target in pairs))
    uneven = [tensor for tensor in missed if plan.outcomes[tensor.name].problem == "count" and is_essential(tensor)]
    if uneven:
        yield Cause(
            codes.VARIABLE_COUNT_DIFFERS,
            "A layer has another number of variables than the saved one in its place.",
            f"That concerns {named(uneven)}. The layer is of another class, or an argument such as use_bias differs.",
            keys(uneven),
            "Build that layer as it was saved.",
        )


def dtype_cause(pairs: Sequence[tuple[Tensor, str]], subjects: tuple[str, ...]) -> Cause:
    changes = dict.fromkeys(f"{source.dtype} in the checkpoint and {dtype} in the model" for source, dtype in pairs)
    return Cause(
        codes.DTYPE_DIFFERS,
        f"A dtype differs: {wording.listed(changes, 2)}.",
        f"That concerns {named(source for source, _ in pairs)}. TensorFlow never casts as it restores.",
        subjects,
        f"Make the variable with the saved dtype, {pairs[0][0].dtype}.",
    )


def _shared_dimension(pairs: Sequence[Misfit]) -> tuple[int, int] | None:
    """The one change of size behind all misfits. Gates multiply a size, and concatenation adds to it."""
    if any(len(source.shape) != len(shape) for source, shape in pairs):
        return None
    changes = {
        (a, b) for source, shape in pairs for a, b in zip(source.shape, shape, strict=True) if a and b and a != b
    }
    if not changes:
        return None
    old, new = min(changes, key=lambda change: (abs(change[1] - change[0]), change))
    step = new - old
    return (old, new) if all(not (b - a) % step and 0 < (b - a) // step * old <= a for a, b in changes) else None


def _meaning(pairs: Sequence[Misfit], old: int) -> str:
    if any(source.purpose == "embedding" and source.shape[0] == old for source, _ in pairs):
        return " It is the size of the vocabulary, which must be the very one used in training."
    return ""


def _is_reset_after(a: Shape, b: Shape) -> bool:
    return len(a) == 1 and b == (2, *a) and not (a[0] or 1) % 3


def shape_cause(pairs: Sequence[Misfit], subjects: tuple[str, ...]) -> Cause:
    examples = wording.listed(
        (
            f"{named([source])} ({wording.shape_text(source.shape)} to {wording.shape_text(shape)})"
            for source, shape in pairs
        ),
        2,
    )
    evidence = f"From the checkpoint to the model: {examples}."
    if all(_is_reset_after(source.shape, shape) or _is_reset_after(shape, source.shape) for source, shape in pairs):
        was = len(pairs[0][0].shape) == 2
        headline = f"The GRU was saved with reset_after={was}, and the model has reset_after={not was}."
        detail = f"{evidence} The default became True in TensorFlow 2.0."
        return Cause(codes.GRU_RESET_AFTER, headline, detail, subjects, f"Build the GRU with reset_after={was}.")
    if dimension := _shared_dimension(pairs):
        old, new = dimension
        return Cause(
            codes.DIMENSION_CHANGED,
            f"One dimension is {old} in the checkpoint and {new} in the model.",
            evidence + _meaning(pairs, old),
            subjects,
            f"Build the model with {old} in place of {new}, or leave these variables out of the restore and "
            "train them anew.",
            "Save the sizes and the vocabulary beside the checkpoint, and build the model from them.",
        )
    is_transposed = all(sorted(map(str, source.shape)) == sorted(map(str, shape)) for source, shape in pairs)
    headline = (
        "The same sizes come in another order of axes."
        if is_transposed
        else "Shapes differ, and no one size explains it."
    )
    return Cause(
        codes.SHAPES_DIFFER, headline, evidence, subjects, "Build the model with the settings that it was trained with."
    )
