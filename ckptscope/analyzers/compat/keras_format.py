"""Whether a Keras opens the container, and understands the shape of the config and of the weights in it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ckptscope.analyzers.compat.blocker import EXAMPLES, Blocker
from ckptscope.analyzers.compat.keras_config import MODELS, Mention
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.findings import codes
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import child_layers
from ckptscope.model.wording import command
from ckptscope.releases import KERAS_3, Keras, Release

FIRST_WITH_NAMED_SEQUENTIALS = Release(1, 11)
FIRST_TO_LOAD_SAVED_MODELS = Release(1, 15)
WITHOUT_LISTED_SEQUENTIALS = Release(2, 1)
FIRST_TO_REVIVE_FUNCTIONAL = Release(2, 2)
FIRST_WITHOUT_SAMPLE_WEIGHT_MODE = Release(2, 3)
FIRST_WITH_METADATA_FILE = Release(2, 6)
FIRST_WITH_ZIP = Release(2, 12)
FIRST_WITH_POSITIONAL_WEIGHTS = Release(2, 13)
FIRST_TO_COUNT_LAYERS_ONCE = Release(2, 14)
FIRST_WITH_LAYERS_GROUP = Release(2, 15)
FIRST_WITH_FOLDERS = Release(3, 5)

_OLD_GROUP = "_layer_checkpoint_dependencies"
_STAY_WITH_KERAS_2 = "Use Keras 2, or build the model from code and call load_weights."
_SAVE_AS_HDF5 = "Load it in the release that wrote it, and save it as .h5."


def _refusal(message: str, way_out: str, first: Release | None = None) -> Blocker:
    return Blocker(codes.KERAS_FORMAT, "no", message, way_out, first_release=str(first) if first else None)


def container_blocker(saved: SavedKeras, keras: Keras) -> Blocker | None:
    """What keeps the loader from getting as far as the config."""
    release = keras.release
    if saved.container == "saved_model":
        if release >= KERAS_3:
            return _refusal("Keras 3 does not load SavedModels.", "Wrap it in keras.layers.TFSMLayer for inference.")
        first = FIRST_TO_LOAD_SAVED_MODELS if saved.has_inline_metadata else FIRST_WITH_METADATA_FILE
        if saved.root_class == "Functional":  # older ones return an object that is no model
            first = max(first, FIRST_TO_REVIVE_FUNCTIONAL)
        if release < first:
            return _refusal(f"Keras loads this kind of SavedModel from {first} on.", _SAVE_AS_HDF5, first)
    elif saved.container == "folder":
        if release < FIRST_WITH_FOLDERS:
            return _refusal(
                f"Keras loads an unzipped model from {FIRST_WITH_FOLDERS} on.", "Zip its files as NAME.keras."
            )
    elif saved.container == "zip":
        if release < FIRST_WITH_ZIP:
            return _refusal(f"Keras loads zip archives from {FIRST_WITH_ZIP} on.", _SAVE_AS_HDF5, FIRST_WITH_ZIP)
        if not saved.file_name.endswith(".keras"):
            return _refusal("Keras takes a zip archive only under a name that ends in .keras.", "Rename the file.")
    elif release >= KERAS_3 and not saved.file_name.endswith((".h5", ".hdf5")):
        return _refusal("Keras 3 takes an HDF5 model only under a name that ends in .h5 or .hdf5.", "Rename the file.")
    return None


def structure_blockers(saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    release = keras.release
    for mention in saved.mentions:
        if release >= KERAS_3 and (nested := _miscounted_models(mention)):
            message = "Keras 2 numbered the calls of a nested model from 1, so Keras 3 fails or hangs on them."
            yield replace(_refusal(message, _STAY_WITH_KERAS_2), nodes=tuple(nested[:EXAMPLES]), count=len(nested))
        if mention.name != "Sequential":
            continue
        if isinstance(mention.config, dict) and release < FIRST_WITH_NAMED_SEQUENTIALS:
            first = FIRST_WITH_NAMED_SEQUENTIALS
            yield _refusal(f"Before {first}, a Sequential's config must be a bare list.", "Use a newer release.", first)
        if isinstance(mention.config, list) and (release == WITHOUT_LISTED_SEQUENTIALS or release >= KERAS_3):
            message = (
                f"A Sequential's config is a bare list, which {WITHOUT_LISTED_SEQUENTIALS} and Keras 3 cannot read."
            )
            yield _refusal(message, "Load it in another release of Keras 2, and save it again.")
    settings = saved.compile_settings
    if settings and not saved.names_by_path and "sample_weight_mode" not in settings:
        first = FIRST_WITHOUT_SAMPLE_WEIGHT_MODE
        if release < first:
            message = f"The compile settings lack sample_weight_mode, which Keras needs before {first}."
            yield replace(
                _refusal(message, "Load with compile=False.", first), nodes=("compile",), rewrite="--target-tf"
            )
    if saved.names_by_path:
        yield from _zip_weights(saved, release)


def _miscounted_models(model: Mention) -> list[str]:
    """The nested models of which a layer or an output names a call that the config does not list."""
    layers = child_layers({"config": model.config}) if model.name in MODELS else []
    nested = {str(layer.get("name")): layer for layer in layers if layer.get("class_name") in MODELS}
    if not nested:
        return []
    used = _references([layer.get("inbound_nodes") for layer in layers])
    # For its own outputs, Keras 3 does count a nested functional model's calls from 1.
    outputs = _references(model.arguments.get("output_layers"))
    used += [(name, call) for name, call in outputs if nested.get(name, {}).get("class_name") == "Sequential"]
    calls = {name: nodes for name, layer in nested.items() if isinstance(nodes := layer.get("inbound_nodes"), list)}
    return list(dict.fromkeys(name for name, call in used if name in calls and call >= len(calls[name])))


def _references(value: Any) -> list[tuple[str, int]]:
    """Each `[layer, call, tensor]` of Keras 2, in lists of any depth."""
    found, pending = [], [value]
    while pending:
        if isinstance(item := pending.pop(), list):
            if len(item) > 2 and isinstance(item[0], str) and isinstance(item[1], int):
                found.append((item[0], item[1]))
            else:
                pending += item
    return found


def _zip_weights(saved: SavedKeras, release: Release) -> Iterator[Blocker]:
    """Weights are found by their path from the model, and that path changed twice."""
    groups = {name.lstrip("/").split("/")[0] for name in saved.weight_names}
    first = FIRST_WITH_LAYERS_GROUP
    if _OLD_GROUP in groups and release >= first:
        yield _refusal(f"The weights are under {_OLD_GROUP}, where Keras looks only before {first}.", _SAVE_AS_HDF5)
    elif "layers" in groups and release < first:
        yield _refusal(f"The weights are under layers, where Keras looks from {first} on.", _SAVE_AS_HDF5, first)
    elif _OLD_GROUP in groups and saved.writer:
        change = FIRST_TO_COUNT_LAYERS_ONCE
        layers = {name.lstrip("/").split("/")[1] for name in saved.weight_names if _OLD_GROUP + "/" in name}
        repeats = Counter(name.rstrip("0123456789").removesuffix("_") for name in layers)
        if (saved.writer < change) != (release < change) and max(repeats.values(), default=0) > 1:
            yield _refusal(f"Layers of one class are numbered differently before and from {change}.", _SAVE_AS_HDF5)


def weights_file_blockers(artifact: Artifact, keras: Keras) -> Iterator[Blocker]:
    """For `load_weights`, which picks its reader by the file's name."""
    first, file_name = FIRST_WITH_POSITIONAL_WEIGHTS, artifact.location.name
    is_positional = artifact.keras is not None and artifact.keras.layout == "positional"
    takes_as_positional = keras.release >= first and file_name.endswith((".weights.h5", ".weights.json", ".keras"))
    if is_positional and keras.release < first:
        yield _refusal(
            f"load_weights reads this layout from {first} on.", "Save the weights as plain .h5 in Keras 2.", first
        )
    elif is_positional and not takes_as_positional:
        yield _refusal("load_weights reads this layout only under a name that ends in .weights.h5.", "Rename the file.")
    elif takes_as_positional and not is_positional:
        message = f"From {first} on, load_weights expects another layout under this name."
        yield _refusal(message, "Rename the file to end in a plain .h5.")
    else:
        message = "load_weights reads this layout, but the file holds no model: the outcome depends on your code."
        audit = command("audit", artifact.path, "--against", "FRESH")
        way_out = f"Run {audit}, where FRESH holds the weights of the newly built model in the target release."
        yield Blocker(codes.WEIGHTS_ONLY, "unknown", message, way_out)
