"""Whether the artifact holds what its own graph, and a present-day Keras, need."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.analyzers.audit.causes.cause import Cause, keys, named
from ckptscope.analyzers.audit.causes.generations import KEEP_LEGACY, drop_optimizer, has_slot_records
from ckptscope.analyzers.audit.declared import declared_side
from ckptscope.analyzers.audit.loaders.choose import plan_restore
from ckptscope.analyzers.audit.variable_set import VariableSet, is_essential
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.object_graph import readable_key
from ckptscope.model.saver import save_ops


def own_graph(artifact: Artifact, saved: VariableSet) -> Iterator[Cause]:
    if not saved.variables or not artifact.is_whole:
        return
    for graph in artifact.graphs:
        # Without a saver, a graph does not say which of its variables are meant to be saved.
        if not graph.meta or not (graph.meta.object_graph_def.nodes or save_ops(graph)):
            continue
        wanted = declared_side(graph, artifact.path)
        if saved.graph and not saved.graph.nodes:
            continue
        plan = plan_restore(saved, wanted)
        if missed := [
            tensor
            for tensor in plan.missed
            if tensor.name.partition("/.ATTRIBUTES")[0] != "_CHECKPOINTABLE_OBJECT_GRAPH"
        ]:
            examples = "; ".join(f"{readable_key(tensor.name)}: {plan.reason(tensor.name)}" for tensor in missed[:3])
            yield Cause(
                codes.GRAPH_MISMATCH,
                f"Its own graph asks for {wording.counted(len(missed), 'variable')} that the checkpoint cannot give.",
                f"{examples}. {graph.file.file.name} and the variables come from different saves, or one was edited.",
                keys(missed),
                "Take the graph and the variables from the same save.",
                severity="error",
            )


def no_weights(artifact: Artifact, saved: VariableSet) -> Iterator[Cause]:
    if not artifact.is_whole or any(map(is_essential, saved.variables.values())):
        return
    subjects = (artifact.path,)
    if artifact.graph and not saved.variables:
        # A frozen graph has its weights in constants.
        if wanted := declared_side(artifact.graph, artifact.path).weights:
            detail = (
                f"Its graph has {wording.counted(len(wanted), 'weight')} ({named(wanted, 2)}), whose values only a "
                "checkpoint holds."
            )
            fix = "Find the .index and .data files that were saved with it."
            yield Cause(
                codes.NO_WEIGHTS, "It holds a graph, but no trained values.", detail, subjects, fix, severity="error"
            )
        return
    held = f"All that it holds is {named(saved.variables.values())}. " if saved.variables else ""
    yield Cause(
        codes.NO_WEIGHTS,
        "It holds no weights.",
        f"{held}Either the model was saved before its first call, or its layers are not tracked by the saved object.",
        subjects,
        "Call the model once before saving, and pass it to tf.train.Checkpoint.",
        # A whole model may well do without any.
        severity="warning" if artifact.graph or (artifact.keras and artifact.keras.config) else "error",
    )


def legacy_optimizer(artifact: Artifact, saved: VariableSet) -> Iterator[Cause]:
    if has_slot_records(saved) and artifact.format.is_checkpoint:
        detail = (
            "A legacy optimizer saved its state here. An optimizer of Keras 2.11 to 2.x refuses the whole checkpoint, "
            f"and one of Keras 3 starts afresh without a word. {KEEP_LEGACY}"
        )
        yield Cause(codes.OPTIMIZER_GENERATION, "", detail, (artifact.path,), drop_optimizer(saved), severity="note")
