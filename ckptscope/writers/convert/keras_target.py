"""The Keras and the container that the options of `convert` stand for."""

from __future__ import annotations

from collections.abc import Mapping

from ckptscope.errors import UsageError
from ckptscope.formats.dtypes import Shape
from ckptscope.keras.conversion import KerasTarget
from ckptscope.releases import KERAS_3, Keras, Release, all_kerases, keras, keras_of_tensorflow

_LAST_TF_KERAS = Release(2, 15)
_OLDEST_TARGET = Release(1, 12)
HDF5_ENDINGS = (".h5", ".hdf5")


def keras_target(
    to: str, release: Release | None, output: str | None, custom: Mapping[str, str], input_shape: str | None
) -> KerasTarget:
    chosen = _keras_3(release) if to == "keras3" else _keras_2(release or _LAST_TF_KERAS)
    has_zip = chosen.release >= _LAST_TF_KERAS
    name = (output or "").lower()
    if name.endswith(".weights.h5"):
        raise UsageError(str(output), "Keras takes that ending for weights alone; end the name in .keras or .h5")
    if name.endswith(".keras") and not has_zip:
        raise UsageError(str(output), f"{chosen} does not load today's .keras files; end the name in .h5")
    for own in custom.values():
        if not own.isidentifier():
            raise UsageError(own, "--custom takes LAYER=CLASS, with the plain name of a class")
    return KerasTarget(chosen, name.endswith(HDF5_ENDINGS) or not has_zip, custom, _shape(input_shape))


def _keras_3(release: Release | None) -> Keras:
    chosen = keras_of_tensorflow(release) if release else all_kerases()[-1]
    if not chosen or chosen.release < KERAS_3:
        raise UsageError("", f"TensorFlow {release} does not come with Keras 3; use --to keras2")
    return chosen


def _keras_2(release: Release) -> Keras:
    if release < _OLDEST_TARGET or release >= KERAS_3 or not (chosen := keras(release)):
        raise UsageError("", f"convert writes for the Keras 2 of TensorFlow {_OLDEST_TARGET} and later, not {release}")
    return chosen


def _shape(text: str | None) -> Shape | None:
    """Without the batch size, as `keras.Input` takes it."""
    if text is None:
        return None
    sizes = text.lower().replace("x", " ").replace(",", " ").strip("()[] ").split()
    if not sizes or not all(size.isdecimal() or size in ("none", "?", "-1") for size in sizes):
        raise UsageError("", f"--input-shape takes sizes such as 224,224,3, not {text}")
    return (None, *(int(size) if size.isdecimal() else None for size in sizes))
