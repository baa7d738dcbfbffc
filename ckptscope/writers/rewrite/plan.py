"""From an artifact and a request to a draft. Nothing is written here."""

from __future__ import annotations

from ckptscope.errors import UnsupportedError
from ckptscope.findings import codes
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.writers.formats.folder import keep_other_files
from ckptscope.writers.rewrite.draft import KERAS_METADATA, Draft, Refusal
from ckptscope.writers.rewrite.editing import savers
from ckptscope.writers.rewrite.request import Request
from ckptscope.writers.rewrite.soundness import require_whole
from ckptscope.writers.rewrite.steps.drop import drop
from ckptscope.writers.rewrite.steps.initializers import drop_initializers
from ckptscope.writers.rewrite.steps.rename import rename

_OPTIMIZER = ("optimizer", "optimizers", "optimiser")
_INITIALIZERS = ("initializers", "initializer", "initialisers")


def plan(draft: Draft, request: Request) -> None:
    """Patterns and maps speak of the input's names, so dropping and renaming come first."""
    artifact = draft.artifact
    for part in artifact.parts:
        if isinstance(part.error, UnsupportedError) and part.purpose == "graph":
            raise part.error
    require_whole(artifact)
    if artifact.format.store == "table":
        draft.record("format", "Write the V1 checkpoint as a bundle.")
        changed = [name for graph in draft.graphs for name in savers.restore_from_bundles(graph)]
        draft.record_graph_edit("format", "Make the saver restore from a bundle.", changed)
    _drop(draft, request)
    if request.rename or request.rename_map:
        rename(draft, request.rename, request.rename_map)
    if request.convert_cudnn or request.cpu or request.device or request.target_tf:
        _port(draft, request)
    _settle(draft)


def _drop(draft: Draft, request: Request) -> None:
    words = {word.strip().lower() for word in request.drop}
    patterns = [word for word in request.drop if word.strip().lower() not in (*_OPTIMIZER, *_INITIALIZERS)]
    if patterns or words.intersection(_OPTIMIZER):
        drop(draft, patterns, optimizer=bool(words.intersection(_OPTIMIZER)))
    if words.intersection(_INITIALIZERS):
        drop_initializers(draft)


def _port(draft: Draft, request: Request) -> None:
    """The steps that need the release tables or numpy, which the others should not wait for."""
    from ckptscope.writers.rewrite.steps import cpu, cudnn, devices, target

    if request.convert_cudnn or (request.cpu and cudnn.has_layers(draft)):
        cudnn.convert_cudnn(draft, request.target_tf)
    if request.device:
        devices.move_pins(draft, request.device)
    if request.cpu:
        cpu.run_on_cpu(draft)
    if request.target_tf:
        target.retarget(draft, request.target_tf)


def _settle(draft: Draft) -> None:
    """What follows from the steps together."""
    artifact = draft.artifact
    if artifact.object_graph and draft.tensors_edited and draft.objects != artifact.object_graph.proto:
        assert draft.objects is not None
        serialized = draft.objects.SerializeToString(deterministic=True)
        draft.set_values(OBJECT_GRAPH_KEY, serialized, ())
        for graph in draft.graphs if draft.graph_edited else ():
            savers.replace_object_graph(graph, serialized)
    if draft.graph_edited and draft.graph_file and draft.graph_file.skipped_fields:
        path = draft.graph_file.file.path
        message = f"{path} is text with fields that no known release defines, and editing it would lose them."
        raise Refusal(codes.CANNOT_COPY, message, [path], "Save the graph in binary, which keeps unknown fields.")
    for part in artifact.parts if draft.graph_edited or draft.tensors_edited else ():
        if part.purpose == "side" and part.file.name == "fingerprint.pb":
            draft.omitted.add(part.file)
            draft.record("format", "Leave out fingerprint.pb, which no longer holds.", [part.path])
        elif part.purpose == "graph" and draft.graph_edited and draft.graph_file:
            draft.replaced[part.file] = draft.graph_file.encode()
    for part in artifact.parts if draft.changes else ():
        if part.purpose == "side" and part.file.name == KERAS_METADATA and draft.keras_metadata:
            draft.replaced[part.file] = [draft.keras_metadata.SerializeToString(deterministic=True)]
    draft.findings += keep_other_files(draft)
