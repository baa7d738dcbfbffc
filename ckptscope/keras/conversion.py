"""A stored model, planned for another generation of Keras. Nothing is written, and no large weight is read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ckptscope.errors import UnsupportedError, UsageError
from ckptscope.formats.dtypes import Shape
from ckptscope.keras import optimizer_state
from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.attaching.by_layer import UNKNOWN_SUBLAYER
from ckptscope.keras.description import Layer, Link, Model, Training
from ckptscope.keras.reading import read_model, read_training
from ckptscope.keras.translation.context import Log, Source
from ckptscope.keras.translation.training import translate_training
from ckptscope.keras.translation.translator import Translation
from ckptscope.keras.weight import Weight
from ckptscope.model.artifact import Artifact
from ckptscope.model.wording import listed, nearest
from ckptscope.releases import KERAS_3, Keras, Release


@dataclass(frozen=True)
class KerasTarget:
    keras: Keras
    is_hdf5: bool = False
    replacements: Mapping[str, str] = field(default_factory=dict)  # a class of the user's own, by layer
    input_shape: Shape | None = None  # for a Sequential that stores none

    @property
    def form(self) -> Literal["keras3", "keras2"]:
        return "keras3" if self.keras.release >= KERAS_3 else "keras2"


@dataclass
class KerasPlan:
    source: Source
    log: Log
    model: Model | None = None  # None if the log says why not
    training: Training | None = None
    optimizer_variables: list[Weight] = field(default_factory=list)


def plan_conversion(artifact: Artifact, target: KerasTarget) -> KerasPlan:
    keras, original = artifact.keras, artifact.keras and read_model(artifact.keras, artifact.path)
    if not keras or not original:
        what = (
            "holds weights without the model's config"
            if keras or artifact.format.is_checkpoint
            else "is no Keras model"
        )
        raise UnsupportedError(
            artifact.path, f"{what}; for a model.json, name that file and give this one as --weights"
        )
    source = Source(original.generation, keras.version, _backend(artifact, original), artifact, original)
    translation = Translation(source, target.keras, target.replacements)
    plan = KerasPlan(source, log := translation.log)
    if not isinstance(original, Model):
        log.refusals[original.name] = "it is a subclassed model, whose connections are in its code and not in the file"
        return plan
    _apply_options(original, target, artifact.path)
    faults = [fault for layer in original.walk() if isinstance(layer, Model) for fault in layer.faults]
    if faults := faults or attach_weights(original, artifact):
        log.contradictions[""] = faults[0]
        return plan
    model = translation.model(original)
    assert artifact.keras
    _note_masks_within_keras_3(original, Release.of(artifact.keras.version), target.keras, log)
    if not target.is_hdf5:
        _refuse_unknown_sublayers(model, log)
    if not log.refusals and not log.contradictions:
        plan.model = model
        _plan_training(plan, original, model, target)
    return plan


def _backend(artifact: Artifact, model: Layer) -> str | None:
    """Keras 1 stores none, but TensorFlow ends the name of each variable in `:0`."""
    assert artifact.keras
    if artifact.keras.backend or model.generation > 1:
        return artifact.keras.backend
    return "tensorflow" if any(":" in name for name in artifact.tensors) else "theano"


def _apply_options(model: Model, target: KerasTarget, path: str) -> None:
    names = [layer.name for layer in model.walk()]
    for name in target.replacements.keys() - set(names):
        hint = f"; the nearest are {listed(close)}" if (close := nearest(name, names)) else ""
        raise UsageError(path, f"has no layer named {name}{hint}")
    if target.input_shape is not None:
        if not isinstance(model.inputs, Link) or None not in (model.inputs.call.layer.input_shape or (0, None))[1:]:
            raise UsageError(path, "stores the shape of its input, so --input-shape does not apply")
        model.inputs.call.layer.arguments["batch_input_shape"] = target.input_shape


def _note_masks_within_keras_3(model: Model, writer: Release | None, target: Keras, log: Log) -> None:
    """Keras 3 has changed what attention and nested models do with a mask, and the config does not show it."""
    if writer is None or not KERAS_3 <= writer < target.release:
        return
    layers = list(model.walk())
    is_masked = any(layer.starts_mask for layer in layers)
    if is_masked and any("Attention" in layer.kind or isinstance(layer, Model) for layer in layers[1:]):
        log.note("assumed", f"{target} treats masked steps as Keras {writer} did")


def _refuse_unknown_sublayers(model: Model, log: Log) -> None:
    for layer in model.walk():
        if any(name.startswith(UNKNOWN_SUBLAYER) for name in layer.weights):
            log.refusals[layer.name] = SUBLAYERS_NEED_HDF5


SUBLAYERS_NEED_HDF5 = "a .keras file finds its sublayers by their attributes, which an .h5 file does not name"


def _plan_training(plan: KerasPlan, original: Model, model: Model, target: KerasTarget) -> None:
    artifact = plan.source.artifact
    assert artifact.keras
    if (stored := read_training(artifact.keras, artifact.path)) is None:
        return
    plan.training = translate_training(stored, original, artifact.keras.version, target.keras, target.is_hdf5, plan.log)
    if (
        not plan.training
        or not plan.training.optimizer
        or not stored.optimizer
        or not optimizer_state.has_state(artifact)
    ):
        return
    optimizer, is_legacy = plan.training.optimizer, target.is_hdf5 and target.keras.release < KERAS_3
    state = optimizer_state.read_state(artifact, original, stored.optimizer, optimizer)
    plan.optimizer_variables = (state and optimizer_state.listed_state(state, model, optimizer, is_legacy)) or []
    if not plan.optimizer_variables:
        plan.log.note(
            "left out", "the optimizer's state, which does not fit its weights exactly; training starts it anew"
        )
