"""Whether a Keras opens the container, and finds the weights in it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import WITHOUT_COMPILE, Blocker
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.findings import codes
from ckptscope.keras.mentions import COMPILE
from ckptscope.keras.spelling import FIRST_WITHOUT_SAMPLE_WEIGHT_MODE
from ckptscope.model.artifact import Artifact
from ckptscope.model.fix import PythonCode
from ckptscope.model.wording import command
from ckptscope.releases import KERAS_3, Keras, Release

FIRST_TO_LOAD_SAVED_MODELS = Release(1, 15)
FIRST_TO_REVIVE_FUNCTIONAL = Release(2, 2)
FIRST_WITH_METADATA_FILE = Release(2, 6)
FIRST_TO_BUILD_RANDOM_LAYERS = Release(2, 10)
FIRST_WITH_ZIP = Release(2, 12)
FIRST_WITH_POSITIONAL_WEIGHTS = Release(2, 13)
FIRST_TO_COUNT_LAYERS_ONCE = Release(2, 14)
FIRST_WITH_LAYERS_GROUP = Release(2, 15)
FIRST_WITH_FOLDERS = Release(3, 5)
FIRST_WITH_SHARDS = Release(3, 10)

_OLD_GROUP = "_layer_checkpoint_dependencies"
_SAVE_AS_HDF5 = "Load it in the release that wrote it, and save it as .h5."


def _refusal(message: str, way_out: str, first: Release | None = None) -> Blocker:
    return Blocker(codes.KERAS_FORMAT, "no", message, way_out, first_release=str(first) if first else None)


def _as_layer(artifact: Artifact) -> str:
    """TFSMLayer asks for the endpoint `serve`, which only its own exports have."""
    names = sorted(name for name in (artifact.graph.signatures if artifact.graph else ()) if not name.startswith("__"))
    if not names:
        return "Load it with tf.saved_model.load, or with Keras 2."
    endpoint = "serving_default" if "serving_default" in names else names[0]
    return PythonCode("import keras", f"layer = keras.layers.TFSMLayer({artifact.path!r}, call_endpoint={endpoint!r})")


def container_blocker(saved: SavedKeras, keras: Keras) -> Blocker | None:
    """What keeps the loader from getting as far as the config."""
    release, name = keras.release, saved.artifact.location.name
    if saved.container == "saved_model":
        if release >= KERAS_3:
            return _refusal("Keras 3 does not load SavedModels.", _as_layer(saved.artifact))
        first = FIRST_TO_LOAD_SAVED_MODELS if saved.has_inline_metadata else FIRST_WITH_METADATA_FILE
        if saved.root and saved.root.kind == "Functional":  # older ones return an object that is no model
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
        if not name.endswith(".keras"):
            return _refusal("Keras takes a zip archive only under a name that ends in .keras.", "Rename the file.")
    elif saved.container == "json":
        if release >= KERAS_3 and not saved.is_keras_3:
            return _refusal("model_from_json of Keras 3 does not read the configs of older ones.", "Use Keras 2.")
    elif release >= KERAS_3 and not name.endswith((".h5", ".hdf5")):
        return _refusal("Keras 3 takes an HDF5 model only under a name that ends in .h5 or .hdf5.", "Rename the file.")
    return None


def weights_blockers(saved: SavedKeras, release: Release) -> Iterator[Blocker]:
    """What stops the loader after it has built the model."""
    settings, first = saved.compile_settings, FIRST_WITHOUT_SAMPLE_WEIGHT_MODE
    if saved.container == "saved_model" and not saved.has_traces and release >= FIRST_TO_BUILD_RANDOM_LAYERS:
        yield from _unbuilt_random_layers(saved)
    if saved.names_by_path:
        yield from _zip_weights(saved, release)
    elif settings and "sample_weight_mode" not in settings and release < first:
        message = f"The compile settings lack sample_weight_mode, which Keras needs before {first}."
        yield replace(_refusal(message, WITHOUT_COMPILE, first), nodes=(COMPILE,), rewrite="--target-tf")


def _unbuilt_random_layers(saved: SavedKeras) -> Iterator[Blocker]:
    for record in (one.metadata for one in (saved.artifact.keras.objects if saved.artifact.keras else ())):
        kind = str(record.get("class_name"))
        if (kind.startswith("Random") or kind.endswith(("Dropout", "Noise"))) and not record.get("build_input_shape"):
            message = (
                f"From {FIRST_TO_BUILD_RANDOM_LAYERS} on, {kind} needs its input shape or its traced code, "
                "and the SavedModel has neither."
            )
            yield replace(_refusal(message, _SAVE_AS_HDF5), nodes=(str(record.get("name")),), count=1)


def _zip_weights(saved: SavedKeras, release: Release) -> Iterator[Blocker]:
    """Weights are found by their path from the model, and that path changed twice."""
    groups = {name.lstrip("/").split("/")[0] for name in saved.artifact.tensors}
    first = FIRST_WITH_LAYERS_GROUP
    if _OLD_GROUP in groups and release >= first:
        yield _refusal(f"The weights are under {_OLD_GROUP}, where Keras looks only before {first}.", _SAVE_AS_HDF5)
    elif "layers" in groups and release < first:
        yield _refusal(f"The weights are under layers, where Keras looks from {first} on.", _SAVE_AS_HDF5, first)
    elif _OLD_GROUP in groups and saved.writer:
        change = FIRST_TO_COUNT_LAYERS_ONCE
        layers = {name.lstrip("/").split("/")[1] for name in saved.artifact.tensors if _OLD_GROUP + "/" in name}
        repeats = Counter(name.rstrip("0123456789").removesuffix("_") for name in layers)
        if (saved.writer < change) != (release < change) and max(repeats.values(), default=0) > 1:
            yield _refusal(f"Layers of one class are numbered differently before and from {change}.", _SAVE_AS_HDF5)


def weights_file_blockers(artifact: Artifact, keras: Keras) -> Iterator[Blocker]:
    """For `load_weights`, which picks its reader by the file's name."""
    first, file_name = FIRST_WITH_POSITIONAL_WEIGHTS, artifact.location.name
    is_positional = artifact.keras is not None and artifact.keras.layout == "positional"
    takes_as_positional = keras.release >= first and file_name.endswith((".weights.h5", ".weights.json", ".keras"))
    if artifact.format.keras == "shards" and keras.release < (since := FIRST_WITH_SHARDS):
        yield _refusal(f"load_weights reads sharded weights from Keras {since} on.", "Save them as one file.", since)
    elif is_positional and keras.release < first:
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
