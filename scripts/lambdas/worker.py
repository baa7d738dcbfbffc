"""Runs in a real Keras. `record` saves a model for each case with its outputs; `check` runs converted copies."""

import json
import os
import re
import sys

import cases
import numpy as np
import tensorflow as tf

if os.environ.get("STANDALONE") or os.environ.get("KERAS_BACKEND"):
    import keras
else:
    keras = tf.keras
IS_KERAS_3 = hasattr(keras, "ops")
NAMES = {
    "K": keras.backend,
    "tf": tf,
    "np": np,
    "keras": keras,
    "ops": getattr(keras, "ops", None),
    "__name__": "__main__",
}


def inputs_of(text):
    return [name for name in cases.INPUTS if re.search(rf"(?<![.\w]){name}\b(?!=)", text)]


def values_of(text):
    random, values = np.random.RandomState(0), []
    for name in inputs_of(text):
        shape, dtype = cases.INPUTS[name]
        sizes = [3] + [size or 5 + axis for axis, size in enumerate(shape)]
        high = 4 if dtype == "int32" else 256
        values.append(
            (random.uniform(-1, 1, sizes) if dtype == "float32" else random.randint(0, high, sizes)).astype(dtype)
        )
    return values


def build(text, form):
    names = inputs_of(text)
    inputs = [keras.Input(cases.INPUTS[name][0], dtype=cases.INPUTS[name][1]) for name in names]
    if form == "operators":
        return keras.Model(inputs, eval(text, dict(NAMES, **dict(zip(names, inputs)))))
    scope = dict(NAMES)
    exec(compile("def f(inputs):\n {} = inputs\n return {}".format(", ".join(names), text), "model.py", "exec"), scope)
    scope["f"].__name__ = "<lambda>"
    return keras.Model(inputs, keras.layers.Lambda(scope["f"])(inputs if len(inputs) > 1 else inputs[0]))


def outputs_of(model, text):
    values = values_of(text)
    values = values if len(values) > 1 else values[0]
    if IS_KERAS_3 and keras.backend.backend() == "jax":
        result = model.predict_on_batch(values)
    elif tf.executing_eagerly():
        result = model(tf.nest.map_structure(tf.constant, values))
    else:
        result = keras.backend.function(model.inputs, model.outputs)(values_of(text))
    return [np.asarray(output).astype("float64") for output in tf.nest.flatten(result)]


def record(case):
    model = build(case["text"], case["form"])
    np.savez(case["truth"], *outputs_of(model, case["text"]))
    model.save(case["path"])


def check(case):
    with np.load(case["truth"]) as stored:
        wanted = [stored[f"arr_{place}"] for place in range(len(stored.files))]
    found = outputs_of(keras.models.load_model(case["copy"], compile=False), case["text"])
    if [each.shape for each in found] != [each.shape for each in wanted]:
        raise ValueError("other shapes")
    for got, want in zip(found, wanted):
        if not np.allclose(got, want, rtol=1e-4, atol=2e-5, equal_nan=True):
            raise ValueError(f"other numbers, by up to {np.abs(got - want).max():g}")


def main():
    job = {"record": record, "check": check}[sys.argv[1]]
    problems = {}
    for case in json.load(sys.stdin):
        try:
            job(case)
        except Exception as error:
            problems[case["path"]] = "{}: {}".format(type(error).__name__, " ".join(str(error).split())[:300])
        if not tf.executing_eagerly():
            keras.backend.clear_session()
    print("\n" + json.dumps(problems))


if __name__ == "__main__":
    main()
