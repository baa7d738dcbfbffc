"""Plan, write, read again, publish."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from ckptscope.errors import DamagedError, OutputError, UsageError
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.location import CHECKPOINT_KINDS
from ckptscope.model.progress import Progress
from ckptscope.storage.files import files_under
from ckptscope.storage.output import check_output, staged
from ckptscope.writers.rewrite import checks
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.output.artifacts import write_artifact
from ckptscope.writers.rewrite.output.copying import Meter
from ckptscope.writers.rewrite.plan import plan
from ckptscope.writers.rewrite.request import Request
from ckptscope.writers.rewrite.result import Outcome, Renamed, Rewrite
from ckptscope.writers.rewrite.steps.state import StateFolder

_STATE_CODES = ("stale-state-file", "unreadable-state-file", "absolute-state-path")
_KERAS_ENDINGS = (".weights.h5", ".weights.json", ".keras")


def rewrite_artifact(
    artifact: Artifact, given: str, request: Request, output: str | None, dry_run: bool, force: bool, progress: Progress
) -> Analysis[Rewrite]:
    """`given` is the path as the user gave it. The findings include those of the readers that still apply."""
    draft = Draft(artifact)
    draft.findings += [f for f in artifact.findings if not (request.fix_state and f.code in _STATE_CODES)]
    folder = StateFolder(artifact, given, request, output) if request.fix_state else None
    inputs = folder.inputs if folder else _inputs(artifact)
    input_bytes = folder.input_bytes if folder else sum(part.size for part in artifact.parts)
    is_prefix = artifact.kind in CHECKPOINT_KINDS and not folder
    if output is not None:
        output = _destination(draft, output, inputs, is_prefix, is_folder=bool(folder and not folder.is_file_only))
        check_output(output, inputs, force, is_prefix=is_prefix)
    outcome: Outcome = "planned"
    output_bytes = None
    try:
        if not folder or folder.rewrites_checkpoint:
            plan(draft, request)
        if folder:
            folder.plan(draft)
        if not draft.changes:
            draft.tell("nothing-to-change", "note", "No step found anything to change, so the copy is a plain one.")
        if dry_run or output is None:
            draft.unchecked.append("the input's checksums, which are read only when the copy is written")
        else:
            kept = sum(tensor.nbytes for tensor in draft.tensors.values())
            with staged(output, inputs, force, is_prefix=is_prefix) as path:
                _write(draft, folder, Path(path), Meter(progress, input_bytes + kept))
                output_bytes = sum(file.size for file in files_under(os.path.dirname(path)))
            outcome = "written"
    except Refusal as refusal:
        outcome, draft.changes = "refused", []
        draft.findings = [refusal.finding, *(f for f in artifact.findings if f.severity == "note")]
    except DamagedError as error:
        outcome, draft.changes = "refused", []
        draft.findings = [checks.damaged_input(artifact.location, str(error), [error.file]).finding]
    renamed = [Renamed(tensor.name, name) for name, tensor in draft.tensors.items() if name != tensor.name]
    result = Rewrite("", outcome, output, tuple(draft.changes), tuple(renamed), input_bytes, output_bytes)
    result = replace(result, summary=_summary(result, given), renamed=result.renamed if draft.changes else ())
    return Analysis(result, tuple(draft.findings), tuple(draft.unchecked))


def _inputs(artifact: Artifact) -> list[str]:
    return [artifact.path, *(file.path for file in artifact.location.files)]


def _destination(draft: Draft, output: str, inputs: list[str], is_prefix: bool, is_folder: bool) -> str:
    """A checkpoint or a file that is sent to a folder keeps its name there."""
    artifact = draft.artifact
    if not output.strip():
        raise UsageError("", "the output path is empty")
    is_folder = is_folder or artifact.kind in ("saved_model", "keras_dir")
    if not is_folder and (os.path.isdir(output) or output.endswith(("/", os.sep))):
        if not is_prefix and artifact.kind in CHECKPOINT_KINDS:
            raise OutputError(output, "is a folder, and this name is for a state file")
        check_output(output, inputs, force=True)
        output = os.path.join(output, artifact.location.name)
    ending = next(filter(artifact.path.endswith, _KERAS_ENDINGS), None)
    if draft.is_keras_file and not is_folder and ending and not output.endswith(ending):
        message = f"Keras tells this format by its name, and will not load {output}, which does not end in {ending}."
        draft.tell("output-name", "warning", message, [output], f"Rename it to end in {ending}.")
    return output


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
