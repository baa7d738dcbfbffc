"""Arguments that a Keras knows by name, and whose stored values it refuses or drops."""

from collections.abc import Iterator

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.keras_names import BUILD_FROM_CODE, USE_THE_WRITER, found
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.findings import codes
from ckptscope.keras.classes import is_standalone
from ckptscope.keras.description import Component, Constant
from ckptscope.keras.mentions import Mention
from ckptscope.keras.spelling import has_unused_salt
from ckptscope.releases import KERAS_3, Keras, Release

FIRST_TO_INTERPOLATE_FROM_CENTRES = Release(1, 15)
FIRST_WITH_NADAM_PRODUCT_LAST = Release(3, 10)
FIRST_TO_TAKE_STRINGS_FOR_FUNCTIONS = Release(3, 14)
_LAYER_FUNCTIONS = ("add", "average", "concatenate", "dot", "maximum", "minimum", "multiply", "subtract")

_Refusal = tuple[str, str]  # the argument, and what is wrong with it


def value_blockers(mention: Mention, saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    refusals = _in_keras_3 if keras.release >= KERAS_3 else _in_keras_2
    for argument, message in refusals(mention, saved, keras.release):
        yield found(mention, codes.REFUSED_VALUE, "no", message, BUILD_FROM_CODE, attribute=argument)
    if mention.name == "Hashing" and has_unused_salt(mention.arguments):
        message = "The config has a salt that the writer did not hash with, so the loaded layer picks other bins."
        yield found(mention, codes.CHANGED_MEANING, "no", message, BUILD_FROM_CODE, attribute="salt")
    is_bilinear = mention.name == "UpSampling2D" and mention.arguments.get("interpolation") == "bilinear"
    if is_bilinear and is_standalone(saved.version) and keras.release >= FIRST_TO_INTERPOLATE_FROM_CENTRES:
        message = "Standalone Keras interpolated from the pixels' corners, and this one does so from their centres."
        yield found(mention, codes.CHANGED_MEANING, "no", message, USE_THE_WRITER)
    if keras.release < KERAS_3:
        return
    axis = mention.arguments.get("axis")
    if saved.container == "hdf5" and mention.in_model and isinstance(axis, list) and len(axis) != 1:
        message = f"The HDF5 loader of Keras 3 drops axis={axis} of {mention.name}, and builds it on the default axis."
        yield found(mention, codes.IGNORED_ATTRIBUTE, "no", message, BUILD_FROM_CODE, attribute="axis")
    if mention.name == "Nadam" and saved.names_by_path and saved.writer and saved.is_keras_3:
        change = FIRST_WITH_NADAM_PRODUCT_LAST
        is_built = sum(name.startswith("optimizer/") for name in saved.artifact.tensors) > 2
        if is_built and (saved.writer < change) != (keras.release < change):
            yield found(
                mention, codes.KERAS_FORMAT, "no", f"Nadam's variables have another order from {change} on.", ""
            )


def _in_keras_2(mention: Mention, saved: SavedKeras, release: Release) -> Iterator[_Refusal]:
    if (
        mention.name == "Constant"
        and saved.container == "hdf5"
        and isinstance(mention.arguments.get("value"), Constant)
    ):
        yield "value", "Keras 2 does not read back the array of a Constant initializer from an .h5 file."
    has_schedule = isinstance(mention.arguments.get("learning_rate"), Component)
    is_old_adagrad = mention.name == "Adagrad" and mention.arguments.get("is_legacy_optimizer") is not False
    if is_old_adagrad and has_schedule and any(x.startswith("optimizer_weights/") for x in saved.artifact.tensors):
        yield "learning_rate", "The older Adagrad does not read back a schedule for its learning rate."


def _in_keras_3(mention: Mention, saved: SavedKeras, release: Release) -> Iterator[_Refusal]:
    name, get = mention.name, mention.arguments.get
    if mention.kind == "loss" and get("reduction") == "auto":
        yield "reduction", f"{name} does not take reduction=auto in Keras 3."
    if mention.kind != "layer":
        return
    if "/" in str(get("name")):
        yield "name", "Keras 3 refuses a slash in the name of a layer."
    # Only the loader for Keras 2's .h5 files unpacks it, and that gets the layers that name no module.
    if name == "BatchNormalization" and isinstance(get("axis"), list) and (mention.module or not mention.in_model):
        yield "axis", "BatchNormalization takes no list for its axis in Keras 3."
    if name == "GaussianNoise" and isinstance(spread := get("stddev"), int | float) and spread > 1:
        yield "stddev", "GaussianNoise takes no stddev above 1 in Keras 3."
    if saved.container == "hdf5" and mention.in_model and release >= FIRST_TO_TAKE_STRINGS_FOR_FUNCTIONS:
        for key, value in mention.arguments.items():
            if key != "name" and isinstance(value, str) and value in _LAYER_FUNCTIONS:
                yield key, f"The HDF5 loader takes {key}={value!r} of {name} for the function keras.layers.{value}."
