"""`--rename OLD=NEW` and `--rename-map FILE`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ckptscope.errors import UsageError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.object_graph import ATTRIBUTES, OBJECT_GRAPH_KEY
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.editing import keras_files, object_paths, savers


def rename(draft: Draft, rules: Sequence[tuple[str, str]], listed: Mapping[str, str]) -> None:
    names = {name: name for name in draft.tensors if name != OBJECT_GRAPH_KEY}
    # A map may well list tensors that --drop has just taken away.
    if unknown := [old for old in listed if old not in draft.artifact.tensors]:
        raise _no_such_key(draft, unknown[0], f"the rename map lists {wording.listed(unknown)}, which it does not hold")
    names.update({old: new for old, new in listed.items() if old in names})
    # Whole keys are renamed all at once, so that two can swap.
    whole = {old: new for old, new in rules if old in names}
    names.update(whole)
    for old, new in rules:
        if old not in whole:
            names = _substituted(draft, names, old, new)
    if renames := with_companions(draft, {old: new for old, new in names.items() if old != new}):
        apply_renames(draft, renames)
        draft.record("rename", f"Rename {wording.counted(len(renames), 'tensor')}.", renames)


def _no_such_key(draft: Draft, name: str, cause: str) -> UsageError:
    close = wording.nearest(name, draft.tensors)
    return UsageError(draft.artifact.path, cause + (f"; the nearest keys are {wording.listed(close)}" if close else ""))


def _substituted(draft: Draft, names: dict[str, str], old: str, new: str) -> dict[str, str]:
    rule = f"--rename {wording.quote(f'{old}={new}')}"
    try:
        expression = re.compile(old)
        changed = {key: expression.sub(new, name) for key, name in names.items()}
    except (re.error, IndexError) as error:
        raise UsageError("", f"{rule} is not a regular expression and its replacement: {error}") from error
    if not any(map(expression.search, names.values())):
        raise _no_such_key(draft, old, f"{rule} matches no stored variable's key")
    return changed


def with_companions(draft: Draft, renames: dict[str, str]) -> dict[str, str]:
    """A slot or an average is found under its weight's name, so it follows the weight."""
    current = {tensor.name: name for name, tensor in draft.tensors.items()}
    followers = {}
    for name, tensor in draft.tensors.items():
        if (weight := current.get(tensor.slot_of or "")) in renames and name not in renames:
            old, new = (key.partition(ATTRIBUTES)[0] + "/" for key in (weight, renames[weight]))
            if name.startswith(old) and not draft.is_keras_file:
                followers[name] = new + name.removeprefix(old)
    return {**renames, **followers}


def apply_renames(draft: Draft, renames: dict[str, str]) -> None:
    _refuse_collisions(draft, renames)
    if draft.is_keras_file:
        keras_files.follow_renames(draft, renames)
    elif draft.objects is not None:
        _move_objects(draft, renames)
    changed = [name for graph in draft.graphs for name in savers.rename_keys(graph, renames)]
    draft.record_graph_edit("rename", "Point the saver at the new keys. Nodes keep their names.", changed)
    draft.tensors = {renames.get(name, name): tensor for name, tensor in draft.tensors.items()}


def _refuse_collisions(draft: Draft, renames: dict[str, str]) -> None:
    if empty := [old for old, new in renames.items() if not new or "\0" in new or new == OBJECT_GRAPH_KEY]:
        raise Refusal(codes.CANNOT_RENAME, f"{wording.listed(empty)} would get a name that no tensor can have.", empty)
    claims = defaultdict(list)
    for name in draft.tensors:
        claims[renames.get(name, name)].append(name)
    if clashes := {new: olds for new, olds in claims.items() if len(olds) > 1}:
        new, olds = next(iter(clashes.items()))
        more = f", and so it is with {wording.counted(len(clashes) - 1, 'other name')}" if len(clashes) > 1 else ""
        message = f"{wording.listed(olds)} would share the name {new}{more}."
        subjects = [old for olds in clashes.values() for old in olds]
        raise Refusal(codes.NAME_COLLISION, message, subjects, "Narrow the pattern, or --drop the ones not wanted.")


def _move_objects(draft: Draft, renames: dict[str, str]) -> None:
    moved = [old for old, new in renames.items() if object_paths.path_of(new) not in (None, object_paths.path_of(old))]
    if moved and any(graph.meta and graph.meta.object_graph_def.nodes for graph in draft.graphs):
        message = "A TensorFlow 2 SavedModel finds its variables by their object paths, so those cannot change."
        fix = "Copy the files in variables/ to a folder of another name, and rename that checkpoint."
        raise Refusal(codes.CANNOT_RENAME, message, moved, fix)
    if split := object_paths.split_keys(draft.objects, renames, set(draft.tensors)):
        message = f"{wording.listed(split)} belong to one object, and must keep their endings and move together."
        raise Refusal(codes.CANNOT_RENAME, message, split)
    if blocked := object_paths.rekey(draft.objects, renames):
        message = f"A restore would not find {wording.listed(blocked)}: another object has that place in the tree."
        raise Refusal(codes.NAME_COLLISION, message, blocked)
