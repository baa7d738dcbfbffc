"""Examines, decides, writes, reads the output back, and only then publishes it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ckptscope.analyzers.verify.examination import Examination, examine
from ckptscope.errors import UnsupportedError
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.progress import Progress, silent
from ckptscope.readers.opening import open_path
from ckptscope.writers.destination import copy_output, input_paths
from ckptscope.writers.formats import kind_of_copy
from ckptscope.writers.formats.folder import keep_other_files
from ckptscope.writers.meter import Meter
from ckptscope.writers.publishing import publish, write_verified
from ckptscope.writers.salvage import describe
from ckptscope.writers.salvage.plan import plan
from ckptscope.writers.salvage.result import Salvage
from ckptscope.writers.salvage.triage import triage


def _examine(artifact: Artifact, like: Artifact | None, progress: Progress) -> Examination:
    """Data from another save is read through the index that it matches, or else the layout that was given."""
    exam = examine(artifact, None, progress, like=like)
    mismatch = next((fault for fault in exam.faults if fault.code == codes.MISMATCHED_FILES and not fault.mended), None)
    shards = sum(part.purpose == "data" for part in artifact.parts)
    # With several shards, the others may well belong to this index, and two saves must not be mixed unasked.
    is_whole_save = sum(fault.code == codes.MISMATCHED_FILES for fault in exam.faults) == shards
    if mismatch and (like or (mismatch.like and is_whole_save)):
        return examine(artifact, None, progress, like=like or open_path(mismatch.like or ""), discard_index=True)
    return exam


def _output_kind(best: Artifact) -> str:
    has_no_graph = best.format.is_saved_model and not best.graphs and best.location.files[0].name != "saved_model.cpb"
    return "bundle" if has_no_graph else kind_of_copy(best)


def salvage_artifact(
    artifact: Artifact,
    output: str,
    *,
    like: Artifact | None = None,
    fill_from: Artifact | None = None,
    repair_bits: bool = False,
    keep_slices: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Analysis[Salvage]:
    if artifact.format.is_log:
        cause = f"is an event file; {wording.command('history', artifact.path)} reads the records that are left"
        raise UnsupportedError(artifact.path, cause)
    sources = [source for source in (artifact, like, fill_from) if source]
    copy_output(output, artifact, kind_of_copy(artifact), input_paths(*sources), force)
    exam = _examine(artifact, like, progress)
    decisions = triage(exam, fill_from, repair_bits=repair_bits, keep_slices=keep_slices)
    kind = _output_kind(exam.best)
    misfit = exam.index.misfit if exam.index else None
    has_values = any(decision.portions for decision in decisions.values())
    is_graph_alone = exam.best.graphs and not decisions and not exam.index and kind != "bundle"
    if (like and misfit) or not (has_values or is_graph_alone):
        return describe.refusal(exam, [decision.row for decision in decisions.values()], is_misfit=misfit is not None)
    contents = plan(exam, decisions, kind)
    left_out = keep_other_files(contents) if kind != "bundle" else []
    meter = Meter(progress, 2 * sum(tensor.nbytes for tensor in contents.tensors.values()))
    target = copy_output(output, exam.best, kind, input_paths(*sources) + exam.borrowed, force)
    published = publish(target, sources, partial(write_verified, contents, kind, meter), for_newest=True)
    analysis = describe.written(exam, [decision.row for decision in decisions.values()], target.path, kind)
    return Analysis(replace(analysis.result, load=published.load), (*analysis.findings, *left_out), analysis.unchecked)
