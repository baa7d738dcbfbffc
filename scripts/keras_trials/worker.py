"""Loads models in the Keras of this Python, and predicts: one JSON case a line in, one answer a line out.

A case has `path`, and may have `weights`, `inputs`, `compile`, `train`, `sparse`, `traced` and `own` (a model of the
generator's, whose Lambdas may run). An answer has `inputs` and `outputs`, or `error`.
"""

import json
import os
import sys

replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

from comparing import one_line  # noqa: E402
from installed import clear_session, keras, tf  # noqa: E402
from loading import load  # noqa: E402
from predicting import guess_inputs, predict, run_eagerly, train_one_step  # noqa: E402


def train(model, inputs, case):
    is_compiled = getattr(model, "optimizer", None) is not None and getattr(model, "loss", None) is not None
    if not is_compiled:
        model.compile("sgd", "mse")
    if not case.get("traced"):
        run_eagerly(model)
    train_one_step(model, inputs, is_compiled and case.get("sparse", "sparse" in str(model.loss).lower()))


def answer(case):
    stage = "load"
    try:
        clear_session()
        names = {"K": keras.backend, "tf": tf} if case.get("own") else None
        model = load(case["path"], case.get("weights"), case.get("compile", True), names)
        stage = "predict"
        if not case.get("traced"):
            run_eagerly(model)
        inputs = case.get("inputs") or guess_inputs(model)
        outputs = predict(model, inputs)
        stage = "train"
        if case.get("train") and model.trainable_weights:
            train(model, inputs, case)
        return {"inputs": inputs, "outputs": outputs}
    except Exception as error:
        return {"error": "%s: %s" % (stage, one_line(error))}


def reply(message):
    replies.write(json.dumps(message) + "\n")
    replies.flush()


if __name__ == "__main__":
    reply({})
    for line in iter(sys.stdin.readline, ""):
        reply(answer(json.loads(line)))
