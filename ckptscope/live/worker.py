"""Does jobs in whichever TensorFlow its interpreter has: one JSON line in, one JSON line out.

This file stands alone and runs on Python 3.6, since TensorFlow 1.12 needs that. Every path in a job is local.
"""

import contextlib
import importlib
import json
import os
import runpy
import sys
import traceback
from typing import Any, Callable, Dict, List

Job = Dict[str, Any]
tf: Any = None
v1: Any = None
np: Any = None
held: Job = {}  # what one job leaves for the next


def import_tensorflow() -> Job:
    global tf, v1, np
    import tensorflow

    version = tensorflow.__version__
    import numpy

    tf, np = tensorflow, numpy
    v1 = tf if version.startswith("1.") else tf.compat.v1
    return {"tensorflow": version}


def parsed(message: Any, job: Job) -> Any:
    with open(job["path"], "rb") as stream:
        data = stream.read()
    if job.get("is_text"):
        from google.protobuf import text_format

        return text_format.Merge(data.decode("utf-8"), message)
    message.ParseFromString(data)
    return message


def blanked(value: Any) -> Any:
    """Floats become NaN before a restore, so that one that is skipped in silence shows."""
    return np.full_like(value, np.nan) if "float" in str(value.dtype) else value


def left_blank(names: List[str], values: List[Any]) -> Job:
    floats = [(name, value) for name, value in zip(names, values) if "float" in str(value.dtype) and value.size]
    return {"not_restored": [name for name, value in floats if np.isnan(value.astype("float32")).all()]}


def read_checkpoint(job: Job) -> None:
    reader = v1.train.NewCheckpointReader(job["path"])
    for name, dtype in reader.get_variable_to_dtype_map().items():
        if dtype != tf.variant:
            reader.get_tensor(name)


def load_graph(job: Job) -> None:
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(parsed(v1.GraphDef(), job), name="")
        session.run(tf.no_op())  # The first run places every node, and so finds bad devices and absent kernels.


def load_meta_graph(job: Job) -> None:
    with tf.Graph().as_default(), v1.Session() as session:
        saver = v1.train.import_meta_graph(parsed(v1.MetaGraphDef(), job))
        if saver and job.get("weights"):
            saver.restore(session, job["weights"])
        session.run(tf.no_op())


def load_saved_model(job: Job) -> None:
    if v1 is not tf and not job.get("weights"):
        tf.saved_model.load(job["path"], job["tags"])
        return
    with tf.Graph().as_default(), v1.Session() as session:
        meta = v1.saved_model.loader.load(session, job["tags"], job["path"])
        if job.get("weights"):
            v1.train.Saver(saver_def=meta.saver_def).restore(session, job["weights"])
        session.run(tf.no_op())


def keras_for(job: Job) -> Any:
    """Standalone Keras for its own files, where it is installed."""
    if job["is_standalone"] and v1 is tf:
        with contextlib.suppress(ImportError):
            return importlib.import_module("keras")
    return tf.keras


def keras_model(job: Job, **options: Any) -> Any:
    keras = keras_for(job)
    if keras_version(keras).startswith("1."):
        options.pop("compile", None)
    if not job["is_json"]:
        return keras.models.load_model(job["path"], **options)
    with open(job["path"], encoding="utf-8-sig") as stream:
        model = keras.models.model_from_json(stream.read(), custom_objects=options.get("custom_objects"))
    if job["json_weights"]:
        model.load_weights(job["json_weights"])
    return model


def keras_version(keras: Any) -> str:
    # Most releases of tf.keras keep theirs in the package that implements them.
    home = keras if hasattr(keras, "__version__") else sys.modules[keras.Model.__module__.split(".")[0]]
    return str(home.__version__)


def load_keras(job: Job) -> Any:
    if not job.get("weights"):
        keras_model(job)
        return None
    return load_keras_weights(keras_model(job, compile=False), job)


def load_keras_weights(model: Any, job: Job) -> Job:
    model.set_weights([blanked(value) for value in model.get_weights()])
    model.load_weights(job["weights"], **job["options"])
    return left_blank([getattr(weight, "path", weight.name) for weight in model.weights], model.get_weights())


def restore_names(job: Job) -> None:
    """Into variables with the names, dtypes and shapes of another checkpoint."""
    with tf.Graph().as_default(), v1.Session() as session:
        variables = {
            name: v1.get_variable(f"v{number}", initializer=v1.placeholder(dtype, shape), use_resource=False)
            for number, (name, dtype, shape) in enumerate(job["variables"])
        }
        v1.train.Saver(variables).restore(session, job["weights"])


def restore_objects(job: Job) -> Job:
    """Into a tree of plain objects with the form of another checkpoint's object graph."""
    if v1 is tf:
        tf.enable_eager_execution()
    # The base class has another name and home in each era. An optimizer's stand-in is offered slots, and declines.
    declining = {"_create_or_restore_slot_variable": lambda *given, **named: None}
    plain_object = type("StandIn", (tf.train.Checkpoint.__mro__[1],), declining)
    variables = {
        number: (key, tf.Variable(blanked(tf.zeros(shape, dtype).numpy()), dtype=dtype))
        for number, key, dtype, shape in job["variables"]
    }
    objects = [variables[n][1] if n in variables else plain_object() for n in range(len(job["children"]))]
    objects[0] = tf.train.Checkpoint()
    for number, children in enumerate(job["children"]):
        for name, child in children.items():
            if number not in variables and (number or name != "save_counter"):
                setattr(objects[number], name, objects[child])
    tf.train.Checkpoint.restore(objects[0], job["weights"])
    return left_blank([key for key, _ in variables.values()], [variable.numpy() for _, variable in variables.values()])


def freeze_keras(job: Job) -> Job:
    """Writes a Keras model's inference graph, with its weights as constants."""
    if v1 is tf:
        tf.keras.backend.clear_session()
        tf.keras.backend.set_learning_phase(0)
    values = tf.keras.models.load_model(job["weights"], compile=False).get_weights() if job["weights"] else None
    model = tf.keras.models.load_model(job["path"], compile=False)
    if values:
        model.set_weights(values)
    if v1 is tf:
        session, outputs = tf.keras.backend.get_session(), model.outputs
        graph = tf.graph_util.convert_variables_to_constants(session, session.graph_def, [t.op.name for t in outputs])
    else:
        from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

        specs = [tf.TensorSpec(t.shape, t.dtype, t.name.split(":")[0]) for t in model.inputs]
        call = tf.function(lambda *given: model(list(given) if len(given) > 1 else given[0], training=False))
        frozen = convert_variables_to_constants_v2(call.get_concrete_function(*specs))
        graph, outputs = frozen.graph.as_graph_def(), frozen.outputs
    with open(job["output"], "wb") as stream:
        stream.write(graph.SerializeToString())
    return {"outputs": [tensor.name for tensor in outputs]}


def run_graph(job: Job) -> None:
    """Runs each step's targets, with no optimizer to merge or drop nodes and in one order."""
    config = v1.ConfigProto(allow_soft_placement=True, inter_op_parallelism_threads=1)
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default() as graph, v1.Session(config=config) as session:
        tf.import_graph_def(parsed(v1.GraphDef(), job), name="")
        for step in job["steps"]:
            feeds = {name: np.load(path, allow_pickle=False) for name, path in step["arrays"].items()}
            feeds.update(step["strings"])
            session.run([graph.get_operation_by_name(name) for name in step["targets"]], feeds)


def leaves(structure: Any) -> List[Any]:
    if isinstance(structure, dict):
        structure = [structure[key] for key in sorted(structure)]
    if isinstance(structure, (list, tuple)):
        return [leaf for item in structure for leaf in leaves(item)]
    return [structure]


def layers_of(model: Any) -> List[Any]:
    return [each for layer in getattr(model, "layers", []) for each in [layer, *layers_of(layer)]]


def open_keras(job: Job) -> Job:
    """Loads a model for `predict`, and describes its inputs."""
    options: Job = {}
    if job["is_source"]:
        keras = keras_for(job)
        # What the body of a Lambda usually refers to.
        options = {"compile": False, "custom_objects": {"K": keras.backend, "tf": tf, "np": np, "keras": keras}}
        if tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 13):
            options["safe_mode"] = False
    model = held["model"] = keras_model(job, **options)
    structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
    named = sorted(structure.items()) if isinstance(structure, dict) else [(None, t) for t in model.inputs or ()]
    inputs = [
        {
            "key": key,
            "name": key or str(tensor.name).split(":")[0],
            "dtype": getattr(tensor.dtype, "name", tensor.dtype),
            "shape": [getattr(size, "value", size) for size in getattr(tensor, "_keras_shape", None) or tensor.shape],
        }
        for key, tensor in named
    ]
    layers = layers_of(model)
    return {
        "keras": keras_version(keras_for(job)),
        "inputs": inputs,
        "table_sizes": [int(layer.input_dim) for layer in layers if type(layer).__name__ == "Embedding"],
        "words": [str(w) for layer in layers if hasattr(layer, "get_vocabulary") for w in layer.get_vocabulary()[:50]],
    }


def predict(job: Job) -> Job:
    model, arrays = held["model"], [np.load(path, allow_pickle=False) for path in job["arrays"]]
    arrays = [tf.constant(array.astype(object)) if array.dtype.kind == "S" else array for array in arrays]
    for layer in layers_of(model):
        if getattr(layer, "stateful", False) and hasattr(layer, "reset_states"):
            layer.reset_states()
    keyed = {key: arrays[position] for position, key in enumerate(job["keys"]) if key}
    outputs = leaves(model.predict_on_batch(keyed or (arrays if len(arrays) > 1 else arrays[0])))
    files = [f"{job['prefix']}{position}.npy" for position in range(len(outputs))]
    for position, output in enumerate(map(np.asarray, outputs)):
        # An .npy file holds neither of these without pickling.
        np.save(files[position], output.astype({"O": "S", "V": "float32"}.get(output.dtype.kind, output.dtype)))
    return {"files": files}


def call_users_function(job: Job) -> Any:
    sys.path.insert(0, os.getcwd())
    is_file = job["module"].endswith(".py")
    if is_file:
        sys.path.insert(0, os.path.dirname(os.path.abspath(job["module"])))
    try:
        names = runpy.run_path(job["module"]) if is_file else vars(importlib.import_module(job["module"]))
        if not callable(names.get(job["function"])):
            raise LookupError(f"{job['module']} has no function {job['function']}")
        return names[job["function"]]()
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename]
        own = [frame for frame in frames if os.path.abspath(frame.filename).startswith(sys.path[0] + os.sep)]
        place = f" (line {own[-1].lineno} of {os.path.basename(own[-1].filename)})" if own else ""
        raise RuntimeError(f"{type(error).__name__}{place}: {error}") from error


def save_keras_like(model: Any, layout: str, prefix: str) -> str:
    if not model.built:
        raise RuntimeError("the model is not built, so it has no weights yet; call it once before returning it")
    is_keras_3 = hasattr(model, "stateless_call")
    if layout not in ("named", "positional") and not is_keras_3:
        model.save_weights(prefix)
        return prefix
    whole = prefix + (".h5" if layout == "named" else ".keras")
    with contextlib.suppress(Exception):  # A subclassed model, or a layer with no config, can only save weights.
        model.save(whole, include_optimizer=False) if layout == "named" else model.save(whole)
        return whole
    path = prefix + ("-weights.h5" if layout == "named" else ".weights.h5")
    if layout == "named" and is_keras_3:
        import h5py
        from keras.src.legacy.saving.legacy_h5_format import save_weights_to_hdf5_group

        with h5py.File(path, "w") as file:
            save_weights_to_hdf5_group(file, model)
    else:
        model.save_weights(path)
    return path


def build_model(job: Job) -> Job:
    """Calls the user's function, keeps its model for `restore_built`, and saves it as the checkpoint was saved."""
    graph = tf.Graph() if job["layout"] == "names" else v1.get_default_graph()
    with graph.as_default() if job["layout"] == "names" else contextlib.ExitStack():
        model, prefix = call_users_function(job), job["prefix"]
        if hasattr(model, "load_weights") and job["layout"] != "names":
            held["model"] = model
            return {"path": save_keras_like(model, job["layout"], prefix)}
        if isinstance(model, tf.train.Checkpoint.__mro__[1]) and job["layout"] != "names":
            root = held["model"] = model if isinstance(model, tf.train.Checkpoint) else tf.train.Checkpoint(root=model)
            return {"path": root.save(prefix) if job["has_save_counter"] else root.write(prefix)}
        graph = model if isinstance(model, tf.Graph) else getattr(model, "graph", v1.get_default_graph())
    with graph.as_default():
        if not v1.global_variables():
            raise RuntimeError(f"it returned {type(model).__name__} and made no variables; return the model")
        held["model"] = graph
        saver = held["saver"] = (v1.get_collection(v1.GraphKeys.SAVERS) or [None])[0] or v1.train.Saver()
        saver.export_meta_graph(prefix + ".meta")
    return {"path": prefix + ".meta"}


def restore_built(job: Job) -> Any:
    model = held["model"]
    if isinstance(model, tf.Graph):
        with v1.Session(graph=model) as session:
            return held["saver"].restore(session, job["weights"])
    if hasattr(model, "load_weights"):
        return load_keras_weights(model, job)
    model.restore(job["weights"]).expect_partial().assert_existing_objects_matched()
    return None


JOBS: List[Callable[[Job], Any]] = [
    read_checkpoint, load_graph, load_meta_graph, load_saved_model, load_keras, restore_names, restore_objects,
    freeze_keras, run_graph, open_keras, predict, build_model, restore_built,
]  # fmt: skip


def main() -> None:
    # The modules beside this file must not stand in for any that TensorFlow imports.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]
    # Whatever the model prints goes to the log, and only replies go to the caller.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def reply(function: Callable[..., Any], *arguments: Job) -> None:
        try:
            answer = function(*arguments) or {}
        except Exception as error:
            answer = {"error": type(error).__name__, "message": str(error)}
        print(json.dumps(answer), file=replies, flush=True)

    reply(import_tensorflow)
    jobs = {function.__name__: function for function in JOBS}
    for line in sys.stdin:
        job = json.loads(line)
        reply(jobs[job["job"]], job)


if __name__ == "__main__":
    main()
