"""What the user is told about a planned Keras model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ckptscope.findings import codes
from ckptscope.keras.conversion import SUBLAYERS_NEED_HDF5, KerasPlan, KerasTarget
from ckptscope.keras.description import INPUT_LAYER
from ckptscope.model import wording
from ckptscope.model.finding import Finding
from ckptscope.model.fix import PythonCode

_PACKAGES = {"Keras": "keras", "tf.keras": "tf.keras", "tf_keras": "tf_keras"}


def load_call(path: str, custom: tuple[str, ...], target: KerasTarget) -> str:
    # These names come from the file, so only plain ones go into code.
    objects = (f"{name!r}: {own if (own := name.rpartition('>')[2]).isidentifier() else '...'}" for name in custom)
    more = f", custom_objects={{{', '.join(objects)}}}" if custom else ""
    return f"model = {_PACKAGES[target.keras.package]}.models.load_model({path!r}{more})"


def refusals(plan: KerasPlan, target: KerasTarget, output: str | None) -> Iterator[Finding]:
    path = plan.source.artifact.path
    for layer, cause in plan.log.contradictions.items():
        yield codes.CONTRADICTORY_MODEL([layer or path], cause=f"at {layer}, {cause}" if layer else cause)
    by_reason = defaultdict(list)
    for layer, reason in plan.log.refusals.items():
        by_reason[reason].append(layer)
    inner = (layer for layer in plan.source.model.walk() if layer is not plan.source.model)
    replaceable = {layer.name for layer in inner if layer.kind != INPUT_LAYER}
    for reason, layers in by_reason.items():
        fix: str | None = None
        if reason == SUBLAYERS_NEED_HDF5:
            stem = str(Path(output or wording.output_beside(path, target.form)).with_suffix(""))
            stem += f"-{target.form}" if f"{stem}.h5" == path else ""
            fix = wording.command("convert", path, "--to", target.form, "-o", f"{stem}.h5")
        elif (name := layers[0].rpartition("/")[2]) in replaceable:
            fix = f"Write a layer that computes the same, and name its class with --custom {name}=CLASS."
        yield codes.NO_EXACT_FORM(layers, fix, reason=reason.rstrip("."))


def remarks(plan: KerasPlan, target: KerasTarget, load: tuple[str, ...]) -> Iterator[Finding]:
    if plan.log.custom_objects:
        yield codes.CUSTOM_OBJECTS(plan.log.custom_objects, PythonCode(*load) if load else None, target=target.keras)
    for (topic, text), layers in plan.log.notes.items():
        if topic == "untied":
            yield codes.LAYERS_UNTIED(layers)
        elif topic == "pinned":
            yield codes.LAYERS_PINNED(layers)
        elif topic == "assumed":
            yield codes.CONVERSION_ASSUMES(layers, text=text)
        elif topic == "left out":
            yield codes.LEFT_OUT_OF_COPY(layers, text=text, where=f" (in {wording.listed(layers)})" if layers else "")
