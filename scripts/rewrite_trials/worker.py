"""Tries rewritten files in the running TensorFlow: PYTHON worker.py JOBS.json ANSWERS.json"""

import json
import os
import sys
import tempfile

import numpy as np
import tensorflow as tf

IS_TF2 = tf.__version__.startswith("2.")
v1 = tf if tf.__version__.startswith("1.12") else tf.compat.v1


def _session(job):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        inputs, outputs = {name: name + ":0" for name in job["inputs"]}, {name: name + ":0" for name in job["outputs"]}
        if os.path.isdir(job["path"]):
            signature = v1.saved_model.loader.load(session, ["serve"], job["path"]).signature_def["serving_default"]
            inputs = {name: signature.inputs[name].name for name in inputs}
            outputs = {name: signature.outputs[name].name for name in outputs}
        elif os.path.isfile(job["path"]):
            with open(job["path"], "rb") as file:
                v1.import_graph_def(v1.GraphDef.FromString(file.read()), name="")
        else:
            v1.train.import_meta_graph(job["path"] + ".meta").restore(session, job["path"])
            session.run(graph.get_collection("table_initializer"))
        return session.run(outputs, {inputs[name]: value for name, value in job["inputs"].items()})


def graph(job):
    if not (IS_TF2 and os.path.isdir(job["path"])):
        return _session(job)
    model = tf.saved_model.load(job["path"])
    function = model.signatures["serving_default"]
    inputs = {name: np.array(value, job.get("dtype")) for name, value in job["inputs"].items()}
    return function(**{n: tf.constant(v, "float32" if v.dtype == "float64" else None) for n, v in inputs.items()})


def keras(job):
    tf.keras.backend.clear_session()
    with tf.Graph().as_default() if not IS_TF2 else tf.name_scope(""):
        model = tf.keras.models.load_model(job["path"])
        (value,) = job["inputs"].values()
        return dict.fromkeys(job["outputs"], model.predict(np.array(value, job["dtype"]), verbose=0))


def saver(job):
    """The graph's own saver restores every variable, and saves the same keys again."""
    with tf.Graph().as_default(), v1.Session() as session, tempfile.TemporaryDirectory() as folder:
        imported = v1.train.import_meta_graph(job["path"] + ".meta", clear_devices=True)
        imported.restore(session, job["path"])
        unrestored = session.run(v1.report_uninitialized_variables(v1.global_variables()))
        again = imported.save(session, folder + "/again", write_meta_graph=False, write_state=False)
        keys = [{name for name, _ in tf.train.list_variables(prefix)} for prefix in (job["path"], again)]
        return {"unrestored": len(unrestored), "other_keys": len(keys[0] ^ keys[1])}


def translator(job, is_built=True):
    from translator import translate

    accuracy, logit = translate(tf.keras, tf.train.latest_checkpoint(job["path"]), is_built)
    return {"accuracy": accuracy, "first_logit": logit}


def unbuilt_translator(job):
    return translator(job, is_built=False)


def answer(job):
    try:
        got = globals()[job["use"]](job)
    except Exception as error:
        return {"outcome": "fails", "error": type(error).__name__ + ": " + str(error).strip()[:300]}
    got = {name: np.asarray(got[name], "float64") for name in job["outputs"]}
    is_same = all(
        got[name].shape == np.shape(want) and np.allclose(got[name], want, rtol=1e-4, atol=1e-4)
        for name, want in job["outputs"].items()
    )
    scalars = {name: round(float(value), 4) for name, value in got.items() if "translator" in job["use"]}
    return dict(scalars, outcome="same" if is_same else "differs")


if __name__ == "__main__":
    v1.enable_eager_execution()
    with open(sys.argv[1]) as jobs, open(sys.argv[2], "w") as answers:
        json.dump([answer(job) for job in json.load(jobs)], answers)
