"""Holds the steps that compute values against the installed TensorFlow, on every model in some folders.

    python scripts/value_trials.py ROWS.jsonl FOLDER...

Each TensorFlow 2 SavedModel and Keras model that loads here is rewritten with each step. The copy must load in the
same loader, hold the expected weights, and give the outputs of the original with those weights assigned. The second
save, for averaging and taking, has three times the weights. A model with code in it is left out. ROWS.jsonl gets a
row a trial, and a second run goes on where the first stopped.
"""

import collections
import json
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import tensorflow as tf
import tf_keras

import ckptscope

CODE = {"runs-code", "reads-files", "writes-files", "uses-network"}


def triple_hdf5(file):
    def triple(_, dataset):
        if isinstance(dataset, h5py.Dataset) and dataset.dtype.kind == "f":
            dataset[...] = 3 * dataset[...]
        elif isinstance(dataset, h5py.Dataset) and dataset.attrs.get("dtype") == "bfloat16":
            dataset[...] = (3 * dataset[...].view("bfloat16")).astype("bfloat16").view(dataset.dtype)

    with h5py.File(file, "r+") as opened:
        opened.visititems(triple)


def tripled(path, folder):
    """Another save of the same model, made without ckptscope."""
    other = folder / ("other" + path.suffix)
    if (path / "saved_model.pb").exists():
        reader = tf.train.load_checkpoint(str(path / "variables/variables"))
        dtypes = {n: dtype for n, dtype in reader.get_variable_to_dtype_map().items() if dtype != tf.variant}
        values = [tf.constant(reader.get_tensor(name), dtype) for name, dtype in dtypes.items()]
        values = [3 * value if value.dtype.is_floating else value for value in values]
        tf.raw_ops.SaveV2(
            prefix=str(other), tensor_names=[*dtypes], shape_and_slices=[""] * len(dtypes), tensors=values
        )
    elif path.is_dir():
        triple_hdf5(shutil.copytree(path, other) / "model.weights.h5")
    elif zipfile.is_zipfile(path):
        shutil.unpack_archive(path, folder / "unpacked", "zip")
        triple_hdf5(folder / "unpacked/model.weights.h5")
        Path(shutil.make_archive(folder / "other", "zip", folder / "unpacked")).rename(other)
    else:
        triple_hdf5(shutil.copyfile(path, other))
    return other


def example(shape, dtype):
    shape, dtype = [size or (8 if axis else 2) for axis, size in enumerate(shape)], tf.as_dtype(dtype)
    return tf.fill(shape, "a") if dtype == tf.string else tf.cast(np.random.RandomState(0).rand(*shape), dtype)


class SavedModel:
    def __init__(self, path):
        self.root = tf.saved_model.load(str(path))
        self.functions = [self.root.signatures[name] for name in sorted(self.root.signatures)]
        used = {id(variable) for function in self.functions for variable in function.variables}
        found = [node for node in tf.train.TrackableView(self.root).descendants() if isinstance(node, tf.Variable)]
        self.weights = [variable for variable in found if id(variable) in used or (not used and variable.trainable)]

    def run(self):
        specs = [function.structured_input_signature[1] for function in self.functions]
        feeds = [{k: example(s.shape if s.shape.rank else [], s.dtype) for k, s in own.items()} for own in specs]
        return [function(**feed) for function, feed in zip(self.functions, feeds, strict=True)]


class KerasModel:
    def __init__(self, package, path):
        self.model = package.models.load_model(str(path))
        self.weights = [weight for weight in self.model.weights if not hasattr(weight, "get_tensors")]
        metrics = {id(variable) for metric in self.model.metrics for variable in metric.variables}
        self.weights = [weight for weight in self.weights if id(weight) not in metrics]

    def run(self):
        feeds = [example(tensor.shape, tensor.dtype) for tensor in self.model.inputs]
        return self.model(feeds if len(feeds) > 1 else feeds[0])


LOADERS = {
    "tf.saved_model": SavedModel,
    "keras": lambda path: KerasModel(keras, path),
    "tf_keras": lambda path: KerasModel(tf_keras, path),
}


def values_of(loaded):
    return [np.array(weight) for weight in loaded.weights]


def is_float(value):
    return "float" in value.dtype.name


def averages_of(loaded):
    optimizer = getattr(getattr(loaded, "model", None), "optimizer", None)
    if not getattr(optimizer, "use_ema", False):
        return None
    optimizer.finalize_variable_values(loaded.model.trainable_variables)
    return values_of(loaded)


def steps(loaded, other):
    """Each step's arguments, and the weights that the copy must have."""
    weights = values_of(loaded)

    def mapped(function):
        return [function(value).astype(value.dtype) if is_float(value) else value for value in weights]

    def triple(value):
        return (3 * value).astype(value.dtype).astype("float64")

    yield "average", {"average_with": other}, mapped(lambda value: (value.astype("float64") + triple(value)) / 2)
    yield "take-from", {"take_from": other}, mapped(triple)
    for dtype in ("float16", "bfloat16"):
        yield dtype, {"cast": dtype}, mapped(lambda value: value.astype("float32").astype(dtype))  # noqa: B023
    if averages := averages_of(loaded):
        yield "use-ema", {"use_ema": True}, averages


def judge(original, copy, expected):
    def is_close(a, b, tolerance):
        if not is_float(a := np.asarray(a)):
            return np.array_equal(a, b)
        a, b = a.astype("float64"), np.asarray(b).astype("float64")
        return a.shape == b.shape and np.allclose(a, b, tolerance, tolerance, equal_nan=True)

    found = values_of(copy)
    if len(found) != len(expected) or not all(is_close(a, b, 1e-7) for a, b in zip(expected, found, strict=True)):
        return "other weights"
    for weight, value in zip(original.weights, expected, strict=True):
        weight.assign(value)
    try:
        outputs = tf.nest.flatten(original.run())
    except Exception:
        return "same weights"  # the original does not run on the example either
    is_same = all(is_close(a, b, 1e-4) for a, b in zip(outputs, tf.nest.flatten(copy.run()), strict=True))
    return "same weights and outputs" if is_same else "other outputs"


def trials(path, folder):
    if CODE & {finding.code for finding in ckptscope.audit(path).findings}:
        return
    other = None
    for loader, load in LOADERS.items():
        try:
            original = load(path)
        except Exception:
            continue
        if not any(map(is_float, values_of(original))):
            continue
        other = other or tripled(path, folder)
        for step, arguments, expected in steps(original, other):
            if loader == "tf_keras" and (path / "saved_model.pb").exists() and step != "float16":
                continue  # only a cast touches what Keras reads there, and its loader is slow
            row, output = {"loader": loader, "step": step}, folder / f"{step}{'' if path.is_dir() else path.suffix}"
            try:
                report = ckptscope.rewrite(path, output, force=True, **arguments)
                row["codes"] = [finding.code for finding in report.findings]
                is_refused = report.result.outcome == "refused"
                yield dict(row, outcome="refused" if is_refused else judge(original, load(output), expected))
            except Exception as error:
                yield dict(row, outcome="fails", error=f"{type(error).__name__}: {str(error).strip()[-400:]}")
        if loader == "keras":
            break


def models_in(root):
    for row in ckptscope.scan(root, workers=1).result.artifacts:
        if row.kind in ("saved_model", "keras_h5", "keras_zip", "keras_dir"):
            artifact = ckptscope.open(row.path)
            if artifact.is_whole and (artifact.object_graph or (artifact.keras and artifact.keras.config)):
                yield row.path


def main(journal, *roots):
    with open(journal, "a+", encoding="utf-8") as stream:
        stream.seek(0)
        rows = [json.loads(line) for line in stream]
        done = {row["path"] for row in rows}
        for path in (path for root in roots for path in models_in(root) if path not in done):
            with tempfile.TemporaryDirectory() as folder:
                found = list(trials(Path(path), Path(folder))) or [{"step": "", "outcome": "left out"}]
            rows += (found := [{"path": path, **row} for row in found])
            stream.writelines(json.dumps(row) + "\n" for row in found)
            stream.flush()
    print(len({row["path"] for row in rows if row["step"]}), "models")
    for (step, outcome), count in sorted(collections.Counter((row["step"], row["outcome"]) for row in rows).items()):
        print(f"{count:5} {step} {outcome}")


if __name__ == "__main__":
    main(*sys.argv[1:])
