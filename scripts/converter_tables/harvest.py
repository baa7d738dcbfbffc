"""Writes ckptscope/releases/data/converters.json from the real converters: harvest.py WORK_FOLDER.

Needs TensorFlow, tf_keras, tensorflowjs, and `node` with @tensorflow/tfjs on NODE_PATH. Each outcome is kept in the
folder. Some ops crash the converter, so run it again until it ends.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import keras
import tensorflow as tf
import tensorflowjs
import tf_keras
from probes import AS_GRAPHS, INPUTS, layer_probes, op_probes
from tensorflowjs.converters import keras_h5_conversion

import ckptscope
from ckptscope.analyzers.compat.constructs import graph_constructs, keras_constructs, op_traits
from ckptscope.graphs.interface import find_interface
from ckptscope.keras.reading import read_model
from ckptscope.releases.converters import TABLES

WORK = Path(sys.argv[1])
_NAMED = re.compile(r"(?:TF Select ops|Custom ops): (.*)|'tf\.(\w+)' op")
_PLUMBING = ("Placeholder", "Const", "Identity", "NoOp")


def kept(name, compute):
    """A converter that crashes the process leaves the first record behind."""
    path = WORK / f"{name}.json"
    if not path.exists():
        path.write_text("null")
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def refusal(make_converter, flex=False):
    """None if it converts, else the ops that the error names."""
    try:
        converter = make_converter()
        if flex:
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
            converter._experimental_lower_tensor_list_ops = False
        converter.convert()
        return None
    except Exception as error:
        return sorted({op for found in _NAMED.findall(str(error)) for op in re.findall(r"\w+", " ".join(found))})


def outcome(make_converter, keys):
    named = refusal(make_converter)
    answer = "yes" if named is None else "flex" if refusal(make_converter, flex=True) is None else "no"
    return {"keys": sorted(set(keys)), "answer": answer, "named": named}


def traced(probes):
    specs = [tf.TensorSpec(*INPUTS[letter]) for letter, _ in probes]
    function = tf.function(lambda *inputs: [probe(x) for (_, probe), x in zip(probes, inputs)], autograph=False)
    return function.get_concrete_function(*specs)


def op_keys(probe):
    try:
        graph = traced([probe]).graph.as_graph_def()
    except Exception:
        return []
    return [" ".join((node.op, *op_traits(node, False))) for node in graph.node if node.op not in _PLUMBING]


def op_outcomes(probes, flex=False):
    """Many at once. Those with an op that the error names are set aside, and an error that names none halves them."""
    if not probes:
        return []
    named = refusal(lambda: tf.lite.TFLiteConverter.from_concrete_functions([traced([p for p, _ in probes])]), flex)
    if named is None:
        return [{"keys": keys, "answer": "flex" if flex else "yes", "named": None} for _, keys in probes]
    suspects = [entry for entry in probes if any(key.split()[0] in named for key in entry[1][-1:])]
    if not suspects and probes[1:]:
        return op_outcomes(probes[::2], flex) + op_outcomes(probes[1::2], flex)
    # One op can be refused for one dtype and taken for another, so each group has one dtype of an op.
    suspects = suspects or probes
    refused = [{"keys": keys, "answer": "no", "named": None} for _, keys in suspects]
    rest = op_outcomes([entry for entry in probes if entry not in suspects], flex)
    return rest + (refused if flex else op_outcomes(suspects, flex=True))


def surviving_outcomes(name, probes):
    """A group that crashed the last run is halved, until the op that does it stands alone."""
    rows = kept(name, lambda: op_outcomes(probes))
    if rows is None and probes[1:]:
        return surviving_outcomes(name + "a", probes[::2]) + surviving_outcomes(name + "b", probes[1::2])
    return rows or []


def all_op_outcomes():
    groups = {}
    for probe in op_probes():
        keys = op_keys(probe)
        if keys:
            op = keys[-1].split()[0]
            group = next(n for n in range(99) if op not in groups.setdefault((probe[0], n), {}))
            groups[probe[0], group][op] = probe, keys
    rows = (surviving_outcomes(f"ops-{a}{n}", list(group.values())) for (a, n), group in groups.items())
    return [{**row, "named": [row["keys"][-1].split()[0]]} for found in rows for row in found]


def layer_outcome(package, number, probe):
    shape, batch, dtype, apply = probe
    package.backend.clear_session()
    try:
        start = package.Input(shape, batch, dtype=dtype)
        model = package.Model(start, apply(start))
    except Exception:
        return None
    path = str(WORK / f"{package.__name__}-{number}")
    model.save(path + ".h5")
    keras_h5_conversion.save_keras_model(model, path) if package is tf_keras else convert_h5(path)
    keys = [construct.key for construct in keras_constructs(read_model(ckptscope.open(path + ".h5").keras))]
    found = {"tflite": outcome(lambda: tf.lite.TFLiteConverter.from_keras_model(model), keys), "tfjs": path}
    if type(model.layers[-1]).__name__ in AS_GRAPHS or found["tflite"]["answer"] != "yes":
        module = tf.Module()
        module.serve = tf.function(lambda x: model(x), input_signature=[tf.TensorSpec(start.shape, dtype)])
        module.held = list(module.serve.get_concrete_function().variables)
        tf.saved_model.save(module, path + "-saved", module.serve)
        constructs = graph_constructs(find_interface(ckptscope.open(path + "-saved").graph, path))
        keys = [construct.key for construct in constructs]
        found["graph"] = outcome(lambda: tf.lite.TFLiteConverter.from_saved_model(path + "-saved"), keys)
    return found


def convert_h5(path):
    tensorflowjs.converters.convert(["--input_format=keras", path + ".h5", path])


def table_of(rows):
    """A refusal goes to the constructs that the error names, else to those that nothing that passed has."""
    passed = {key for row in rows if row["answer"] == "yes" for key in row["keys"]}
    table = dict.fromkeys(passed, "yes")
    for row in sorted(rows, key=lambda row: len(set(row["keys"]) - passed)):
        new = [key for key in row["keys"] if key not in passed]
        named = [key for key in new if key.split()[0] in (row["named"] or ())]
        if row["answer"] != "yes" and not any(key in table for key in named or new):
            if named or len(new) == 1:
                table.update(dict.fromkeys(named or new, row["answer"]))
            else:
                print("unexplained:", row)
    return dict(sorted(table.items()))


def tfjs_rows(found):
    script = Path(__file__).with_name("load_layers.js")
    done = subprocess.run(["node", script, *(row["tfjs"] for row in found)], capture_output=True, check=True)
    errors = json.loads(done.stdout.splitlines()[-1])["errors"]
    return [
        {"keys": row["tflite"]["keys"], "answer": "no" if errors[row["tfjs"]] else "yes", "named": None}
        for row in found
    ]


def main():
    WORK.mkdir(parents=True, exist_ok=True)
    graph_rows = kept("ops", all_op_outcomes) if (WORK / "ops.json").exists() else all_op_outcomes()
    (WORK / "ops.json").write_text(json.dumps(graph_rows))
    tflite, tfjs = {"release": f"TensorFlow {tf.__version__}"}, {"release": f"TF.js {tensorflowjs.__version__}"}
    for generation, package in ((2, tf_keras), (3, keras)):
        found = [
            kept(f"{package.__name__}-{number}", lambda: layer_outcome(package, number, probe))  # noqa: B023
            for number, probe in enumerate(layer_probes(package))
        ]
        found = list(filter(None, found))
        graph_rows += [row["graph"] for row in found if "graph" in row]
        tflite[f"keras{generation}"] = table_of([row["tflite"] for row in found])
        loaded = tfjs_rows(found)
        # Where not even one model loads, it is the form of the config that is refused.
        is_read = any(row["answer"] == "yes" for row in loaded)
        tfjs[f"keras{generation}"] = table_of(loaded) if is_read else {"InputLayer": "no"}
    tflite["graph"] = table_of(graph_rows)
    lists = (json.loads(path.read_text()) for path in (Path(tensorflowjs.__file__).parent / "op_list").glob("*.json"))
    tfjs["graph"] = dict.fromkeys(sorted(op["tfOpName"] for ops in lists for op in ops), "yes")
    TABLES.write_text(json.dumps({"tflite": tflite, "tfjs": tfjs}, indent=0) + "\n")


if __name__ == "__main__":
    main()
