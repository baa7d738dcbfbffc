"""Examines, decides, writes, reads the output back, and only then publishes it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ckptscope.analyzers.verify.examination import Examination, examine
from ckptscope.analyzers.verify.sweep import sweep
from ckptscope.errors import OutputError, UnsupportedError
from ckptscope.formats.crc import crc_of_chunks
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis
from ckptscope.model.location import CHECKPOINT_KINDS, Kind
from ckptscope.model.progress import Progress, silent
from ckptscope.model.tensor import Tensor
from ckptscope.readers.opening import open_path
from ckptscope.writers import destination
from ckptscope.writers.rewrite.output.copying import Meter
from ckptscope.writers.salvage import account, bundles
from ckptscope.writers.salvage.result import Salvage
from ckptscope.writers.salvage.triage import Decision, lacks_names, triage

_Writer = Callable[[Examination, dict[str, Decision], Path, Meter], None]
_GRAPH_KINDS = ("graph_def", "meta_graph")


def _write_graph(exam: Examination, decisions: dict[str, Decision], path: Path, meter: Meter) -> None:
    meter.write(path, exam.best.location.files[0].chunks())


def _writer(kind: Kind) -> _Writer:
    if kind in _GRAPH_KINDS:
        return _write_graph
    if not kind.startswith("keras"):
        return bundles.write_saved_model if kind == "saved_model" else bundles.write_checkpoint
    from ckptscope.writers.salvage import keras_files

    return {
        "keras_h5": keras_files.write_h5,
        "keras_zip": keras_files.write_zip,
        "keras_dir": keras_files.write_folder,
        "keras_sharded_weights": keras_files.write_shards,
    }[kind]


def _examine(artifact: Artifact, like: Artifact | None, progress: Progress) -> Examination:
    """Data from another save is read through the index that it matches, or else the layout that was given."""
    exam = examine(artifact, None, progress, like=like)
    mismatch = next((fault for fault in exam.faults if fault.code == "mismatched-files" and not fault.mended), None)
    shards = sum(part.purpose == "data" for part in artifact.parts)
    # With several shards, the others may well belong to this index, and two saves must not be mixed unasked.
    is_whole_save = sum(fault.code == "mismatched-files" for fault in exam.faults) == shards
    if mismatch and (like or (mismatch.like and is_whole_save)):
        return examine(artifact, None, progress, like=like or open_path(mismatch.like or ""), discard_index=True)
    return exam


def _output_kind(best: Artifact) -> Kind:
    has_no_graph = best.kind == "saved_model" and not best.graphs and best.location.files[0].name != "saved_model.cpb"
    return "bundle" if best.kind in CHECKPOINT_KINDS or has_no_graph else best.kind


def _crc(tensor: Tensor) -> int:
    return crc_of_chunks(tensor.chunks() if tensor.is_numeric else tensor.strings())


def _check(path: str, decisions: dict[str, Decision], output: str) -> None:
    """A bundle is held to its own checksums, which came from the input. Any other format is held to the input."""
    artifact = open_path(path)
    whole = {name: portions[0].tensor for name, (row, portions) in decisions.items() if row.status != "lost"}
    written = [artifact.tensors[name] for name in whole if name in artifact.tensors]
    wrong = [name for name in whole if name not in artifact.tensors]
    if artifact.bundle_header:
        wrong += [failure.tensor.name for failure in sweep(written, None, silent).failures]
    else:
        wrong += [tensor.name for tensor in written if _crc(tensor) != _crc(whole[tensor.name])]
    if wrong:
        raise OutputError(output, f"did not read back as it was written, at {wording.listed(wrong)}; nothing was kept")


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
    if artifact.kind == "events":
        cause = f"is an event file; {wording.command('history', artifact.path)} reads the records that are left"
        raise UnsupportedError(artifact.path, cause)
    inputs, name = destination.input_paths(artifact, like, fill_from), artifact.location.name
    destination.model_output(output, destination.written_kind(artifact), inputs, force, name=name)
    exam = _examine(artifact, like, progress)
    decisions = triage(exam, fill_from, repair_bits=repair_bits, keep_slices=keep_slices)
    kind = _output_kind(exam.best)
    misfit = exam.index.misfit if exam.index else None
    has_values = any(decision.portions for decision in decisions.values())
    is_graph_alone = exam.best.graphs and not decisions and not exam.index and kind != "bundle"
    if (like and misfit) or not (has_values or is_graph_alone):
        return account.refusal(exam, [decision.row for decision in decisions.values()], is_misfit=misfit is not None)
    if kind in ("bundle", "saved_model"):
        bundles.fit_object_graph(decisions, lacks_names=lacks_names(exam))
    meter = Meter(progress, sum(row.bytes or 0 for row, portions in decisions.values() if portions))
    written = kind if kind == "bundle" else destination.written_kind(exam.best)
    target = destination.model_output(output, written, inputs + exam.borrowed, force, name=name)
    with target.staged() as path:
        _writer(kind)(exam, decisions, path, meter)
        _check(str(path), decisions, target.path)
        if kind == "bundle":
            destination.write_state_file(output, target, path)
    return account.account(exam, [decision.row for decision in decisions.values()], target.path, kind)
