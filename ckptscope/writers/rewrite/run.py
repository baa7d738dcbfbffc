"""Plan, write, read again, publish."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ckptscope.errors import DamagedError
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.progress import Progress
from ckptscope.storage.files import files_under
from ckptscope.writers import destination
from ckptscope.writers.rewrite import checks
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.output.artifacts import write_artifact
from ckptscope.writers.rewrite.output.copying import Meter
from ckptscope.writers.rewrite.plan import plan
from ckptscope.writers.rewrite.request import Request
from ckptscope.writers.rewrite.result import Outcome, Renamed, Rewrite
from ckptscope.writers.rewrite.steps.state import StateFolder

_STATE_CODES = ("stale-state-file", "unreadable-state-file", "absolute-state-path")


def rewrite_artifact(
    artifact: Artifact, given: str, request: Request, output: str | None, dry_run: bool, force: bool, progress: Progress
) -> Analysis[Rewrite]:
    """`given` is the path as the user gave it. The findings include those of the readers that still apply."""
    draft = Draft(artifact)
    draft.findings += [f for f in artifact.findings if not (request.fix_state and f.code in _STATE_CODES)]
    folder = StateFolder(artifact, given, request, output) if request.fix_state else None
    input_bytes = folder.input_bytes if folder else sum(part.size for part in artifact.parts)
    kind, target = destination.written_kind(artifact), None
    if output is not None and folder:
        target = folder.output(force)
    elif output is not None:
        inputs = destination.input_paths(artifact)
        target = destination.model_output(output, kind, inputs, force, name=artifact.location.name)
        draft.findings += destination.unloadable_name(target.path, kind, like=artifact.path)
    outcome: Outcome = "planned"
    output_bytes = None
    try:
        if not folder or folder.rewrites_checkpoint:
            plan(draft, request)
        if folder:
            folder.plan(draft)
        if not draft.changes:
            draft.tell("nothing-to-change", "note", "No step found anything to change, so the copy is a plain one.")
        if dry_run or output is None or target is None:
            draft.unchecked.append("the input's checksums, which are read only when the copy is written")
        else:
            kept = sum(tensor.nbytes for tensor in draft.tensors.values())
            with target.staged() as path:
                _write(draft, folder, path, Meter(progress, input_bytes + kept))
                output_bytes = sum(file.size for file in files_under(str(path.parent)))
                if kind == "bundle" and not folder:
                    destination.write_state_file(output, target, path)
            outcome = "written"
    except Refusal as refusal:
        outcome, draft.changes = "refused", []
        draft.findings = [refusal.finding, *(f for f in artifact.findings if f.severity == "note")]
    except DamagedError as error:
        outcome, draft.changes = "refused", []
        draft.findings = [checks.damaged_input(artifact.location, str(error), [error.file]).finding]
    renamed = [Renamed(tensor.name, name) for name, tensor in draft.tensors.items() if name != tensor.name]
    result = Rewrite(
        "", outcome, target and target.path, tuple(draft.changes), tuple(renamed), input_bytes, output_bytes
    )
    result = replace(result, summary=_summary(result, given), renamed=result.renamed if draft.changes else ())
    return Analysis(result, tuple(draft.findings), tuple(draft.unchecked))


def _write(draft: Draft, folder: StateFolder | None, path: Path, meter: Meter) -> None:
    if folder:
        folder.write(path, meter)
        path /= draft.artifact.location.name
    if not folder or folder.rewrites_checkpoint:
        sums = checks.check_input(draft, meter)
        write_artifact(draft, path, meter)
        checks.check_output(draft, str(path), sums, meter)
    if folder:
        folder.check(path.parent, meter)


def _summary(result: Rewrite, given: str) -> str:
    if result.outcome == "refused":
        return f"{given} cannot be rewritten safely. Nothing was written."
    changes = wording.counted(len(result.changes), "change") if result.changes else "no change"
    if result.output_bytes is None:
        return f"A rewrite of {given} would make {changes}. Nothing was written."
    before, after = wording.size(result.input_bytes), wording.size(result.output_bytes)
    return f"Wrote and verified {result.output}, with {changes}: {after}" + (
        "." if before == after else f", from {before}."
    )
