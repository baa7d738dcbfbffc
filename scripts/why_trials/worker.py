"""Runs pieces of a user's program in one TensorFlow, and keeps what each printed as it failed.

Usage: worker.py JOBS.json RESULTS.json. A job is a folder and its pieces of code, which share their variables.
"""

import contextlib
import gc
import json
import linecache
import logging
import os
import shutil
import sys
import traceback
import warnings

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1 if hasattr(tf.compat, "v1") else tf


def helpers(keras, scopes):
    """What the pieces may use without importing it."""
    layers = keras.layers

    def dense_net(units=3, first=5):
        hidden = layers.Dense(first, activation="relu", input_shape=(4,), name="hidden")
        return keras.models.Sequential([hidden, layers.Dense(units, name="head")])

    def chain(shape, *stack):
        x = start = layers.Input(shape)
        for layer in stack:
            x = layer(x)
        return keras.models.Model(start, x)

    def backbone():
        stack = layers.Conv2D(4, 3, name="c1"), layers.BatchNormalization(name="bn"), layers.Conv2D(6, 3, name="c2")
        start = x = layers.Input((8, 8, 3))
        for layer in stack:
            x = layer(x)
        return keras.models.Model(start, x, name="base")

    def keep(model, *shape):
        """Stores what the model predicts, so that a fix can be held to the same numbers."""
        x = np.random.RandomState(0).rand(2, *shape).astype("float32")
        np.savez("truth.npz", x=x, y=model.predict(x, verbose=0))
        return model

    def same(model):
        truth = np.load("truth.npz")
        y = model(truth["x"]) if tf.executing_eagerly() else model.predict(truth["x"])
        y = next(iter(y.values())) if isinstance(y, dict) else y
        np.testing.assert_allclose(np.asarray(y), truth["y"], rtol=1e-4, atol=1e-5)

    def in_graph():
        if tf.executing_eagerly():
            scopes.enter_context(tf.Graph().as_default())

    def graph_net(scope="net", classes=3, dtype="float32"):
        in_graph()
        x = v1.placeholder(dtype, [None, 4], name="x")
        with v1.variable_scope(scope):
            hidden = tf.nn.relu(tf.matmul(x, v1.get_variable("w1", [4, 5], dtype)))
            return tf.identity(tf.matmul(hidden, v1.get_variable("w2", [5, classes], dtype)), name="y")

    def started():
        session = v1.Session()
        session.run(v1.global_variables_initializer())
        return session

    def restored(session, path, *names):
        for name in names:
            variable = next(v for v in v1.global_variables() if v.op.name == name)
            np.testing.assert_array_equal(session.run(variable), tf.train.load_variable(path, name))

    def export(y, path, tags=("serve",)):
        builder = v1.saved_model.builder.SavedModelBuilder(path)
        ends = {"x": y.graph.get_tensor_by_name("x:0")}, {"y": y}
        signatures = {"serving_default": v1.saved_model.signature_def_utils.predict_signature_def(*ends)}
        builder.add_meta_graph_and_variables(started(), list(tags), signatures)
        builder.save()

    def write(path, data):
        if os.path.dirname(path) and not os.path.isdir(os.path.dirname(path)):
            os.makedirs(os.path.dirname(path))
        with open(path, "wb") as file:
            file.write(data)

    def read(path):
        with open(path, "rb") as file:
            return file.read()

    def freeze(session, path, output="net/y"):
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, [output])
        write(path, frozen.SerializeToString())

    return dict(locals(), tf=tf, v1=v1, np=np, os=os, shutil=shutil, gc=gc)


class Log(logging.Handler):
    def __init__(self):
        logging.Handler.__init__(self, logging.WARNING)
        self.lines = []

    def emit(self, record):
        self.lines.append("WARNING:" + record.name + ":" + record.getMessage() + "\n")


def run(keras, pieces):
    """Which piece raised, if any, and what the last one that ran logged and raised."""
    keras.backend.clear_session()
    if not tf.executing_eagerly():
        v1.reset_default_graph()
    log = Log()
    with contextlib.ExitStack() as scopes:
        names = helpers(keras, scopes)
        for logger in map(logging.getLogger, ("tensorflow", "absl", "transformers")):
            logger.addHandler(log)
            scopes.callback(logger.removeHandler, log)
        for number, piece in enumerate(pieces):
            del log.lines[:]
            linecache.cache["main.py"] = len(piece), None, piece.splitlines(True), "main.py"
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always", UserWarning)
                try:
                    exec(compile(piece, "main.py", "exec"), names)
                except Exception as error:
                    # The first frame is this function's.
                    lines = traceback.format_exception(type(error), error, error.__traceback__.tb_next)
                    return {"raised": number, "printed": "".join(log.lines + lines)}
        log.lines += ["UserWarning: " + str(w.message) + "\n" for w in warned if w.category is UserWarning]
        return {"raised": None, "printed": "".join(log.lines)}


def main():
    with open(sys.argv[1]) as file:
        jobs = json.load(file)
    keras = __import__(os.environ["KERAS_MODULE"]) if os.environ.get("KERAS_MODULE") else tf.keras
    results = []
    for folder, pieces in jobs:
        os.chdir(folder)
        results.append(run(keras, pieces))
    with open(sys.argv[2], "w") as file:
        json.dump(results, file)


if __name__ == "__main__":
    main()
