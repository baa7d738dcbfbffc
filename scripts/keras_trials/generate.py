"""Saves random models in the Keras of the Python that runs this: python generate.py FOLDER FIRST_SEED COUNT

Appends to FOLDER/truth.jsonl what each predicts, and which constructs it uses. A model is kept only if its
predictions would show a wrong copy. KERAS_BACKEND=theano works.
"""

import collections
import json
import os
import shutil
import sys

import numpy as np

from comparing import one_line
from dice import Dice
from installed import BACKEND, GENERATION, IS_EAGER, TENSORFLOW, VERSION
from predicting import predict, run_eagerly
from random_models import random_model, restore_defaults

LARGEST_OUTPUT = 300  # beyond this, rounding errors of the sums inside exceed the tolerance


def container_for(seed, constructs):
    dice = Dice([seed, 1])
    has_tables = any(name.endswith(("Lookup", "Vectorization")) for name in constructs)
    zipped = ["keras"] if GENERATION == 3 or TENSORFLOW >= (2, 13) else []
    if GENERATION == 3:
        return "keras" if has_tables else dice.pick("keras", "keras", "keras", "h5")
    if has_tables:
        return dice.pick("savedmodel", *zipped * 2)
    if IS_EAGER and dice.chance(0.07):
        return "savedmodel"
    return "json" if dice.chance(0.12) else dice.pick("h5", *zipped)


def files_for(seed, container):
    """The `path`, and perhaps the `weights`, of a row."""
    if container == "json":
        return {"path": "%d/model.json" % seed, "weights": "%d/weights.h5" % seed}
    return {"path": str(seed) if container == "savedmodel" else "%d.%s" % (seed, container)}


def save(model, path, weights=None, **options):
    if not weights:
        model.save(path, **options)
        return
    os.mkdir(os.path.dirname(path))
    with open(path, "w") as file:
        file.write(model.to_json())
    model.save_weights(weights)


def remove(folder, seed):
    shutil.rmtree(os.path.join(folder, str(seed)), ignore_errors=True)
    for suffix in (".h5", ".keras"):
        if os.path.exists(os.path.join(folder, str(seed) + suffix)):
            os.remove(os.path.join(folder, str(seed) + suffix))


def check_informative(outputs):
    values = np.concatenate([output["sample"] for output in outputs])
    if not np.all(np.abs(values) < LARGEST_OUTPUT):
        raise ValueError("the outputs are huge")
    if np.std(values) < 0.01:
        raise ValueError("the outputs are all alike")


def make(folder, seed):
    """Saves one model, and returns its row."""
    model, inputs, constructs, is_sparse = random_model(seed)
    container = container_for(seed, constructs)
    row = files_for(seed, container)
    paths = {key: os.path.join(folder, name) for key, name in row.items()}
    if container == "savedmodel" and TENSORFLOW >= (2, 4) and seed % 2 and not any("Lambda" in c for c in constructs):
        paths["save_traces"] = False  # several times as fast
        constructs.append("save_traces=False")
    run_eagerly(model)
    outputs = predict(model, inputs)
    check_informative(outputs)
    restore_defaults(model)
    save(model, **paths)
    row.update(producer=VERSION, backend=BACKEND, seed=seed, inputs=inputs, outputs=outputs, sparse=is_sparse)
    return dict(row, constructs=constructs + ["container:" + container])


def main(folder, first_seed, count):
    if not os.path.isdir(folder):
        os.makedirs(folder)
    truth, dropped = os.path.join(folder, "truth.jsonl"), collections.Counter()
    with open(truth, "a+") as file:
        file.seek(0)
        done = {json.loads(line)["seed"] for line in file}
    seeds = [seed for seed in range(first_seed, first_seed + count) if seed not in done]
    for seed in seeds:
        remove(folder, seed)
        try:
            row = make(folder, seed)
        except Exception as error:  # each generation refuses in its own way
            remove(folder, seed)
            dropped[one_line(error)[:200]] += 1
            continue
        with open(truth, "a") as file:
            file.write(json.dumps(row, sort_keys=True) + "\n")
    for reason, times in dropped.most_common(12):
        print("%4d dropped: %s" % (times, reason))
    print(
        "%s: kept %d of %d in %.0f CPU-seconds"
        % (folder, len(seeds) - sum(dropped.values()), len(seeds), sum(os.times()[:2]))
    )


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
