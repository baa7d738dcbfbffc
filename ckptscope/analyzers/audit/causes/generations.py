"""State that one generation of optimizers or of Keras saved and another cannot take."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.analyzers.audit.causes.cause import Cause, keys, rewrite
from ckptscope.analyzers.audit.plan import RestorePlan
from ckptscope.analyzers.audit.variable_set import VariableSet
from ckptscope.findings import codes
from ckptscope.keras.advice import convert_command
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import counted
from ckptscope.releases import all_kerases

KEEP_LEGACY = "To keep the optimizer's state, use the class of the same name in tf.keras.optimizers.legacy (Keras 2)."
TO_KERAS_3 = (
    "Load it into the model in Keras 2 (the package tf_keras), save that as .keras, and run ckptscope convert on it."
)


def has_slot_records(side: VariableSet) -> bool:
    """Optimizers before Keras 2.11 write them."""
    return side.graph is not None and any(node.slots for node in side.graph.nodes)


def _has_listed_state(side: VariableSet) -> bool:
    return side.graph is not None and any("_iterations" in node.children for node in side.graph.nodes)


def drop_optimizer(side: VariableSet) -> str:
    return rewrite(side.path, "weights", "--drop", "optimizer")


def of_optimizer(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    if plan.mechanism != "object_graph":
        return
    state = [tensor for tensor in missed if tensor.role == "optimizer"]
    saved_new, model_new = _has_listed_state(plan.saved), _has_listed_state(plan.model)
    if plan.refusal == "legacy_optimizer":
        headline = "A legacy optimizer saved the checkpoint, and the model has one of Keras 2.11 or later."
        yield Cause(codes.OPTIMIZER_GENERATION, headline, KEEP_LEGACY, keys(missed), drop_optimizer(plan.saved))
    elif state and saved_new != model_new and any(tensor.role == "optimizer" for tensor in plan.unused):
        sides = ("the model", "the checkpoint") if saved_new else ("the checkpoint", "the model")
        yield Cause(
            codes.OPTIMIZER_GENERATION,
            "The optimizers are of two generations: {} has a legacy one, and {} one of Keras 2.11 or later.".format(
                *sides
            ),
            "They store their state under other paths, so the optimizer starts afresh without a word.",
            keys(state),
            "Build the optimizer from the generation that saved the checkpoint, or accept a fresh optimizer.",
        )


def of_format(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    if plan.refusal == "format":
        source = plan.saved.artifact
        command = convert_command(source, all_kerases()[-1]) if source and source.keras else None
        headline = "The model is of Keras 3, which loads only .keras, .weights.h5 and .h5 files."
        yield Cause(codes.KERAS_GENERATION, headline, "", keys(missed), command or TO_KERAS_3)
    elif missed and plan.mechanism == "layer_path" and plan.saved.has_early_groups != plan.model.has_early_groups:
        early = "the file" if plan.saved.has_early_groups else "the model"
        headline = f"Keras 2.15 moved the layers within this format, and only {early} is of an earlier release."
        fix = "Load it in the release that saved it, save the model as .h5, and load the weights from that."
        yield Cause(codes.KERAS_GENERATION, headline, "", keys(missed), fix)
    elif missed and plan.saved.is_flat_export and not plan.model.is_flat_export:
        headline = "It is an export for serving, which keeps a flat list of the variables and nothing of the layers."
        fix = "Restore from a .keras or .weights.h5 file, or wrap the export in keras.layers.TFSMLayer."
        yield Cause(codes.EXPORTED_MODEL, headline, "", keys(missed), fix)


def no_optimizer_state(plan: RestorePlan, missed: list[Tensor]) -> Iterator[Cause]:
    state = [tensor for tensor in missed if tensor.role == "optimizer"]
    if not state or not plan.raises or plan.mechanism != "name":
        return
    is_other = any(tensor.role == "optimizer" for tensor in plan.unused)
    yield Cause(
        codes.OPTIMIZER_STATE_MISSING,
        "The checkpoint was saved with another optimizer."
        if is_other
        else "The checkpoint lacks the optimizer's state.",
        f"A Saver made after the optimizer asks for {counted(len(state), 'variable')} of it too.",
        keys(state),
        "Make the Saver before the optimizer, or give it the model's variables as var_list, and initialize the rest.",
    )
