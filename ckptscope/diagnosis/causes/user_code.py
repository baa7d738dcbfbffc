"""The model needs code that its file does not hold: classes and functions of the user's own, and Lambda layers."""

from __future__ import annotations

import keyword
from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.diagnosis.case import Case
from ckptscope.diagnosis.result import Explanation
from ckptscope.findings import codes
from ckptscope.model import wording
from ckptscope.model.fix import PythonCode
from ckptscope.releases import keras_of_tensorflow

# Classes of well-known packages: the import that provides each.
_PROVIDERS = {
    "KerasLayer": "from tensorflow_hub import KerasLayer",
    "FixedDropout": "FixedDropout = keras.layers.Dropout  # the same in inference",
    "InstanceNormalization": "from tensorflow_addons.layers import InstanceNormalization",
    "TFBertMainLayer": "from transformers import TFBertMainLayer",
    "TFBertModel": "from transformers import TFBertModel",
    "TFDistilBertModel": "from transformers import TFDistilBertModel",
    "TFRobertaModel": "from transformers import TFRobertaModel",
    "relu6": "relu6 = tf.nn.relu6",
}
_USUAL_GLOBALS = {"tf": "tf", "K": "keras.backend", "backend": "keras.backend", "np": "np", "keras": "keras"}


def own_objects(case: Case) -> list[Blocker]:
    found = case.release_check.of_keras(keras_of_tensorflow(case.releases[-1]))
    return [blocker for blocker in found if blocker.code == codes.CUSTOM_OBJECT and blocker.op]


def _is_plain(name: str) -> bool:
    """Names come from the file, so only these may stand bare in code."""
    return name.isidentifier() and name.isascii() and not keyword.iskeyword(name)


def _registered_names(case: Case, name: str) -> list[str]:
    layers = case.model.walk() if case.model else ()
    return list(
        dict.fromkeys([name, *(one.registered_name for one in layers if one.kind == name and one.registered_name)])
    )


def load_with_own(
    case: Case, path: str, *, compiles: bool = True, is_converted: bool = False, keras: str | None = None
) -> PythonCode:
    """`load_model` with the user's classes. It does without those that only training needs."""
    own = own_objects(case)
    needed = list(dict.fromkeys(str(one.op) for one in own if one.nodes != ("compile",)))
    bare = {name: short if _is_plain(short := name.rpartition(">")[2]) else "..." for name in needed}
    arguments = [repr(path)]
    if needed:
        pairs = (f"{key!r}: {bare[name]}" for name in needed for key in _registered_names(case, name))
        arguments.append(f"custom_objects={{{', '.join(pairs)}}}")
    imports = [_PROVIDERS[name] for name in bare.values() if name in _PROVIDERS]
    if case.artifact.format.keras == "json" and not is_converted:
        arguments[0] = f"open({path!r}).read()"
        weights = [f"model.load_weights({file.path!r})" for file in case.artifact.location.files[1:]]
        return case.code(
            *imports, f"model = keras.models.model_from_json({', '.join(arguments)})", *weights, keras=keras
        )
    if not compiles or (len(own) > len(needed) and not is_converted):
        arguments.append("compile=False")
    return case.code(*imports, f"model = keras.models.load_model({', '.join(arguments)})", keras=keras)


def custom_objects(case: Case) -> Iterator[Explanation]:
    if (
        not case.is_keras_model
        or (case.is_about_error and not case.error.has("keras-config"))
        or not (own := own_objects(case))
    ):
        return
    names = tuple(dict.fromkeys(str(blocker.op) for blocker in own))
    if all(blocker.nodes == ("compile",) for blocker in own):
        evidence = "Only training needs that. To train on, call compile again after the load."
    else:
        evidence = "The file holds the name and the arguments, never the code. Import or define it before the load."
    yield Explanation(
        codes.CUSTOM_OBJECT,
        f"The model uses {wording.listed(names)}, which Keras does not have: it is your own code or a library's.",
        (evidence,),
        load_with_own(case, case.path),
        subjects=names,
    )


def lambdas(case: Case) -> Iterator[Explanation]:
    from ckptscope.diagnosis.causes.keras_release import converted
    from ckptscope.keras.operators.bytecode.stored import read_lambda

    error = case.error
    layers = [layer for layer in (case.model.walk() if case.model else ()) if layer.kind == "Lambda"]
    if not layers or (case.is_about_error and not error.has("bytecode", "undefined-name")):
        return
    described = {layer.name: read_lambda(layer) for layer in layers}
    evidence = tuple(f"{name} is {one}." for name, one in list(described.items())[:2])
    undefined = [
        n for n in error.values("undefined-name", "name") if any(n in d.names_used for d in described.values())
    ]
    subjects = tuple(described)
    if undefined:
        headline = f"A Lambda layer uses the global name {undefined[0]}, and the file holds only its bytecode."
        found = Explanation(codes.LAMBDA_GLOBALS, headline, evidence, subjects=subjects)
    elif error.has("bytecode") or (not case.is_about_error and any(one.file for one in described.values())):
        found = Explanation(codes.LAMBDA_BYTECODE, _bytecode_headline(case), evidence, subjects=subjects)
    else:
        return
    if cured := converted(case, found, case.likely_release):
        yield cured
    elif undefined:
        used = [name for one in described.values() for name in one.names_used if name in _USUAL_GLOBALS]
        pairs = (
            f"{name!r}: {_USUAL_GLOBALS.get(name, name)}"
            for name in dict.fromkeys([*undefined, *used])
            if _is_plain(name)
        )
        call = f"model = keras.models.load_model({case.path!r}, custom_objects={{{', '.join(pairs)}}})"
        yield replace(found, fix=case.code(*(["import tensorflow as tf"] if "tf" in used else []), call))
    else:
        layer = layers[0].name
        command = wording.command("convert", case.path, "--custom", f"{layer}=YourLayer", "-o", "converted.keras")
        yield replace(
            found, fix=f"Load it in the Python and Keras that wrote it. Or write {layer} as a layer class: {command}"
        )


def _bytecode_headline(case: Case) -> str:
    if not case.error.has("bytecode"):
        return "A Lambda layer is stored as Python bytecode, which Keras 3 refuses, and other Pythons cannot run."
    if case.error.mentions("safe_mode") and not case.error.mentions("marshal"):
        return "A Lambda layer is stored as Python bytecode, which Keras refuses to run unless told to."
    if case.error.mentions("output_shape"):
        return "A Lambda layer is stored as Python bytecode, and Keras 3 cannot work out what it returns."
    reader = f"the program's {case.error.python or ''}".strip()
    return f"A Lambda layer is stored as the bytecode of another Python version than {reader}, so it cannot be loaded."
