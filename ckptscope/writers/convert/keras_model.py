"""`convert --to keras3` and `keras2`: plan, write, read again, publish."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ckptscope.errors import DamagedError, OutputError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.conversion import SUBLAYERS_NEED_HDF5, KerasPlan, KerasTarget, plan_conversion
from ckptscope.keras.description import Model
from ckptscope.keras.reading import read_model
from ckptscope.live.agreement import Agreement
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.fix import PythonCode
from ckptscope.model.progress import Progress
from ckptscope.releases import KERAS_3
from ckptscope.storage.output import Output
from ckptscope.writers.convert.keras_files import KerasContents
from ckptscope.writers.convert.result import Adaptation, Conversion
from ckptscope.writers.meter import Meter
from ckptscope.writers.publishing import publish, read_back
from ckptscope.writers.stored import check_zip, damaged_input


class _Disagreement(Exception):
    """Stops the publishing."""


def convert_keras(
    artifact: Artifact,
    target: KerasTarget,
    output: Output | None,
    progress: Progress,
    compare: Callable[[str], Agreement] | None = None,
) -> Analysis[Conversion]:
    """Without an output it only plans. `compare` runs the source and the draft at this path."""
    result = Conversion(
        f"{artifact.path} was not converted, and nothing was written.",
        "refused",
        None,
        "keras3" if target.keras.release >= KERAS_3 else "keras2",
        str(target.keras),
    )
    if artifact.format.keras == "json" and len(artifact.location.files) < 2:
        raise UnsupportedError(artifact.path, "is a config without its weights; name their file with --weights")
    if damage := next((part.error for part in artifact.parts if part.error and part.purpose != "stray"), None):
        return Analysis(result, (damaged_input(artifact, damage),))
    try:
        plan = plan_conversion(artifact, target)
        if plan.model is None:
            return Analysis(result, tuple(_refusals(plan, target, output)))
        return _carry_out(plan, plan.model, target, output, result, progress, compare)
    except DamagedError as error:
        return Analysis(result, (damaged_input(artifact, error),))


def _carry_out(
    plan: KerasPlan,
    model: Model,
    target: KerasTarget,
    output: Output | None,
    refused: Conversion,
    progress: Progress,
    compare: Callable[[str], Agreement] | None,
) -> Analysis[Conversion]:
    artifact, notes = plan.source.artifact, plan.log.notes
    changes = tuple(Adaptation(text, tuple(layers)) for (topic, text), layers in notes.items() if topic == "changed")
    result = replace(refused, changes=changes, custom_objects=tuple(plan.log.custom_objects))
    origin = f"Keras {plan.source.version or plan.source.generation}"
    origin += " on Theano" if plan.source.backend == "theano" else ""
    if output is None:
        summary = f"{artifact.path}, from {origin}, can be converted for {target.keras}."
        return Analysis(replace(result, summary=summary, outcome="planned"), tuple(_remarks(plan, target, None)))
    contents, agreements = KerasContents(plan, model, target), []

    def write(draft: Path) -> Artifact:
        check_zip(artifact)
        meter = Meter(progress, 2 * sum(tensor.nbytes for tensor in contents.tensors.values()))
        contents.write(draft, meter)
        written = read_back(contents, meter, draft)
        _check_description(written, draft)
        if compare:
            agreements.append(compare(str(draft)))
            if not agreements[0].agrees:
                raise _Disagreement
        return written

    try:
        size, _ = publish(output, [artifact], write)
    except _Disagreement:
        return Analysis(refused, (agreements[0].finding(),))
    load = _load_call(output.path, result.custom_objects, target)
    state = " and the optimizer's state" if plan.optimizer_variables else ""
    carried = f", with its compile settings{state}" if plan.training else ""
    tensors = wording.counted(len(contents.tensors), "tensor")
    verified = f"Read again: the config fits the {tensors}, and their values are those written."
    result = replace(
        result,
        summary=f"Wrote {output.path} ({wording.size(size)}) for {target.keras}, from {origin}{carried}.",
        outcome="written",
        output=output.path,
        output_bytes=size,
        verified=verified if compare else f"{verified} It was not run; --live does that.",
        load=load,
    )
    found = (*_remarks(plan, target, PythonCode(*load)), *(agreement.finding() for agreement in agreements))
    return Analysis(result, found, tuple(gap for agreement in agreements for gap in agreement.unchecked))


def _check_description(written: Artifact, draft: Path) -> None:
    model = written.keras and read_model(written.keras)
    if not isinstance(model, Model) or (faults := model.faults or attach_weights(model, written)):
        cause = f"did not read back as it was written, and was not kept: {faults[0] if model else 'it has no config'}"
        raise OutputError(draft.name, cause, code=codes.OUTPUT_NOT_VERIFIED)


def _load_call(path: str, custom: tuple[str, ...], target: KerasTarget) -> tuple[str, ...]:
    package = {"Keras": "keras", "tf.keras": "tf.keras", "tf_keras": "tf_keras"}[target.keras.package]
    # These names come from the file, so only plain ones go into code.
    objects = (f"{name!r}: {own if (own := name.rpartition('>')[2]).isidentifier() else '...'}" for name in custom)
    more = f", custom_objects={{{', '.join(objects)}}}" if custom else ""
    return (f"model = {package}.models.load_model({path!r}{more})",)


def _refusals(plan: KerasPlan, target: KerasTarget, output: Output | None) -> Iterator[Finding]:
    path = plan.source.artifact.path
    for layer, cause in plan.log.contradictions.items():
        yield codes.CONTRADICTORY_MODEL([layer or path], cause=f"at {layer}, {cause}" if layer else cause)
    by_reason = defaultdict(list)
    for layer, reason in plan.log.refusals.items():
        by_reason[reason].append(layer)
    kinds = {layer.name: layer.kind for layer in plan.original.walk()}
    for reason, layers in by_reason.items():
        fix: str | None = None
        name = layers[0].rpartition("/")[2]
        if reason == SUBLAYERS_NEED_HDF5:
            form = "keras3" if target.keras.release >= KERAS_3 else "keras2"
            stem = str(Path(output.path if output else wording.output_beside(path, form)).with_suffix(""))
            fix = wording.command(
                "convert", path, "--to", form, "-o", f"{stem}{'' if f'{stem}.h5' != path else '-' + form}.h5"
            )
        elif name != plan.original.name and name in kinds:
            fix = f"Write a layer that computes the same, and name its class with --custom {name}=CLASS."
        yield codes.NO_EXACT_FORM(layers, fix, reason=reason.rstrip("."))


def _remarks(plan: KerasPlan, target: KerasTarget, load: PythonCode | None) -> Iterator[Finding]:
    if plan.log.custom_objects:
        yield codes.CUSTOM_OBJECTS(plan.log.custom_objects, load, target=target.keras)
    for (topic, text), layers in plan.log.notes.items():
        if topic == "untied":
            yield codes.LAYERS_UNTIED(layers)
        elif topic == "assumed":
            yield codes.CONVERSION_ASSUMES(layers, text=text)
        elif topic == "left out":
            yield codes.LEFT_OUT_OF_COPY(layers, text=text, where=f" (in {wording.listed(layers)})" if layers else "")
