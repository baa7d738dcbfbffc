"""Write the models planned for the running TensorFlow, or try all that were written: worker.py write|try NAME

Works in the current folder, and skips what is already done there. Each job runs in a fork, since some abort.
Under a NAME such as keras-3.4, only loading in Keras is tried.
"""

import glob
import importlib
import json
import os
import shutil
import signal
import sys

import graph_models  # noqa: F401
import keras_models  # noqa: F401
import numpy as np
from catalog import PLANNED, RELEASE, VERSION, numbers, tf, v1

X = numbers(2, 4)
SECONDS = 20  # of processor time: Keras 3 loops forever on some older files


def best_effort(compute):
    """The writer's output, or None for a model that its own writer cannot run."""
    try:
        return np.asarray(compute(), "float64").tolist()
    except (tf.errors.OpError, ValueError):
        return None


def write_graph(build, form):
    def weight(*shape):
        return v1.Variable(numbers(*shape), name="w")

    weight.keep = lambda resource: resource
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [2, 4], name="x")
        y = tf.identity(build(x, weight), name="y")
        saver, initializer = v1.train.Saver(save_relative_paths=True), v1.global_variables_initializer()
        tables = v1.tables_initializer() if v1.get_collection("table_initializer") else None
        pinned = v1.train.export_meta_graph()
        # The session runs without pins, and without the ops that need a GPU; the files keep both.
        config = v1.ConfigProto(allow_soft_placement=True, graph_options=v1.GraphOptions(place_pruned_graph=True))
        session = v1.Session(config=config)
        for op in graph.get_operations():
            op._set_device("")
        session.run([initializer, tables or []])
        output = best_effort(lambda: session.run(y, {x: X}))
        devices = {node.name: node.device for node in pinned.graph_def.node}
        if form == "ckpt":
            saver.save(session, "./model", write_meta_graph=False)
            path, message, graph_def = "model.meta", pinned, pinned.graph_def
        elif form in ("frozen", "text"):
            message = graph_def = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
            path = "graph.pb" if form == "frozen" else "graph.pbtxt"
        else:
            from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

            signature = v1.saved_model.signature_def_utils.predict_signature_def({"x": x}, {"y": y})
            builder = v1.saved_model.builder.SavedModelBuilder("model")
            options = {"signature_def_map": {"serving_default": signature}, "strip_default_attrs": form == "stripped"}
            builder.add_meta_graph_and_variables(session, ["serve"], main_op=tables, **options)
            path = os.fsdecode(builder.save())
            with open(path, "rb") as source:
                message = SavedModel.FromString(source.read())
            graph_def = message.meta_graphs[0].graph_def
    for node in graph_def.node:
        node.device = devices.get(node.name) or node.device
    with open(path, "wb") as sink:
        sink.write(str(message).encode() if form == "text" else message.SerializeToString())
    return path if form in ("frozen", "text") else "model", ["graph"], output


def write_module(build, _):
    module = tf.Module()

    def weight(*shape):
        if not hasattr(module, "w"):
            with tf.init_scope():
                module.w = tf.Variable(numbers(*shape))
        return module.w

    weight.keep = lambda resource: vars(module).get("kept") or setattr(module, "kept", resource) or resource
    spec = [tf.TensorSpec([2, 4], name="x")]
    module.serve = tf.function(lambda x: {"y": build(x, weight)}, input_signature=spec, autograph=False)
    output = best_effort(lambda: module.serve(X)["y"])
    tf.saved_model.save(module, "model", module.serve)
    return "model", ["graph"], output


def write_tensors(build, _):
    if VERSION < (2, 0):
        tf.enable_eager_execution()
    tf.train.Checkpoint(**{"v" + str(i): tf.Variable(value) for i, value in enumerate(build())}).write("./model")
    return "model", ["read"], None


def write_keras(build, form):
    keras = importlib.import_module("tf_keras") if form.startswith("tf_keras") else tf.keras
    if form == "objects" and VERSION < (2, 0):
        tf.enable_eager_execution()
    x = keras.layers.Input((4,), name="x")
    built = build(keras, x)
    y, settings = built if isinstance(built, tuple) else (built, None)
    model = y if isinstance(y, keras.Model) else keras.models.Model(x, y)
    if form == "objects":
        tf.train.Checkpoint(model=model).save("./model")
        return "model-1", [], None
    if settings:
        model.compile(**settings)
        model.train_on_batch(X, np.eye(2, dtype="float32"))
    path = "model" if form == "keras_saved" else "model.h5" if form.endswith("h5") else "model.keras"
    model.save(path, **({"save_format": "keras_v3"} if form == "zip" and VERSION == (2, 12) else {}))
    actions = ["keras", "tf_keras"] + ["graph"] * (form == "keras_saved")
    return path, actions, model.predict_on_batch(X)


def write(build, form, folder):
    os.makedirs(folder)
    os.chdir(folder)
    others = {"module": write_module, "tensors": write_tensors}
    writer = write_keras if build.__module__ == "keras_models" else others.get(form, write_graph)
    path, actions, output = writer(build, form)
    output = None if output is None else np.asarray(output, "float64").tolist()
    with open("case.json", "w") as sink:
        json.dump({"path": folder + "/" + path, "form": form, "actions": actions, "output": output}, sink)


def run_graph(path, form):
    is_saved_model = os.path.isdir(path)
    if is_saved_model and VERSION >= (2, 0):
        loaded = tf.saved_model.load(path)
        return next(iter(loaded.signatures["serving_default"](x=tf.constant(X)).values()))
    with tf.Graph().as_default(), v1.Session() as session:
        x, y = "x:0", "y:0"
        if is_saved_model:
            signature = v1.saved_model.loader.load(session, ["serve"], path).signature_def["serving_default"]
            x, y = signature.inputs["x"].name, next(iter(signature.outputs.values())).name
        elif form == "ckpt":
            v1.train.import_meta_graph(path + ".meta").restore(session, path)
        else:
            from google.protobuf import text_format

            with open(path, "rb") as source:
                data = source.read()
            graph_def = text_format.Merge(data, v1.GraphDef()) if form == "text" else v1.GraphDef.FromString(data)
            tf.import_graph_def(graph_def, name="")
        return session.run(y, {x: X})


def try_once(case, action):
    if action == "read":
        reader = v1.train.NewCheckpointReader(case["path"])
        for name in reader.get_variable_to_shape_map():
            reader.get_tensor(name)
        return
    if action == "graph":
        output = run_graph(case["path"], case["form"])
    else:
        keras = tf.keras if action == "keras" else importlib.import_module("tf_keras")
        output = keras.models.load_model(case["path"]).predict_on_batch(X)
    if case["output"] is not None and not np.allclose(output, case["output"], rtol=1e-3, atol=1e-4):
        raise AssertionError("the output differs from the writer's")


def in_fork(job, *arguments):
    """None if the job ends well, else why not."""
    reading, writing = os.pipe()
    pid = os.fork()
    if pid == 0:
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            job(*arguments)
        except Exception as error:
            text = " ".join(str(error).replace(sys.prefix, "ENV").replace(sys.base_prefix, "PYTHON").split())
            text = text if len(text) < 500 else text[:250] + " ... " + text[-250:]
            os.write(writing, (type(error).__name__ + ": " + text).encode())
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        error = pipe.read()
    status = os.waitpid(pid, 0)[1]
    return f"the process died with status {status}" if status else error or None


def write_all(_):
    for build, form in PLANNED:
        folder = f"{RELEASE}/{build.__name__}_{form}"
        error = None if os.path.exists(folder) else in_fork(write, build, form, folder)
        if error:
            print("could not write", folder, error, flush=True)
            shutil.rmtree(folder)


def try_all(consumer):
    log, is_keras = f"errors-{consumer}.json", consumer.startswith("keras-")
    errors = {}
    if os.path.exists(log):
        with open(log) as source:
            errors = json.load(source)
    if VERSION >= (2, 16) and not is_keras:
        importlib.import_module("tf_keras")
    for name in sorted(glob.glob("*/*/case.json")):
        with open(name) as source:
            case = json.load(source)
        done = errors.setdefault(case["path"], {})
        for action in (action for action in case["actions"] if action == "keras" or not is_keras):
            if action not in done and (action != "tf_keras" or VERSION >= (2, 16)):
                done[action] = in_fork(try_once, case, action)
    with open(log, "w") as sink:
        json.dump(errors, sink, indent=1)


if __name__ == "__main__":
    tf.keras.layers.Dense  # noqa: B018 - Keras loads lazily; do it once, before the forks
    {"write": write_all, "try": try_all}[sys.argv[1]](sys.argv[2])
