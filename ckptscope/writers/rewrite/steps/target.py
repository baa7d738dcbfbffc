"""`--target-tf X.Y`: the same model in the words that another release knows."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.keras_names import mention_blockers
from ckptscope.analyzers.compat.keras_saved import SavedKeras, saved_keras
from ckptscope.findings import codes
from ckptscope.keras import editing
from ckptscope.keras.advice import convert_command
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.mentions import mentions_of, training_mentions
from ckptscope.keras.reading import read_layer, read_training
from ckptscope.model.keras import Config, KerasModel, settings
from ckptscope.releases import Keras, Release, keras_of_tensorflow, tensorflow
from ckptscope.writers.rewrite import judging
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.rewrite.editing import keras_metadata
from ckptscope.writers.rewrite.editing.retargeting import retarget_graph

_FIRST_WITH_H5PY_3 = Release(2, 5)


def retarget(draft: Draft, release: Release) -> None:
    known = tensorflow(release)
    assert known
    for graph in draft.graphs:
        for description, nodes in retarget_graph(graph, known):
            draft.record_graph_edit("target-tf", description, nodes)
    _retarget_keras(draft, release)
    writer = Release.of(draft.artifact.producer)
    if draft.artifact.kind == "keras_h5" and writer and release < _FIRST_WITH_H5PY_3 <= writer:
        draft.keras.ascii_attributes = True
        draft.record("target-tf", "Store the HDF5 attributes as bytes, which Keras expected before 2.5.")
    _require_no_blocker(draft, release)


def _retarget_keras(draft: Draft, release: Release) -> None:
    keras, saved = keras_of_tensorflow(release), saved_keras(draft.artifact)
    if keras is None or saved is None:
        return
    respelled: list[str] = []
    stripped: list[str] = []

    def clean(config: Config | None, training: Config | None) -> None:
        if saved.container == "hdf5" and config:
            try:
                respelled.extend(editing.respell(config, keras, saved.is_keras_3))
            except NoExactFormError as layer:
                message = f"Keras 3 stores the call of the layer {layer} in a form that has no sure match in Keras 2."
                fix = _conversion(draft, release) or "Build the model from code, and call load_weights."
                raise Refusal(codes.BLOCKER_REMAINS, message, [str(layer)], fix) from None
        if not saved.names_by_path:
            respelled.extend(editing.complete_training(training, keras))
        stripped.extend(_strip_arguments(config, training, keras, saved))

    if draft.is_keras_file:
        clean(draft.keras.config, draft.keras.training_config)
    else:
        keras_metadata.edit(draft, lambda m: clean(m, t if isinstance(t := m.get("training_config"), dict) else None))
    for done, description in (
        (respelled, f"Respell the config for {keras}"),
        (stripped, f"Strip arguments that have no effect and that {keras} lacks"),
    ):
        if names := sorted(set(done)):
            draft.record("target-tf", f"{description}.", names)


def _strip_arguments(config: Config | None, training: Config | None, keras: Keras, saved: SavedKeras) -> Iterator[str]:
    """Removes the arguments that `keras` lacks and that have no effect. Yields them."""
    layers = mentions_of(read_layer(config, saved.generation, saved.artifact.path)) if config else ()
    for mention in [*layers, *training_mentions(read_training(KerasModel("named", training_config=training)))]:
        for blocker in mention_blockers(mention, saved, keras):
            if blocker.code == codes.UNKNOWN_ARGUMENT and blocker.rewrite and mention.component:
                settings(mention.component.stored or {}).pop(blocker.attribute or "", None)
                yield blocker.subject


def _conversion(draft: Draft, release: Release) -> str | None:
    keras = keras_of_tensorflow(release)
    return convert_command(draft.artifact, keras, release) if keras and draft.artifact.keras else None


def _needs_gpu(blocker: Blocker) -> bool:
    return blocker.rewrite == "--cpu" or (blocker.op or "").startswith(judging.GPU_ONLY)


def _require_no_blocker(draft: Draft, release: Release) -> None:
    found = judging.blockers(draft, release)
    draft.unchecked += [
        blocker.message for blocker in found if blocker.answer == "unknown" and blocker.code != codes.UNTESTED
    ]
    refusals = [blocker for blocker in found if blocker.answer == "no"]
    placement = [
        b for b in refusals if _needs_gpu(b) and b.code in (codes.DEVICE_PIN, codes.CHANNELS_FIRST, codes.NO_CPU_KERNEL)
    ]
    # A SavedModel is of use without Keras, and the user's own classes must be passed to any release.
    keras_only = [b for b in refusals if b.use == "keras" and b not in placement]
    keras_only = [b for b in keras_only if b.code == codes.CUSTOM_OBJECT or not draft.is_keras_file]
    if hard := [blocker for blocker in refusals if blocker not in placement and blocker not in keras_only]:
        is_optimizer = all(b.nodes == ("compile",) for b in hard)
        fix = "Add --drop optimizer, and compile the model after loading it." if is_optimizer else hard[0].way_out
        if not is_optimizer and all(blocker.use == "keras" for blocker in hard):
            fix = _conversion(draft, release) or fix
        message = f"TensorFlow {release} would still refuse it, or give other numbers. {judging.told(hard)}"
        raise Refusal(codes.BLOCKER_REMAINS, message, judging.subjects(hard), fix or None)
    if placement:
        message = f"The copy needs the devices that the original did. {judging.told(placement)}"
        draft.tell(
            codes.NEEDS_DEVICES, "warning", message, judging.subjects(placement), "To run it on a CPU, add --cpu."
        )
    if keras_only:
        message = f"The load_model of TensorFlow {release} will not take the copy as it is. {judging.told(keras_only)}"
        is_own = keras_only[0].code == codes.CUSTOM_OBJECT
        fix = (not is_own and _conversion(draft, release)) or keras_only[0].way_out
        draft.tell(codes.KERAS_CANNOT_LOAD, "warning", message, judging.subjects(keras_only), fix or None)
    if untested := [blocker for blocker in found if blocker.code == codes.UNTESTED]:
        message = f"The copy may not load in TensorFlow {release}. {judging.told(untested)}"
        fix = f"Run compat on the copy, with --live --live-tf {release}."
        draft.tell(codes.UNTESTED, "warning", message, judging.subjects(untested), fix)
