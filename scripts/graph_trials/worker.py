"""Runs under one TensorFlow, in the trials' folder: worker.py write SEED... | worker.py try FOLDERS...

It skips what is done already, and exits with 3 if it stopped early to bound its memory and time.
"""

import glob
import json
import os
import random
import shutil
import sys
import time

import numpy as np
import tensorflow as tf

from tutorials import VERSION, v1

RELEASE = "{}.{}".format(*VERSION)
DEADLINE = time.time() + 150


def read(path, default=None):
    if not os.path.exists(path):
        return default
    with open(path) as source:
        return json.load(source)


def store(path, value):
    with open(path, "w") as sink:
        json.dump(value, sink, indent=1)


def write_all(seeds):
    import exports
    import stateful

    if VERSION >= (2, 0):
        v1.disable_eager_execution()
    for seed in stateful.MODELS if seeds == ["stateful"] else seeds:
        folder = f"{'stateful' if seed in stateful.MODELS else RELEASE}/{seed}"
        if os.path.exists(folder + "/case.json") or os.path.exists(folder + ".refused"):
            continue
        if time.time() > DEADLINE:
            return 3
        shutil.rmtree(folder, ignore_errors=True)
        os.makedirs(folder)
        try:
            dice = random.Random(f"{RELEASE} {seed}")
            case = stateful.write(seed, folder) if seed in stateful.MODELS else exports.write(dice, folder)
        except Exception as error:  # not every combination can be built
            shutil.rmtree(folder)
            store(folder + ".refused", str(error)[:300])
            continue
        feeds = {name: [value.dtype.name, value.tolist()] for name, value in case["feeds"].items()}
        store(folder + "/case.json", dict(case, path=folder + "/" + case["path"], feeds=feeds))
    return 0


def fed(dtype, value):
    """A dict has the shape of values to make up."""
    if not isinstance(value, dict):
        return np.array(value, object if dtype.startswith("str") else dtype)
    if dtype.startswith("str"):
        return np.full(value["shape"], "", object)
    return np.array(np.random.RandomState(0).uniform(0, 2 if "int" in dtype else 1, value["shape"])).astype(dtype)


def run(case, action):
    """With default settings. After import_meta_graph, the user initializes tables and local variables."""
    feeds = {name: fed(*value) for name, value in case["feeds"].items()}
    path, form, fetches = case["path"], case["form"], case.get("fetches")
    if form == "saved_model" and VERSION >= (2, 0) and action == "graph":
        loaded = tf.saved_model.load(path)
        results = loaded.signatures[case.get("signature", "serving_default")](
            **{k: tf.constant(v) for k, v in feeds.items()}
        )
        return [results[key].numpy() for key in case.get("keys") or sorted(results)]
    is_lenient = action == "reference"
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(allow_soft_placement=is_lenient)) as session:
        if form == "saved_model":
            meta = v1.saved_model.loader.load(session, case["tags"], path)
            signature = meta.signature_def[case.get("signature", "serving_default")]
            feeds = {signature.inputs[key].name: value for key, value in feeds.items()}
            fetches = [signature.outputs[key].name for key in case.get("keys") or sorted(signature.outputs)]
        elif form == "checkpoint":
            saver = v1.train.import_meta_graph(case.get("meta", path + ".meta"), clear_devices=is_lenient)
            if saver:
                saver.restore(session, path)
            session.run([v1.tables_initializer(), v1.local_variables_initializer()])
        else:
            with open(path, "rb") as source:
                tf.import_graph_def(v1.GraphDef.FromString(source.read()), name="")
            session.run(case.get("init", []))
        return session.run(fetches, feeds, options=v1.RunOptions(timeout_in_ms=20000))


def is_same(first, second):
    first, second = np.asarray(first), np.asarray(second)
    if first.dtype.kind in "OSU" or first.shape != second.shape:
        return first.shape == second.shape and np.array_equal(first.astype("S"), second.astype("S"))
    scale = np.abs(first[np.isfinite(first)].astype(float)).max() if np.isfinite(first).any() else 0
    return np.allclose(first, second, rtol=1e-3, atol=1e-4 + 1e-5 * scale, equal_nan=True)


def keep_reference(case):
    """The outputs that a copy has to give, which are those that two runs agree on."""
    first, again = run(case, "reference"), run(case, "reference")
    arrays = [np.array(one, "S") if np.asarray(one).dtype.kind == "O" else one for one in first]
    np.savez(case["reference"], **{str(n): one for n, one in enumerate(arrays) if is_same(first[n], again[n])})


def outcome(case, action):
    try:
        if action == "reference":
            return keep_reference(case)
        output = run(case, action)
    except Exception as error:
        text = " ".join(str(error).replace(sys.prefix, "ENV").split())
        return type(error).__name__ + ": " + (text if len(text) < 700 else text[:350] + " ... " + text[-350:])
    expected = dict(np.load(case["expected"])) if os.path.exists(case.get("expected", "")) else {}
    expected.update({"0": case["output"]} if "output" in case else {})
    differing = [number for number, values in expected.items() if not is_same(values, output[int(number)])]
    return "the outputs differ from the source's: " + ", ".join(differing) if differing else None


def actions(case):
    """A reference is taken with devices cleared, in the first release that runs the source."""
    found = ["graph", "graph_v1"] if case["form"] == "saved_model" and VERSION >= (2, 0) else ["graph"]
    return [*found, "reference"] if "reference" in case and not os.path.exists(case["reference"]) else found


def try_all(patterns):
    log = f"errors-{RELEASE}.json"
    errors = read(log, {})
    for case in map(read, sorted(path for pattern in patterns for path in glob.glob(pattern + "/case.json"))):
        done = errors.setdefault(case["path"], {})
        for action in actions(case):
            if action not in done:
                if time.time() > DEADLINE:
                    return 3
                done[action] = "the process died"
                store(log, errors)
                done[action] = outcome(case, action)
                store(log, errors)
    return 0


if __name__ == "__main__":
    sys.exit(write_all(sys.argv[2:]) if sys.argv[1] == "write" else try_all(sys.argv[2:]))
