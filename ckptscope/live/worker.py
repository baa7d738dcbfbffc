"""Does jobs in whichever TensorFlow its interpreter has: one JSON line in, one JSON line out.

This file stands alone and runs on Python 3.6, since TensorFlow 1.12 needs that. Every path in a job is local.
"""

import json
import os
import sys
from typing import Any, Callable, Dict, List

Job = Dict[str, Any]
tf: Any = None
v1: Any = None
np: Any = None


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


def load_keras(job: Job) -> Any:
    if not job.get("weights"):
        tf.keras.models.load_model(job["path"])
        return None
    model = tf.keras.models.load_model(job["path"], compile=False)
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


JOBS: List[Callable[[Job], Any]] = [
    read_checkpoint, load_graph, load_meta_graph, load_saved_model, load_keras, restore_names, restore_objects,
    freeze_keras, run_graph,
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
