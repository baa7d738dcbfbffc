"""`--tags` and `--fix-separators`: the labels by which a loader looks for a graph or a layer."""

from __future__ import annotations

from collections.abc import Sequence

from ckptscope.errors import UsageError
from ckptscope.model import wording
from ckptscope.writers.rewrite.draft import Draft


def retag(draft: Draft, tags: Sequence[str]) -> None:
    if not draft.artifact.format.is_saved_model or len(draft.graphs) != 1:
        raise UsageError(draft.artifact.path, "is not a SavedModel with one graph, so --tags does not apply")
    [graph] = draft.graphs
    if graph.meta and set(graph.tags) != set(tags):
        draft.record_graph_edit("tags", f"Replace the tags {list(graph.tags)} with {list(tags)}.", tags)
        graph.meta.meta_info_def.tags[:] = tags


def fix_separators(draft: Draft) -> None:
    """On Windows, Keras 2 joined the paths inside its HDF5 files with backslashes."""
    model = draft.artifact.keras
    if not model or model.layout != "positional":
        raise UsageError(draft.artifact.path, "is no .keras or .weights.h5 file, so --fix-separators does not apply")
    if groups := [group for group in model.attributes if "\\" in group and group not in draft.artifact.tensors]:
        for group in groups:
            draft.keras.groups.setdefault(group, group.replace("\\", "/"))
        draft.tensors = {name.replace("\\", "/"): tensor for name, tensor in draft.tensors.items()}
        draft.record("fix-separators", f"Join the paths of {wording.counted(len(groups), 'group')} with /.", groups)
