"""Ask the running Keras what it can load: probe_keras.py tf.keras|tf_keras|keras OUT.json

Runs on Python 3.6+ and TensorFlow 1.8+.
"""

import contextlib
import importlib
import inspect
import json
import re
import sys
import types

import numpy as np
import tensorflow as tf

keras = tf.keras if sys.argv[1] == "tf.keras" else importlib.import_module(sys.argv[1])
VERSION = getattr(keras, "__version__", None) or sys.modules[keras.Model.__module__.split(".")[0]].__version__
IS_KERAS_3 = VERSION.startswith("3.")
BOGUS = "no_such_argument"
KINDS = {
    "layer": "layers", "initializer": "initializers", "regularizer": "regularizers", "constraint": "constraints",
    "loss": "losses", "metric": "metrics", "optimizer": "optimizers", "activation": "activations",
}  # fmt: skip
FILLERS = {"rate": 0.5, "factor": 0.5, "stddev": 0.5, "target_shape": (1,), "dims": (1,)}
# Far enough out to tell one hard sigmoid from another.
POINTS = [[-2.75, -0.5, 1.0, 7.0]]


def attempt(function, *arguments, **options):
    """The error's text, or None."""
    try:
        function(*arguments, **options)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def lookup_table(deserialize, config):
    """The names that a `deserialize` searches. Each release builds them differently, but all pass them on alike."""
    seen = []

    def watch(frame, event, _):
        if event == "call" and frame.f_code.co_name == "deserialize_keras_object":
            arguments = dict(frame.f_locals, **frame.f_locals.get("kwargs", {}))
            seen.append(dict(arguments.get("module_objects") or {}))

    sys.setprofile(watch)
    attempt(deserialize, {"class_name": "NoSuchClass", "config": config})
    sys.setprofile(None)
    return next(filter(None, seen), {})


def words_in(function):
    """String constants in a function's code: among them, the keys that it takes out of **kwargs."""
    pending, words = [getattr(inspect.unwrap(function), "__code__", None)], set()
    while pending:
        item = pending.pop()
        if isinstance(item, types.CodeType):
            pending.extend(item.co_consts)
        elif isinstance(item, (tuple, frozenset)):
            pending.extend(item)
        elif isinstance(item, str) and item.isidentifier() and not item.startswith("_"):
            words.add(item)
    return words


def constructor_arguments(cls):
    """Named parameters along the chain of constructors that pass **kwargs on, and other keys they may take."""
    named, maybe, reachable = {}, set(), True
    for base in cls.__mro__[:-1]:
        for name, method in vars(base).items():
            if name in ("from_config", "_process_kwargs") or (name == "__init__" and reachable):
                maybe |= words_in(getattr(method, "__func__", method))
        if "__init__" in vars(base) and reachable:
            parameters = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
            reachable = any(p.kind == p.VAR_KEYWORD for p in parameters)
            for parameter in parameters:
                if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                    named.setdefault(parameter.name, parameter.default)
    return named, maybe - set(named)


def builder(cls):
    """The keys that a config must have, and a function that builds the class with a value filled in for each."""
    own = list(inspect.signature(cls.__init__).parameters.values())[1:]
    filler = {p.name: FILLERS.get(p.name, 2) for p in own if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD}

    # Keras 3's InputLayer has a default for every argument, and still needs one of two.
    optional = {"shape": (1,)} if {"shape", "batch_shape"} <= {p.name for p in own} else {}

    def build(**config):
        config = {**optional, **filler, **config}
        return cls.from_config(config) if hasattr(cls, "from_config") else cls(**config)

    while True:  # from_config can ask for more than the constructor does
        missing = re.fullmatch(r"KeyError: '(\w+)'", attempt(build) or "")
        if not missing or missing.group(1) in filler:
            return sorted(filler), build
        filler[missing.group(1)] = None


def describe(cls):
    named, maybe = constructor_arguments(cls)
    required, build = builder(cls)
    takes_any = False
    if attempt(build) is None:
        refusal = attempt(build, **{BOGUS: None})
        takes_any = refusal is None
        # The cause ends the message, after a copy of the config.
        cause = (refusal or "").splitlines()[-1:]
        for word in sorted(maybe) if refusal else ():
            if (attempt(build, **{word: None}) or "").splitlines()[-1:] == [c.replace(BOGUS, word) for c in cause]:
                maybe.discard(word)
    plain = (type(None), bool, int, float, str)
    return {
        "arguments": sorted(set(named) | maybe),
        "defaults": {k: v for k, v in named.items() if isinstance(v, plain) and v == v and v not in (np.inf, -np.inf)},
        "required": required,
        "takes_any": takes_any,
    }


def loader_tables():
    modules = {kind: getattr(keras, module) for kind, module in KINDS.items()}
    if not hasattr(keras.layers, "deserialize"):  # not public before 1.13
        modules["layer"] = importlib.import_module(keras.layers.Dense.__module__.replace(".core", ".serialization"))
    tables = {kind: lookup_table(module.deserialize, {"x": 1}) for kind, module in modules.items()}
    # Some releases rename a few classes before they look them up.
    renamed = inspect.unwrap(modules["layer"].deserialize).__globals__.get("_DESERIALIZATION_TABLE", {})
    tables["layer"].update((old, tables["layer"][new]) for old, new in renamed.items())
    if hasattr(keras.optimizers, "schedules"):
        tables["schedule"] = lookup_table(keras.optimizers.schedules.deserialize, {})
    if IS_KERAS_3:
        from keras.src.legacy.saving.saving_utils import model_from_config

        tables["layer"] = dict(lookup_table(model_from_config, {}), **tables["layer"])
    else:
        tables["new_optimizer"] = lookup_table(keras.optimizers.deserialize, {"is_legacy_optimizer": False})
        tables["registered"] = dict(keras.utils.get_custom_objects())
    return tables


def symbols():
    """Classes by the dotted path under which a .keras file names them: public, or else where they are defined."""
    root, found = keras.Model.__module__.split(".")[0], {}
    has_zip_format = any(name.endswith(".saving.saving_lib") for name in sys.modules)
    for module_name, module in list(sys.modules.items()) if has_zip_format else ():
        if module_name.startswith(root + "."):
            for name, cls in list(vars(module).items()):
                if inspect.isclass(cls) and cls.__module__ == module_name and hasattr(cls, "from_config"):
                    public = vars(cls).get("_api_export_path") or vars(cls).get("_keras_api_names") or ()
                    public = [public] if isinstance(public, str) else list(public)
                    for path in [*public, "keras" + module_name[len(root) :] + "." + name]:
                        found[path] = cls
    if IS_KERAS_3:
        from keras.src.api_export import REGISTERED_NAMES_TO_OBJS

        found.update((path, cls) for path, cls in REGISTERED_NAMES_TO_OBJS.items() if hasattr(cls, "from_config"))
        found = {path: cls for path, cls in found.items() if is_found_again(path)}
    return {path: cls for path, cls in found.items() if inspect.isclass(cls)}


def is_found_again(path):
    """Later releases of Keras 3 refuse a class that they have, unless the path is public or the class has weights."""
    from keras.src.saving.serialization_lib import _retrieve_class_or_fn

    module, _, name = path.rpartition(".")
    return not attempt(_retrieve_class_or_fn, name, None, module, "class", {}, {})


def activation_values(function):
    """What it computes, so that a change of meaning shows. True where it cannot be run so simply."""
    with contextlib.suppress(Exception):
        result = function(tf.constant(POINTS))
        values = result.numpy() if hasattr(result, "numpy") else keras.backend.eval(result)
        return [round(float(value), 3) + 0.0 for value in np.ravel(values)]
    return True


def hdf5_compile_facts(tables):
    """Keras 3 reads the compile settings of an HDF5 file through a stricter path than all else."""
    from keras.src.legacy.saving.saving_utils import compile_args_from_training_config

    def loads(name="Adam", optimizer=(), **settings):
        config = {"class_name": name, "config": dict(optimizer, name="Adam")}
        return not attempt(
            compile_args_from_training_config, dict(settings, optimizer_config=config, loss_weights=None)
        )

    refused = ["loss/" + name for name in tables["loss"] if not loads(loss=name)]
    refused += ["metric/" + name for name in tables["metric"] if not loads(metrics=[name])]
    return {
        "refused_in_hdf5": sorted(refused),
        "reads_registered_optimizers": loads("Custom>Adam", {"jit_compile": False}),
        "drops_keras_2_optimizer_arguments": loads("Adam", {"jit_compile": False, "is_legacy_optimizer": False}),
    }


def main(out):
    tables, by_path, described = loader_tables(), symbols(), {}
    classes, functions = {}, {}
    for kind, table in tables.items():
        for name, member in table.items():
            if inspect.isclass(member) and hasattr(member, "get_config"):
                classes[kind + "/" + name] = member
            elif inspect.isfunction(member) and not name.startswith("_"):
                functions[kind + "/" + name] = activation_values(member) if kind == "activation" else True
    classes.update(("path/" + path, cls) for path, cls in by_path.items())
    for cls in set(classes.values()):
        described[cls] = describe(cls)
    facts = dict(hdf5_compile_facts(tables) if IS_KERAS_3 else {}, version=VERSION)
    with open(out, "w") as sink:
        classes = {key: dict(described[cls], name=cls.__name__) for key, cls in classes.items()}
        json.dump({"facts": facts, "classes": classes, "functions": functions}, sink)


if __name__ == "__main__":
    main(sys.argv[2])
