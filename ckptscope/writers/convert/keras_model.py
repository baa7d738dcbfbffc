"""`convert --to keras3` and `keras2`: plan, write, read again, publish."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ckptscope.analyzers.compat.keras import KerasCheck
from ckptscope.analyzers.compat.keras_saved import saved_keras
from ckptscope.errors import DamagedError, OutputError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.conversion import KerasPlan, KerasTarget, plan_conversion
from ckptscope.keras.description import Model
from ckptscope.keras.reading import read_model
from ckptscope.live.agreement import Agreement
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.progress import Progress
from ckptscope.releases import Keras
from ckptscope.storage.output import Output
from ckptscope.writers.convert.keras_files import KerasContents
from ckptscope.writers.convert.keras_findings import load_call, refusals, remarks
from ckptscope.writers.convert.result import Adaptation, Conversion
from ckptscope.writers.meter import Meter
from ckptscope.writers.publishing import publish, read_back
from ckptscope.writers.stored import check_zip, damaged_input

Comparison = Callable[[str], Agreement]  # runs the source and the draft at this path


class _Unfit(Exception):
    """Stops the publishing."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def convert_keras(
    artifact: Artifact,
    target: KerasTarget,
    output: Output | None,
    progress: Progress,
    compare: Comparison | None = None,
    dry_run: bool = False,
) -> Analysis[Conversion]:
    summary = f"{artifact.path} was not converted, and nothing was written."
    refused = Conversion(summary, "refused", None, target.form, str(target.keras))
    if artifact.format.keras == "json" and len(artifact.location.files) < 2:
        raise UnsupportedError(artifact.path, "is a config without its weights; name their file with --weights")
    if damage := next((part.error for part in artifact.parts if part.error and part.purpose != "stray"), None):
        return Analysis(refused, (damaged_input(artifact, damage),))
    path, agreements = output.path if output else None, list[Agreement]()
    try:
        plan = plan_conversion(artifact, target)
        if plan.model is None:
            return Analysis(refused, tuple(refusals(plan, target, path)))
        result = _planned(plan, target, path)
        if output and not dry_run:
            contents = KerasContents(plan, plan.model, target)
            size, _ = publish(output, [artifact], lambda draft: _write(contents, draft, progress, compare, agreements))
            result = _written(result, plan, len(contents.tensors), size, was_run=bool(compare))
    except DamagedError as error:
        return Analysis(refused, (damaged_input(artifact, error),))
    except _Unfit as unfit:
        return Analysis(refused, (unfit.finding,))
    found = (*remarks(plan, target, result.load), *(agreement.finding() for agreement in agreements))
    return Analysis(result, found, tuple(gap for agreement in agreements for gap in agreement.unchecked))


def _planned(plan: KerasPlan, target: KerasTarget, path: str | None) -> Conversion:
    notes, custom = plan.log.notes, tuple(plan.log.custom_objects)
    return Conversion(
        f"{plan.source.artifact.path}, from {plan.source}, can be converted for {target.keras}.",
        "planned",
        path,
        target.form,
        str(target.keras),
        tuple(Adaptation(text, tuple(layers)) for (topic, text), layers in notes.items() if topic == "changed"),
        custom,
        load=(load_call(path, custom, target),) if path else (),
    )


def _written(planned: Conversion, plan: KerasPlan, tensors: int, size: int, was_run: bool) -> Conversion:
    state = " and the optimizer's state" if plan.optimizer_variables else ""
    carried = f", with its compile settings{state}" if plan.training else ""
    verified = f"Read again: the config fits the {wording.counted(tensors, 'tensor')}, whose values are those written."
    return replace(
        planned,
        summary=f"Wrote {planned.output} ({wording.size(size)}) for {planned.target}, from {plan.source}{carried}.",
        outcome="written",
        output_bytes=size,
        verified=verified if was_run else f"{verified} It was not run; --live does that.",
    )


def _write(
    contents: KerasContents, draft: Path, progress: Progress, compare: Comparison | None, agreements: list[Agreement]
) -> Artifact:
    check_zip(contents.artifact)
    meter = Meter(progress, 2 * sum(tensor.nbytes for tensor in contents.tensors.values()))
    contents.write(draft, meter)
    written = read_back(contents, meter, draft)
    model = written.keras and read_model(written.keras)
    faults = (model.faults or attach_weights(model, written)) if isinstance(model, Model) else ["it has no config"]
    if faults:
        cause = f"did not read back as it was written, and was not kept: {faults[0]}"
        raise OutputError(draft.name, cause, code=codes.OUTPUT_NOT_VERIFIED)
    _check_loads(written, contents.target.keras, contents.artifact.path)
    if compare:
        agreements.append(compare(str(draft)))
        if not agreements[0].agrees:
            raise _Unfit(agreements[0].finding())
    return written


def _check_loads(written: Artifact, keras: Keras, source: str) -> None:
    """The rules of `compat` are a second opinion on the translation."""
    saved = saved_keras(written)
    for blocker in KerasCheck(saved).known_blockers(keras) if saved else ():
        if blocker.answer == "no" and blocker.code != codes.CUSTOM_OBJECT:
            reason = f"{keras} would not load the copy. {blocker.message.removesuffix('.')}"
            raise _Unfit(codes.NO_EXACT_FORM(blocker.nodes or [source], reason=reason))
