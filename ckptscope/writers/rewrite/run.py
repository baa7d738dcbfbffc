"""Plan, write, read again, publish."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from ckptscope.errors import DamagedError, OutputError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.progress import Progress
from ckptscope.writers.destination import copy_output, input_paths, other_latest, unloadable_name
from ckptscope.writers.formats import kind_of_copy
from ckptscope.writers.meter import Meter
from ckptscope.writers.publishing import publish, write_verified
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.plan import plan
from ckptscope.writers.rewrite.request import Request
from ckptscope.writers.rewrite.result import Renamed, Rewrite
from ckptscope.writers.rewrite.soundness import check_values
from ckptscope.writers.rewrite.steps.state import StateFolder
from ckptscope.writers.stored import damaged_input

_STATE_CODES = (codes.STALE_STATE_FILE, codes.UNREADABLE_STATE_FILE, codes.ABSOLUTE_STATE_PATH)


def rewrite_artifact(
    artifact: Artifact, given: str, request: Request, output: str | None, dry_run: bool, force: bool, progress: Progress
) -> Analysis[Rewrite]:
    """`given` is the path as the user gave it. The findings include those of the readers that still apply."""
    kind, draft = kind_of_copy(artifact), Draft(artifact)
    sources = [artifact, *request.sources]
    draft.findings += [f for f in artifact.findings if not (request.fix_state and f.code in _STATE_CODES)]
    folder = StateFolder(artifact, given, request, output) if request.fix_state else None
    input_bytes = folder.input_bytes if folder else sum(part.size for part in artifact.parts)
    target = None
    if output is not None:
        target = folder.output(force) if folder else copy_output(output, artifact, kind, input_paths(*sources), force)
        draft.findings += unloadable_name(target.path, kind, like=artifact.path)
        draft.findings += [] if folder else other_latest(target.path, kind)
    result = Rewrite("", "planned", target.path if target else None, (), (), input_bytes, None)
    refusal = None
    try:
        if not folder or folder.rewrites_checkpoint:
            plan(draft, request)
        if folder:
            folder.plan(draft)
        if not draft.changes:
            draft.findings.append(codes.NOTHING_TO_CHANGE())
        if dry_run or target is None:
            draft.unchecked.append("the input's checksums, which are read only when the copy is written")
        else:
            meter = Meter(progress, input_bytes + sum(tensor.nbytes for tensor in draft.tensors.values()))
            write = partial(_write, draft, sources, folder, meter)
            size, load = publish(target, sources, write, for_newest=request.target_tf is None)
            result = replace(result, outcome="written", output_bytes=size, verified=_verified(draft), load=load)
    except Refusal as error:
        refusal = error.finding
    except DamagedError as error:
        refusal = damaged_input(next((s for s in sources if error.file in input_paths(s)), artifact), error)
    except OutputError as error:
        if error.code != codes.OUTPUT_NOT_VERIFIED:
            raise
        refusal = codes.OUTPUT_NOT_VERIFIED.saying(f"{error}.", fix="Check the disk, and run the command again.")
    if refusal:
        result = replace(result, outcome="refused")
        draft.findings = [refusal, *(f for f in artifact.findings if f.severity == "note")]
    else:
        renamed = [Renamed(tensor.name, name) for name, tensor in draft.tensors.items() if name != tensor.name]
        result = replace(
            result,
            changes=tuple(draft.changes),
            renamed=tuple(renamed),
            origins=tuple(draft.origins),
            largest_error=draft.largest_error,
        )
    return Analysis(replace(result, summary=_summary(result, given)), tuple(draft.findings), tuple(draft.unchecked))


def _write(draft: Draft, sources: list[Artifact], folder: StateFolder | None, meter: Meter, path: Path) -> Artifact:
    if folder:
        folder.write(path, meter)
        if not folder.rewrites_checkpoint:
            return folder.read_latest(path, meter)
        path /= draft.artifact.location.name
    check_values(draft, sources, meter)
    written = write_verified(draft, kind_of_copy(draft.artifact), meter, path)
    for conclude in draft.after_writing:
        conclude()
    return written


def _verified(draft: Draft) -> str:
    found = []
    if draft.tensors:
        found.append(f"{wording.counted(len(draft.tensors), 'tensor has', 'tensors have')} the planned values")
    if draft.artifact.graphs:
        found.append("the graph has the planned nodes" if draft.graph_edited else "the graph parses")
    return f"Verified by reading it back: {wording.listed(found) or 'it opens whole'}. TensorFlow was not run on it."


def _summary(result: Rewrite, given: str) -> str:
    if result.outcome == "refused":
        return f"{given} cannot be rewritten safely. Nothing was written."
    changes = wording.counted(len(result.changes), "change") if result.changes else "no change"
    if result.output_bytes is None:
        return f"A rewrite of {given} would make {changes}. Nothing was written."
    before, after = wording.size(result.input_bytes), wording.size(result.output_bytes)
    return f"Wrote {result.output}, with {changes}: {after}" + ("." if before == after else f", from {before}.")
