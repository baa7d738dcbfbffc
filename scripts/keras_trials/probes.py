"""Saves models with one construct each, in the Keras of this Python: python probes.py FOLDER FIRST_SEED COUNT

A random model that a release refuses is no evidence for the other layers in it, so these try each layer, way of
connecting and compile setting alone. A seed is kept only if it brings something new, and is saved in every container.
"""

import json
import os
import sys

import numpy as np

import architectures
from compiling import compile_randomly
from generate import check_informative
from installed import BACKEND, GENERATION, IS_EAGER, TENSORFLOW, VERSION, clear_session, keras
from predicting import predict, run_eagerly, train_one_step
from random_models import randomize_weights, restore_defaults
from recipes import Recipe, SequentialRecipe, new_input
from wiring import Builder


def one_layer(b):
    shape, description, first = architectures.source(b)
    start = new_input(shape, description["dtype"])
    x = architectures.through(b, start, first)
    if first or b.chance(0.6):
        return keras.models.Model(start, b.step(x)[0]), [description]
    how = b.pick("input_shape", "InputLayer", "deferred")
    return architectures.finished(b, b.make(SequentialRecipe(b.chain(x, 1)[1], shape, how)), [description])


def one_block(b):
    shape = architectures.float_shape(b)
    start = new_input(shape)
    return architectures.functional_model(b, [start], [architectures.described(shape)], [b.block(start)])


def compiled(b):
    model = b.make(SequentialRecipe([Recipe("Dense", units=3, activation="softmax")], (2,), "input_shape"))
    return model, [architectures.described((2,))], compile_randomly(b, model)


KINDS = [one_layer] * 11 + [one_block] * 4 + [compiled] * 4 + [architectures.preprocessing] * IS_EAGER


def containers(seed):
    zipped = [".keras"] if GENERATION == 3 or TENSORFLOW >= (2, 13) else []
    return [".h5"] + zipped + ([""] if GENERATION == 2 and IS_EAGER and seed % 12 == 0 else [])


def make(folder, seed, seen):
    clear_session()
    b = Builder(seed, 0)
    b.has_lambdas, b.has_slashes = False, False
    built = b.pick(*KINDS)(b)
    model, inputs = built[:2]
    if b.constructs <= seen:
        return
    run_eagerly(model)
    if built[2:] and b.chance(0.5):
        train_one_step(model, inputs, built[2])
    randomize_weights(model, b.random)
    outputs = predict(model, inputs)
    check_informative(outputs)
    restore_defaults(model)
    seen |= b.constructs
    for suffix in containers(seed):
        row = {"path": str(seed) + suffix, "producer": VERSION, "backend": BACKEND, "seed": seed}
        try:
            model.save(os.path.join(folder, row["path"]))
        except Exception:  # not every layer goes into every container
            continue
        row.update(inputs=inputs, outputs=outputs, constructs=sorted(b.constructs))
        with open(os.path.join(folder, "truth.jsonl"), "a") as file:
            file.write(json.dumps(row, sort_keys=True) + "\n")


def main(folder, first_seed, count):
    np.seterr(all="ignore")
    os.makedirs(folder)
    seen = set()
    for seed in range(first_seed, first_seed + count):
        try:
            make(folder, seed, seen)
        except Exception:  # each generation refuses in its own way
            continue
    print("%s: %d constructs in %.0f CPU-seconds" % (folder, len(seen), sum(os.times()[:2])))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
