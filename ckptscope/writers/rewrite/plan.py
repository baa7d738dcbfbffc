"""From an artifact and a request to a draft. Nothing is written here."""

from __future__ import annotations

from ckptscope.errors import UnsupportedError, UsageError
from ckptscope.findings import codes
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.writers.formats.folder import keep_other_files
from ckptscope.writers.rewrite.draft import KERAS_METADATA, Draft, Refusal
from ckptscope.writers.rewrite.editing import savers
from ckptscope.writers.rewrite.request import Request
from ckptscope.writers.rewrite.soundness import require_whole
from ckptscope.writers.rewrite.steps.drop import drop
from ckptscope.writers.rewrite.steps.initializers import drop_initializers
from ckptscope.writers.rewrite.steps.labels import fix_separators, retag
from ckptscope.writers.rewrite.steps.rename import rename

_OPTIMIZER = ("optimizer", "optimizers", "optimiser")
_INITIALIZERS = ("initializers", "initializer", "initialisers")


def plan(draft: Draft, request: Request) -> None:
    """Patterns and maps speak of the input's names, so the steps that rename come after those that use names."""
    artifact = draft.artifact
    for part in artifact.parts:
        if isinstance(part.error, UnsupportedError) and part.purpose == "graph":
            raise part.error
    for source in (artifact, *request.sources):
        require_whole(source)
    if artifact.format.store == "table":
        draft.record("format", "Write the V1 checkpoint as a bundle.")
        changed = [name for graph in draft.graphs for name in savers.restore_from_bundles(graph)]
        draft.record_graph_edit("format", "Make the saver restore from a bundle.", changed)
    if request.sources or request.use_ema or request.cast:
        _change_values(draft, request)
    _drop(draft, request)
    listed = {} if request.take_from else request.rename_map
    if request.rename or listed:
        rename(draft, request.rename, listed)
    if request.tags:
        retag(draft, request.tags)
    if request.fix_separators:
        fix_separators(draft)
    if request.convert_cudnn or request.cpu or request.device or request.target_tf:
        _port(draft, request)
    if request.cast:
        from ckptscope.writers.rewrite.steps.cast import cast

        cast(draft, request.cast)
    _settle(draft)


def _change_values(draft: Draft, request: Request) -> None:
    """These need numpy, which the steps that only copy should not wait for."""
    from ckptscope.writers.rewrite.steps import average, ema, take

    if not draft.tensors:
        raise UsageError(draft.artifact.path, "holds no variables, so it has none to average, replace or cast")
    if request.average_with:
        average.average(draft, request.average_with)
    if request.use_ema:
        ema.use_ema(draft)
    if request.take_from:
        take.take_from(draft, request.take_from, request.rename_map, request.overlap)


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
