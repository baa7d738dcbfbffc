"""The classes, arguments and functions of a config, against what one Keras knows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from ckptscope.analyzers.compat.blocker import WITHOUT_COMPILE, Answer, Blocker, describe_kerases
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.findings import codes
from ckptscope.keras.classes import OF_ONE_FORMULA, predates
from ckptscope.keras.description import Layer, Model
from ckptscope.keras.mentions import COMPILE, Mention
from ckptscope.keras.operators.bytecode.stored import pythons_of
from ckptscope.model.wording import listed
from ckptscope.releases import KERAS_3, Keras, KerasClass, Release, all_kerases

FIRST_WITH_POLICIES = Release(2, 1)
FIRST_TO_REFUSE_ZIPPED_BYTECODE = Release(2, 13)
FIRST_TO_REFUSE_ALL_BYTECODE = Release(3, 11)
FIRST_TO_GO_BY_PATH_ALONE = Release(3, 16)
BUILD_FROM_CODE = "Build the model from code and call load_weights."
USE_THE_WRITER = "Load it in the Keras that wrote it."

_CHOSEN_AT_COMPILE = ("accuracy", "acc", "crossentropy", "ce")
_OLD_LAMBDA_KEYS = ("module", "function_type", "output_shape_type", "output_shape_module")
_ONLY_IN_KERAS_1 = ("fmeasure", "fbeta_score", "precision", "recall", "matthews_correlation")
# The first and the last TensorFlow for the Pythons that share a layout of bytecode, by one of them.
_TENSORFLOWS_OF_PYTHON = {
    "2.7": (Release(0, 0), Release(2, 1)),
    "3.7": (Release(0, 0), Release(2, 11)),
    "3.8": (Release(2, 2), KERAS_3),
    "3.11": (Release(2, 12), KERAS_3),
}
_LOAD_WEIGHTS = "Or build the model from code and call load_weights."


def found(mention: Mention, code: str, answer: Answer, message: str, way_out: str, **details: Any) -> Blocker:
    if mention.owner == COMPILE:
        way_out = WITHOUT_COMPILE
    return Blocker(code, answer, message, way_out, mention.name, nodes=(mention.owner,), count=1, **details)


def _lacking(mention: Mention, code: str, message: str, has: Callable[[Keras], object], **details: Any) -> Blocker:
    kerases = [keras for keras in all_kerases() if has(keras)]
    if not kerases:
        return found(mention, code, "no", f"{message}; no Keras in the tables has it.", BUILD_FROM_CODE, **details)
    message = f"{message}; it is in {describe_kerases(kerases)}."
    way_out = "Load it in a release that has it, or build the model from code and call load_weights."
    return found(mention, code, "no", message, way_out, first_release=str(kerases[0].release), **details)


def mention_blockers(mention: Mention, saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    if mention.name == "Lambda" and isinstance(mention.component, Layer):
        yield from _lambda(mention, saved, keras)
    if mention.kind == "bytecode" or (mention.kind == "other" and not mention.module):
        return
    if _is_own_layer(mention, saved) or not _is_known(mention, saved, keras):
        if not saved.has_traces or mention.owner == COMPILE:
            yield _unknown(mention, saved)
    elif mention.component is None:
        yield from _changed_meaning(mention, saved, keras)
    elif not isinstance(mention.component, Model) and (known := _find_class(mention, saved.container, keras)):
        yield from _arguments(mention, known, saved, keras)


def _find_class(mention: Mention, container: str, keras: Keras) -> KerasClass | None:
    name, kind, module = mention.name, mention.kind, mention.module
    if registered := keras.find_class("registered", mention.registered_name or name):
        return registered
    if keras.release >= KERAS_3 and kind == "initializer" and (module or "").startswith("keras."):
        # The lookup by bare name keeps aliases that have lost their public path.
        alias = keras.find_class(kind, name) if keras.release < FIRST_TO_GO_BY_PATH_ALONE else None
        return keras.find_class("path", f"{module}.{name}") or alias
    if module and (container in ("zip", "folder") or kind in ("policy", "other")):
        if keras.package == "tf_keras":
            module = module.removeprefix("tf_")
        return keras.find_class("path", f"{module}.{name}")
    if keras.release >= KERAS_3 and (kind == "schedule" or (kind == "layer" and not mention.in_model)):
        # Wrappers and optimizers hand what they hold to the loader for zip files, which goes by the module alone.
        return keras.find_class("path", f"{module}.{name}")
    if kind == "optimizer":
        if keras.fact("reads_registered_optimizers"):
            name = name.removeprefix("Custom>")
        is_new = mention.arguments.get("is_legacy_optimizer") is False and keras.release < KERAS_3
        kind = "new_optimizer" if is_new else kind
        return keras.find_class(kind, name.lower()) or keras.find_class(kind, name)
    return keras.find_class(kind, name)


def _is_known(mention: Mention, saved: SavedKeras, keras: Keras) -> bool:
    kind, name = mention.kind, mention.name
    if kind == "policy" and not mention.module:
        return FIRST_WITH_POLICIES <= keras.release < KERAS_3
    if mention.component is not None:
        return bool(_find_class(mention, saved.container, keras) or keras.has_function(kind, name))
    if kind == "metric" and name in _CHOSEN_AT_COMPILE:
        return True
    if saved.container == "hdf5" and f"{kind}/{name}" in (keras.fact("refused_in_hdf5") or ()):
        return False
    if kind == "other":  # a function that a layer holds: only Keras's own are found again
        return (mention.module or "").startswith(("keras", "builtins"))
    spellings = (name, name.lower()) if kind == "optimizer" else (name,)
    kinds = (kind, "loss") if kind == "metric" else (kind,)
    return any(keras.has_function(k, text) or keras.find_class(k, text) for k in kinds for text in spellings)


def _is_own_layer(mention: Mention, saved: SavedKeras) -> bool:
    """A class of the user's can bear the name of one that Keras got later."""
    return isinstance(mention.component, Layer) and mention.component.is_custom and saved.generation < 3


def _was_built_in(mention: Mention, saved: SavedKeras) -> bool:
    """The tables begin with TensorFlow 1.8, so they lack what only Keras 1 had."""
    if isinstance(mention.component, Layer):
        return not mention.component.is_custom
    return saved.generation == 1 and mention.name in _ONLY_IN_KERAS_1


def _unknown(mention: Mention, saved: SavedKeras) -> Blocker:
    what = "class" if mention.kind in ("other", "policy") else mention.kind
    is_own_loss = mention.kind in ("loss", "metric") and predates("loss", mention.name, saved.version)
    is_own = is_own_loss or _is_own_layer(mention, saved)
    if is_own or not any(_is_known(mention, saved, keras) for keras in all_kerases()):
        if _was_built_in(mention, saved):
            message = f"The {what} {mention.name} belongs to the Keras that wrote the file, and this one lacks it."
            return found(mention, codes.UNKNOWN_CLASS, "no", message, USE_THE_WRITER)
        message = f"The {what} {mention.name} is not part of Keras: it comes from your own code or from a library."
        return found(mention, codes.CUSTOM_OBJECT, "no", message, "Pass it to load_model in custom_objects.")
    if saved.container == "hdf5" and not mention.module and not mention.in_model and what in ("layer", "schedule"):
        what = f"wrapped {what}"
    path = f"{mention.module}." if mention.module and saved.names_by_path else ""
    message = f"The {what} {path}{mention.name} is unknown"
    flag = (
        "--target-tf" if mention.name == "Functional" and saved.container == "hdf5" and not saved.is_keras_3 else None
    )
    return _lacking(mention, codes.UNKNOWN_CLASS, message, lambda keras: _is_known(mention, saved, keras), rewrite=flag)


def _takes(mention: Mention, argument: str, container: str, keras: Keras) -> bool:
    known = _find_class(mention, container, keras)
    if known is None:
        return False
    if keras.release >= KERAS_3 and container == "hdf5":
        # Its HDF5 loader translates a few things of Keras 2.
        if mention.in_model and argument == "batch_input_shape":
            return True
        if mention.name == "Lambda" and argument in _OLD_LAMBDA_KEYS:
            return True
        drops_arguments = keras.fact("drops_keras_2_optimizer_arguments")
        if argument in ("jit_compile", "is_legacy_optimizer") and drops_arguments:
            return True
        if mention.kind == "optimizer" and mention.name.startswith("Custom>") and not drops_arguments:
            return True  # it makes a new optimizer of that name, and reads none of the arguments
    return known.takes(argument)


def _arguments(mention: Mention, known: KerasClass, saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    for argument in mention.arguments:
        if not _takes(mention, argument, saved.container, keras):
            blocker = _unknown_argument(mention, argument, saved.container)
            yield replace(blocker, rewrite="--target-tf") if _is_inert(mention, argument, saved.container) else blocker
    for argument in known.required:
        if argument not in mention.arguments:
            yield _lacking(
                mention, codes.MISSING_ARGUMENT,
                f"{mention.name} has no default for {argument}, which the file leaves out",
                lambda other, argument=argument: (  # type: ignore[misc]
                    (there := _find_class(mention, saved.container, other)) and argument not in there.required
                ),
                attribute=argument,
            )  # fmt: skip


def _unknown_argument(mention: Mention, argument: str, container: str) -> Blocker:
    message = f"{mention.name} does not take the argument {argument}"
    return _lacking(
        mention, codes.UNKNOWN_ARGUMENT, message, lambda k: _takes(mention, argument, container, k), attribute=argument
    )


def _is_inert(mention: Mention, argument: str, container: str) -> bool:
    """Whether the argument is at the default of a Keras that takes it, so that dropping it changes nothing."""
    if mention.kind == "initializer" or argument.endswith("_initializer"):  # the stored weights replace what it makes
        return True
    classes = (_find_class(mention, container, keras) for keras in all_kerases())
    value = mention.arguments[argument]
    return any(known and argument in known.defaults and known.defaults[argument] == value for known in classes)


def _changed_meaning(mention: Mention, saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    if mention.kind != "activation":
        return
    if predates("activation", mention.name, saved.version) and mention.name not in OF_ONE_FORMULA:
        message = f"The activation {mention.name} was the writer's own code, and this Keras takes its own for it."
        yield found(mention, codes.CHANGED_MEANING, "unknown", message, "Pass the original in custom_objects.")
    theirs, ours = _meaning(mention.name, saved.is_keras_3), keras.activation_values(mention.name)
    if theirs and ours and theirs != ours:
        message = f"The activation {mention.name} changed its formula: the model loads, and gives other numbers."
        yield found(
            mention,
            codes.CHANGED_MEANING,
            "no",
            message,
            "Pass the old formula in custom_objects, or stay with the writer's generation of Keras.",
        )


@cache
def _meaning(activation: str, in_keras_3: bool) -> list[float] | None:
    generation = (keras for keras in reversed(all_kerases()) if (keras.release >= KERAS_3) == in_keras_3)
    return next(filter(None, (keras.activation_values(activation) for keras in generation)), None)


def _lambda(mention: Mention, saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    assert isinstance(mention.component, Layer)
    pythons = pythons_of(mention.component)
    if pythons is None:
        if mention.arguments.get("function_type") == "function" and saved.container != "saved_model":
            message = f"A Lambda layer calls {mention.arguments.get('function')}, of which only the name is stored."
            yield found(mention, codes.CUSTOM_OBJECT, "no", message, "Pass it to load_model in custom_objects.")
        return
    held = f"A Lambda layer holds the bytecode of Python {listed(pythons).replace(' and ', ' or ')}".rstrip()
    since = FIRST_TO_REFUSE_ZIPPED_BYTECODE if saved.names_by_path else FIRST_TO_REFUSE_ALL_BYTECODE
    spans = [span for python, span in _TENSORFLOWS_OF_PYTHON.items() if python in pythons]
    if keras.release >= since:
        # Keras 3 cannot work out the output shape of an older one's Lambda, even where it may run it.
        is_at_home = saved.is_keras_3 == (keras.release >= KERAS_3)
        way_out = "If you trust the file, load it with safe_mode=False in that Python."
        message = f"{held}, which this Keras refuses by default."
        yield found(mention, codes.LAMBDA_BYTECODE, "no", message, way_out if is_at_home else BUILD_FROM_CODE)
    elif spans and not saved.has_traces and not spans[0][0] <= min(keras.release, KERAS_3) <= spans[0][1]:
        yield found(
            mention, codes.LAMBDA_BYTECODE, "no", f"{held}, in which this release does not run.", BUILD_FROM_CODE
        )
    else:
        message = f"{held}, which runs only in the version of Python that wrote it."
        yield found(mention, codes.LAMBDA_BYTECODE, "unknown", message, f"Use that Python. {_LOAD_WEIGHTS}")
