"""The model and the file differ in a shape, a dtype, or the number of layers or variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.audit.causes.shapes import dtype_cause, shape_cause
from ckptscope.analyzers.audit.layers import WeightedLayer, layers_of
from ckptscope.analyzers.audit.variable_set import declared
from ckptscope.diagnosis import snippets
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.causes.graph_release import rewritten
from ckptscope.diagnosis.causes.keras_release import UPGRADE_KERAS, converted, other_keras, transplanted
from ckptscope.diagnosis.loading import load_code
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.fix import PythonCode
from ckptscope.model.keras import TOP_LEVEL_WEIGHTS
from ckptscope.model.object_graph import readable_key
from ckptscope.model.tensor import Tensor
from ckptscope.weights.relevance import is_essential

_C_DTYPES = {"float": "float32", "double": "float64", "half": "float16"}
_CASTABLE = ("float16", "bfloat16", "float32")
_BY_NAME = "by_name passes over a layer whose name is not in the file, without a word."
_AS_SAVED = "The file holds the model as it was saved, so it need not be built again."


def sizes_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,18}", text)))


def _layers(case: Case) -> list[WeightedLayer]:
    return [layer for layer in layers_of(case.saved) if layer.name != TOP_LEVEL_WEIGHTS]


def other_dtype(case: Case) -> Iterator[Explanation]:
    if not (told := case.error.details("other-dtype")):
        return
    wanted, stored = (_C_DTYPES.get(told[side], told[side]) for side in ("model", "saved"))
    found = Explanation.from_audit(
        dtype_cause([(declared("", told["key"], stored, ()), wanted)], (told["key"],)), "error"
    )
    cured = rewritten(case, found, wanted, "--cast", wanted) if wanted in _CASTABLE else None
    yield cured or replace(
        found,
        fix=case.code(
            "for v in v1.global_variables():",
            f"    v.load(tf.train.load_variable({case.path!r}, v.op.name).astype(v.dtype.as_numpy_dtype), sess)",
        ),
    )


def _skipping_misfits(case: Case, found: Explanation, misfits: list[Tensor], size: int) -> Explanation:
    """`size` is the saved one that the model no longer has."""
    layout = case.saved.layout
    if layout == "names":
        return replace(
            found, fix=case.code(*snippets.restore_only(case.path, "saved.get(v.op.name) == v.shape.as_list()"))
        )
    if layout != "objects":
        by_name = ", by_name=True" if layout == "named" else ""
        return replace(found, fix=case.code(f"model.load_weights({case.path!r}{by_name}, skip_mismatch=True)"))
    # The layer's other variables have the same size, and would fail next.
    homes = {readable_key(tensor.name).rpartition("/")[0] for tensor in misfits}
    doomed = [t for t in case.saved.weights if readable_key(t.name).rpartition("/")[0] in homes and size in t.shape]
    flags = [word for tensor in doomed for word in ("--drop", tensor.name)]
    return (rewritten(case, found, "partial", *flags) if len(homes) == 1 and flags else None) or found


def nested_models(case: Case) -> list[str]:
    """The top-level layers that hold several layers, some with weights that are not trained."""
    return [
        layer.name
        for layer in _layers(case)
        if len({weight.name.rpartition("/")[0] for weight in layer.weights}) > 1
        and any(weight.role != "weight" for weight in layer.weights)
    ]


def frozen_order(case: Case, name: str) -> Explanation:
    """An `.h5` file holds a layer's trained weights before its others."""
    layer = next(one for one in _layers(case) if one.name == name)
    roles = [weight.role == "weight" for weight in layer.weights]
    was_trainable = roles == sorted(roles, reverse=True)
    was, now = ("trainable", "frozen") if was_trainable else ("frozen", "trainable")
    return Explanation(
        codes.TRAINABLE_DIFFERS,
        f"The nested model {name} was {was} when it was saved, and is probably {now} now.",
        ("Keras stores a nested model's trained weights before its others, so freezing it changes their order.",),
        case.code(
            f"base = model.get_layer({name!r})",
            f"base.trainable = {was_trainable}",
            f"model.load_weights({case.path!r})",
            f"base.trainable = {not was_trainable}",
        ),
        subjects=(name,),
    )


def _is_shuffled(case: Case, model: tuple[int, ...], saved: tuple[int, ...]) -> str | None:
    """The nested model that has both shapes: there, a variable met a neighbour's value."""
    nested = nested_models(case) if case.saved.layout == "named" else []
    return next((one.name for one in _layers(case) if one.name in nested and {model, saved} <= set(one.shapes)), None)


def other_shape(case: Case) -> Iterator[Explanation]:
    error, variables = case.error, case.saved.variables.values()
    if not (told := error.details("other-shape")):
        return
    model, saved = sizes_in(told["model"]), sizes_in(told["saved"])
    if not any(tensor.shape == saved for tensor in variables):
        # Keras transposes a convolution's kernel that does not fit, and reports it so.
        turned = [
            t.shape for t in variables if len(t.shape) > 2 and sorted(map(str, t.shape)) == sorted(map(str, saved))
        ]
        saved = tuple(size or 0 for size in turned[0]) if turned else saved
    if name := _is_shuffled(case, model, saved):
        yield frozen_order(case, name)
        return
    fitting = [tensor for tensor in variables if tensor.shape == saved]
    if not (fitting := list(filter(is_essential, fitting)) or fitting):
        if {"restore", "load_weights"} & set(error.calls):
            headline = (
                f"Nothing in {case.path} has the shape {wording.shape_text(saved)}, so the program read another file."
            )
            yield Explanation(codes.WRONG_PATH, headline, (), load_code(case), subjects=(case.path,))
        return
    # Most messages name the variable somewhere, in one spelling or another.
    misfits = [t for t in fitting if case.saved.own_names[t.name].removesuffix(":0") in error.text] or fitting
    cause = shape_cause([(tensor, model) for tensor in misfits], tuple(tensor.name for tensor in misfits))
    found = Explanation.from_audit(cause, "error")
    if cause.code == codes.DIMENSION_CHANGED:
        old, new = next((a, b) for a, b in zip(saved, model, strict=True) if a != b)
        advice = (
            f"To use the model as it was trained, build it with {old} in place of {new}. The fix keeps {new}: it "
            "restores all that fits, and the rest needs training."
        )
        yield _skipping_misfits(case, replace(found, evidence=(*found.evidence, advice)), misfits, old)
    else:
        yield _as_saved(case, found) or found


def _as_saved(case: Case, found: Explanation) -> Explanation | None:
    """Where the file has the config, the user's own build of the model can be done without."""
    if not case.is_keras_model or "load_model" in case.error.calls:
        return None
    found = replace(found, evidence=(*found.evidence, _AS_SAVED))
    if case.generation in (None, case.written_by):
        return replace(found, fix=case.code(f"model = keras.models.load_model({case.path!r}, compile=False)"))
    return converted(case, found, case.likely_release, is_whole=True)


def other_gru(case: Case) -> Iterator[Explanation]:
    if (was := case.error.details("other-gru").get("saved")) in ("True", "False"):
        headline = f"The GRU was saved with reset_after={was}, and the model's is of another kind."
        evidence = "The default became True in TensorFlow 2.0, and CuDNNGRU always has that form."
        fix = f"Build the GRU with reset_after={was}."
        found = Explanation(codes.GRU_RESET_AFTER, headline, (evidence,), fix, subjects=(case.path,))
        yield _as_saved(case, found) or found


def other_axes(case: Case) -> Iterator[Explanation]:
    if not case.error.has("other-axes") or case.saved.layout != "named":
        return
    if nested := nested_models(case):
        yield frozen_order(case, nested[0])
    else:
        headline = (
            "A convolution of the model met the weights of another kind of layer: the two differ in their layers."
        )
        found = Explanation(
            codes.SHAPES_DIFFER, headline, (), "Build the model as it was saved.", subjects=(case.path,)
        )
        yield _as_saved(case, found) or found


def layer_count(case: Case) -> Iterator[Explanation]:
    if not (told := case.error.details("layer-count")):
        return
    model, layers = int(told["model"]), _layers(case)
    if not model:
        yield from not_built(case, is_known=True)
        return
    names = wording.listed((layer.name for layer in layers), 6) or "none"
    headline = f"The model has {wording.counted(model, 'layer')} with weights, and the file has {told['saved']}."
    found = Explanation(codes.LAYER_COUNT_DIFFERS, headline, (f"The file's are {names}.",), subjects=(case.path,))

    def with_fix(evidence: str, *lines: str) -> Explanation:
        return replace(found, evidence=(*found.evidence, evidence), fix=case.code(*lines))

    has_no_list = told["saved"] == "0" and case.is_path_exact and not case.is_keras_model
    if int(told["saved"]) != len(layers) and not has_no_list:
        evidence = f"{case.path} has {len(layers)}, so the program read another file, or this one in another way."
        yield replace(found, evidence=(evidence,), fix=load_code(case))
    elif told["saved"] == "0":
        headline = f"{case.path} has no layers in the layout that Keras 1.0 and later read."
        fix = "Get the same weights as a later Keras saved them. Keras 0.x and other tools use another layout."
        yield Explanation(codes.NO_WEIGHTS, headline, (), fix, subjects=(case.path,))
    elif len(layers) == 1 and len({w.name.rpartition("/")[0] for w in layers[0].weights}) == model:
        yield with_fix(
            "It was saved inside a wrapper, such as multi_gpu_model makes.",
            "inputs = [keras.layers.Input(batch_shape=tuple(x.shape)) for x in model.inputs]",
            f"keras.models.Model(inputs, model(inputs if len(inputs) > 1 else inputs[0])).load_weights({case.path!r})",
        )
    elif model == 1:
        yield with_fix(
            "So the model is probably a wrapper, such as multi_gpu_model makes, around the one that was saved.",
            f"next(layer for layer in model.layers if layer.weights).load_weights({case.path!r})",
        )
    elif len(layers) > model and (whole := _as_saved(case, found)):
        yield whole
    else:
        has_no_head = all(len(weight.shape) != 2 for layer in layers for weight in layer.weights)
        reason = (
            "It has no Dense layer, so it is a backbone without a head. " if has_no_head and model > len(layers) else ""
        )
        yield with_fix(
            f"{reason}The fix loads the layers that both have; {_BY_NAME}",
            f"model.load_weights({case.path!r}, by_name=True)",
        )


def _other_separator(case: Case, headline: str) -> Explanation:
    found = Explanation(codes.WINDOWS_SEPARATORS, headline, subjects=(case.path,))
    return (converted(case, found, case.likely_release) if case.is_keras_model else None) or transplanted(case, found)


def separators(case: Case) -> Iterator[Explanation]:
    """Keras 2 joins the paths inside the file with the system's own separator."""
    error = case.error
    if error.details("variable-count").get("saved") != "0" or case.saved.layout != "positional":
        return
    on_windows = "Keras 2 on Windows looks for the layers under paths with backslashes, and this file has slashes."
    if any("\\" in name for name in case.saved.variables):
        if not error.is_from_windows or case.generation == 3:
            yield _other_separator(case, f"{case.path} was saved on Windows, with backslashes in its layers' paths.")
    elif error.is_from_windows and case.generation != 3:
        yield _other_separator(case, on_windows)
    elif not error.is_from_unix and case.generation != 3 and case.written_by == 2:
        for other in (*other_keras(case), *variable_count(case))[:1]:
            yield replace(other, tell_apart="It is this if the program runs on Linux or macOS.")
        yield replace(_other_separator(case, on_windows), tell_apart="It is this if the program runs on Windows.")


def variable_count(case: Case) -> Iterator[Explanation]:
    error = case.error
    if not (told := error.details("variable-count")):
        return
    name, wanted, got = told["layer"], told.get("model"), told.get("saved")
    counts = (
        f"has {wording.counted(int(wanted), 'variable')}, and the file has {got} in its place"
        if wanted and got
        else "has another number of variables"
    )
    found = Explanation(codes.VARIABLE_COUNT_DIFFERS, f"The model's layer {name} {counts}.", subjects=(name,))
    if wanted == "0":
        yield from not_built(case, is_known=True)
    elif got != "0" or case.saved.layout != "positional":
        evidence = "The layer is of another class, or differs in an argument such as use_bias."
        found = replace(found, evidence=(evidence,), fix="Build that layer as it was saved.")
        yield _as_saved(case, found) or found
    elif "load_model" in error.calls and case.written_by == 3 and case.generation != 2:
        yield replace(
            found, evidence=("The layers that Keras rebuilt lie under other paths than it saved.",), fix=UPGRADE_KERAS
        )
    else:
        groups = wording.listed(
            (layer.group for layer in case.saved.keras.layers if layer.weights) if case.saved.keras else ()
        )
        evidence = (
            f"Keras finds a layer by its attribute's name or its class's, and one has changed. The file has {groups}."
        )
        yield transplanted(case, replace(found, evidence=(evidence,)))


def _first_call(case: Case) -> PythonCode | None:
    """The first Dense kernel gives the input's size away."""
    layers = _layers(case)
    shape = layers[0].weights[0].shape if layers else ()
    if len(shape) != 2 or layers[0].weights[0].purpose == "embedding" or len(layers[0].weights) > 2:
        return None
    return case.code(
        f"model(np.zeros((1, {shape[0]}), 'float32'))  # or a batch of your data", f"model.load_weights({case.path!r})"
    )


def not_built(case: Case, is_known: bool = False) -> Iterator[Explanation]:
    if is_known or case.error.has("not-built"):
        yield Explanation(
            codes.MODEL_NOT_BUILT,
            "The model was not built yet, so it had no variables to load into.",
            ("A model makes them at its first call. In Keras 3, build() does not reach the layers of a subclass.",),
            _first_call(case) or "Call the model once on a batch of your data, and then load the weights.",
            subjects=(case.path,),
        )
