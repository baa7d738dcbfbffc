"""`--drop optimizer` and `--drop PATTERN`."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.analyzers.listing import matching
from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.graph import Graph
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.editing import keras_files, keras_metadata, object_pruning, savers
from ckptscope.writers.rewrite.editing.pruning import Pruner


def drop(draft: Draft, patterns: Sequence[str], optimizer: bool) -> None:
    tensors = draft.tensors
    matched = _matched(draft, patterns)
    if draft.is_keras_file:
        # Keras finds an optimizer's variables by position, so they are of use only all together and with every weight.
        optimizer = optimizer or any(tensors[name].role in ("weight", "optimizer") for name in matched)
    state = {name for name, tensor in tensors.items() if tensor.verdict[0] == "optimizer"} if optimizer else set()
    matched -= state
    companions = {name for name, tensor in tensors.items() if tensor.slot_of in matched} - state - matched
    keys = state | matched | companions
    if not any(name not in keys and name != OBJECT_GRAPH_KEY for name in tensors) and keys:
        raise Refusal(codes.NOTHING_LEFT, f"Every tensor of {draft.artifact.path} would be dropped.", sorted(keys))
    for names, what in (
        (state, "of optimizer state"),
        (matched, f"that {wording.listed(patterns)} matched"),
        (companions, "that belonged to those"),
    ):
        if names:
            size = wording.size(sum(tensors[name].nbytes for name in names))
            draft.record("drop", f"Drop {wording.counted(len(names), 'tensor')} {what} ({size}).", sorted(names))
    if draft.is_keras_file:
        keys |= keras_files.forget(draft, matched, optimizer)
    elif keys:
        keys |= _forget_objects(draft, keys, optimizer)
        for graph in draft.graphs:
            _forget_variables(draft, graph, keys, state)
    for name in keys:
        tensors.pop(name, None)


def _matched(draft: Draft, patterns: Sequence[str]) -> set[str]:
    tensors = [tensor for tensor in draft.tensors.values() if patterns and tensor.name != OBJECT_GRAPH_KEY]
    found: set[str] = set()
    for pattern in patterns:
        # A whole name means that tensor alone, although it may be a part of other names.
        named = [t for t in tensors if pattern in (t.name, t.label)] or matching(tensors, pattern)
        if not named or not pattern.strip():
            close = wording.nearest(pattern, ["optimizer", "initializers", *(tensor.label for tensor in tensors)])
            hint = f"; the nearest names are {wording.listed(close)}" if close and pattern.strip() else ""
            raise UsageError(draft.artifact.path, f"--drop {wording.quote(pattern)} matches no stored variable{hint}")
        found.update(tensor.name for tensor in named)
    return found


def _forget_objects(draft: Draft, keys: set[str], optimizer: bool) -> set[str]:
    """Returns the further keys that go with the removed objects."""
    objects = draft.objects
    if objects is None:
        return set()
    owned = {key for node in objects.nodes for a in node.attributes for key in object_pruning.stored_keys(a)}
    gone = object_pruning.forget_keys(objects, keys)
    if optimizer:
        gone |= object_pruning.idle_optimizers(objects, gone)
    for graph in draft.graphs:
        if graph.meta and graph.meta.object_graph_def.nodes:
            _forget_saved_objects(draft, graph, gone, optimizer)
    object_pruning.remove_objects(objects, object_pruning.with_orphans(objects, gone))
    left = {key for node in objects.nodes for a in node.attributes for key in object_pruning.stored_keys(a)}
    return (owned - left) & draft.tensors.keys()


def _forget_saved_objects(draft: Draft, graph: Graph, gone: set[int], optimizer: bool) -> None:
    assert graph.meta and draft.objects is not None
    saved = graph.meta.object_graph_def
    twins = object_pruning.twins(draft.objects, saved)
    doomed = object_pruning.with_orphans(saved, {twins[number] for number in gone if number in twins})
    if users := list(dict.fromkeys(object_pruning.functions_using(saved, doomed))):
        message = f"The SavedModel's functions compute with variables that would be dropped: {wording.listed(users)}."
        raise Refusal(codes.VARIABLE_NEEDED, message, users, "Export the model again without those functions.")
    keras_metadata.renumber(draft, object_pruning.remove_objects(saved, doomed))
    draft.graph_edited = True
    if optimizer and keras_metadata.forget_training(draft):
        draft.record("drop", "Remove the training config, as include_optimizer=False does.")


def _forget_variables(draft: Draft, graph: Graph, keys: set[str], state: set[str]) -> None:
    if keys.isdisjoint(savers.restored_keys(graph)):
        return
    variables = savers.drop_keys(graph, keys)
    draft.graph_edited = True
    draft.record("drop", "Take the dropped tensors out of the saver.")
    pruner = Pruner(graph)
    is_served = draft.artifact.kind == "saved_model"
    if is_served and (part := pruner.serving_loss(pruner.dependents(variables))):
        needed = sorted(key for name, key in variables.items() if pruner.serving_loss(pruner.dependents([name])))
        message = f"{part.capitalize()} computes with {wording.listed(needed)}, so the model could not run without."
        raise Refusal(codes.VARIABLE_NEEDED, message, needed)
    # In a checkpoint, a dropped weight is one that the user means to train anew, so the graph keeps it.
    unwanted = {name for name, key in variables.items() if is_served or key in state}
    doomed = pruner.dependents(unwanted)
    if pruner.breaks_restoring(doomed) or pruner.serving_loss(doomed):
        unwanted, doomed = set(), set()
    removed = sorted(pruner.remove(doomed))
    what = f"{wording.counted(len(unwanted), 'variable')} from the graph, with the ops that need them"
    draft.record_graph_edit("drop", f"Remove {what} ({wording.counted(len(removed), 'node')}).", removed)
    if left := sorted(variables.keys() - unwanted):
        message = f"The graph still has {wording.listed(left)}, which its saver no longer restores."
        draft.tell(codes.VARIABLE_NOT_RESTORED, "note", message, left, "Run the initializers before the restore.")
