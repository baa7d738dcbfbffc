"""What `compat` says about a draft."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.release_check import ReleaseCheck
from ckptscope.analyzers.compat.target import Target
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.releases import Release
from ckptscope.writers.rewrite.draft import Draft
from ckptscope.writers.rewrite.editing import keras_metadata

GPU_ONLY = ("Cudnn", "Nccl")
_MOST_TOLD = 3


def as_artifact(draft: Draft) -> Artifact:
    model = draft.artifact.keras
    if model and draft.is_keras_file:
        model = replace(model, config=draft.keras.config, training_config=draft.keras.training_config)
    elif model:
        model = keras_metadata.described(draft, model)
    tensors = draft.artifact.tensors if draft.artifact.kind == "graph_def" else draft.tensors
    return replace(draft.artifact, graphs=draft.graphs, keras=model, load_tensors=lambda: tensors)


def blockers(draft: Draft, release: Release) -> list[Blocker]:
    """For a process without a GPU, over every meta graph."""
    whole = as_artifact(draft)
    views = [replace(whole, graphs=[graph]) for graph in whole.graphs] or [whole]
    rulings = (ReleaseCheck(view, Target(release)).of_target() for view in views)
    return list(dict.fromkeys(blocker for ruling in rulings for found in ruling.values() for blocker in found))


def told(found: Sequence[Blocker]) -> str:
    """Their messages, each with its nodes."""
    sentences = {}
    for blocker in found:
        rest = f" and {blocker.count - 2:,} more" if blocker.count > 2 else ""
        where = f" (at {', '.join(blocker.nodes[:2])}{rest})" if blocker.nodes else ""
        sentences[blocker.message] = f"{blocker.message.removesuffix('.')}{where}."
    hidden = len(sentences) - _MOST_TOLD
    more = [f"There {'is' if hidden == 1 else 'are'} {wording.counted(hidden, 'other')}."] if hidden > 0 else []
    return " ".join([*list(sentences.values())[:_MOST_TOLD], *more])


def subjects(found: Sequence[Blocker]) -> list[str]:
    return list(dict.fromkeys(node for blocker in found for node in blocker.nodes))
