"""The `convert` command, for the other commands to offer where it would work."""

from __future__ import annotations

from ckptscope.errors import CkptscopeError
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.fix import ShellCommand
from ckptscope.model.output_names import split_ending
from ckptscope.releases import KERAS_3, Keras, Release, all_kerases

OLDEST_TARGET = Release(1, 12)
FIRST_ZIP_TARGET = Release(2, 15)


def convert_command(artifact: Artifact, keras: Keras, tensorflow: Release | None = None) -> ShellCommand | None:
    """None unless the copy would load in `keras`, which is that of `tensorflow` if one is named."""
    from ckptscope.keras.conversion import KerasTarget, plan_conversion

    is_keras_3, is_hdf5 = keras.release >= KERAS_3, keras.release < FIRST_ZIP_TARGET
    release = tensorflow if is_keras_3 else keras.release
    if keras.release < OLDEST_TARGET or (release is None and keras != all_kerases()[-1]) or not artifact.is_whole:
        return None
    try:
        if plan_conversion(artifact, KerasTarget(keras, is_hdf5)).model is None:
            return None
    except CkptscopeError:
        return None
    flags = ["--to", "keras3" if is_keras_3 else "keras2"]
    if release and keras != all_kerases()[-1]:
        flags += ["--target-tf", str(release)]
    stem = split_ending(wording.output_beside(artifact.path, flags[1]))[0].removesuffix(".json")
    return wording.command("convert", artifact.path, *flags, "-o", stem + (".h5" if is_hdf5 else ".keras"))
