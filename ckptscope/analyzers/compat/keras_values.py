"""Arguments that Keras 3 knows by name, and whose stored values it refuses or drops."""

from collections.abc import Iterator

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.keras_config import MODELS, Mention
from ckptscope.analyzers.compat.keras_names import BUILD_FROM_CODE, found
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.findings import codes
from ckptscope.releases import KERAS_3, Keras, Release

FIRST_WITH_BARE_REFERENCES = Release(3, 4)
FIRST_WITH_NADAM_PRODUCT_LAST = Release(3, 10)


def value_blockers(mention: Mention, saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    if keras.release < KERAS_3:
        return
    arguments = mention.arguments
    if mention.kind == "loss" and arguments.get("reduction") == "auto":
        message = f"{mention.name} does not take reduction=auto in Keras 3."
        yield found(mention, codes.REFUSED_VALUE, "no", message, "", attribute="reduction")
    axis = arguments.get("axis")
    if saved.container == "hdf5" and mention.in_model and isinstance(axis, list) and len(axis) > 1:
        message = f"The HDF5 loader of Keras 3 drops axis={axis} of {mention.name}, and builds it on the default axis."
        yield found(mention, codes.IGNORED_ATTRIBUTE, "no", message, BUILD_FROM_CODE, attribute="axis")
    if mention.name in MODELS and keras.release < (first := FIRST_WITH_BARE_REFERENCES):
        ends = (arguments.get(key) for key in ("input_layers", "output_layers"))
        if any(isinstance(end, list) and end and isinstance(end[0], str) for end in ends):
            message = f"The model names its one input or output without a list, which Keras 3 reads from {first} on."
            yield found(mention, codes.KERAS_FORMAT, "no", message, f"Use Keras {first} or later.")
    if mention.name == "Nadam" and saved.names_by_path and saved.writer and saved.is_keras_3:
        change = FIRST_WITH_NADAM_PRODUCT_LAST
        is_built = sum(name.startswith("optimizer/") for name in saved.weight_names) > 2
        if is_built and (saved.writer < change) != (keras.release < change):
            yield found(
                mention, codes.KERAS_FORMAT, "no", f"Nadam's variables have another order from {change} on.", ""
            )
