"""Makes seeded trials of `diff SOURCE PORT`: make.py FOLDER FIRST_SEED COUNT. A second run goes on where one stopped.

A trial plants one fault in a model and ports it with a real converter. Its folder holds the port, the model as it was
converted, against which the port is faithful, and the source without the fault. Needs tf_keras, tf2onnx and
tensorflowjs.
"""

import hashlib
import json
import shutil
import sys
from pathlib import Path

import keras
import numpy as np
import tf_keras
from converters import CONVERTERS
from models import MODELS, trained

KINDS = ("cnn", "lstm", "transformer", "mobilenet", "cnn", "lstm", "transformer")


def permuted(values, is_gated, rng):
    """A mistake that people make when they port by hand."""
    ways = {"reshaped instead of transposed": lambda: values.T.reshape(values.shape)}
    ways["outputs shuffled"] = lambda: np.roll(values, 1, -1 if values.shape[-1] > 1 else -2)
    if is_gated:
        ways["gates rotated"] = lambda: np.roll(values, values.shape[-1] // is_gated, -1)
    elif values.shape[-1] == values.shape[-2]:
        ways["transposed"] = lambda: values.swapaxes(-1, -2)
    if values.ndim == 4 and values.shape[0] > 1:
        ways["flipped"] = lambda: values[::-1, ::-1]
    how = list(ways)[-1] if rng.random() < 0.5 else rng.choice(list(ways))
    return how, ways[how]()


def plant(model, initial, source, converter, rng):
    """The fault, and the weights that get converted. An outlier is planted in the source too."""
    owners = {id(w): layer for layer in model.layers for w in layer.weights}
    layers = [owners[id(w)] for w in model.weights]
    kinds = [type(getattr(layer, "forward_layer", layer)).__name__ for layer in layers]
    kernels = [n for n, values in enumerate(initial) if values.ndim > 1 and values.std()]
    is_quantized = converter in ("tflite-dynamic", "tflite-int8")
    fault = str(rng.choice(["lost", "stale", "permuted", "ruined"][: 3 + is_quantized]))
    # A stale vector that is folded with others cannot be told from them by any means, so those are only ever lost.
    may_fold = "BatchNormalization" in kinds
    choices = {
        "lost": range(len(source)),
        "stale": kernels if may_fold else range(len(source)),
        "permuted": kernels,
        # The converter leaves smaller tensors, and the gates of recurrent layers in some forms, as floats.
        "ruined": [n for n in kernels if source[n].size >= 1024 * (4 if kinds[n] in ("LSTM", "GRU") else 1)],
    }[fault]
    number, converted, how = int(rng.choice(choices)), list(source), fault
    values = source[number]
    if fault == "lost":
        converted[number] = rng.normal(0, values.std(), values.shape) if number in kernels else initial[number]
    elif fault == "stale":
        converted[number] = values + rng.normal(0, rng.uniform(0.1, 0.4) * values.std(), values.shape)
    elif fault == "permuted":
        how, converted[number] = permuted(values, {"LSTM": 4, "GRU": 3}.get(kinds[number]), rng)
    else:
        values.flat[rng.integers(values.size)] = 1e4 * values.std()
    sha256 = hashlib.sha256(values.tobytes()).hexdigest()
    return {"fault": fault, "how": how, "weight": model.weights[number].name, "sha256": sha256}, converted


def make(seed, folder):
    rng = np.random.default_rng(seed)
    kind, converter = KINDS[seed // 7 % 7], list(CONVERTERS)[seed % 7]
    # TF.js has no layers model for Keras 3.
    package = tf_keras if converter == "tfjs-layers" or rng.random() < 0.5 else keras
    package.backend.clear_session()
    package.utils.set_random_seed(seed)
    model = MODELS[kind](package, rng)
    initial = model.get_weights()
    source = [trained(values, rng) for values in initial]
    truth, converted = plant(model, initial, source, converter, rng)
    ending = ".keras" if package is keras else str(rng.choice([".h5", ".ckpt"]))
    for name, weights in (("source", source), ("converted", converted)):
        model.set_weights(weights)
        (model.save_weights if ending == ".ckpt" else model.save)(str(folder / (name + ending)))
    truth.update(model=kind, converter=converter, keras=package.__name__, ending=ending)
    # A converter that crashes the process leaves this behind, and the next run moves on.
    (folder / "truth.json").write_text(json.dumps({**truth, "refused": "the converter crashed"}))
    try:
        truth["port"] = CONVERTERS[converter](model, folder)
    except Exception as error:
        truth["refused"] = f"{type(error).__name__}: {error}"[:500]
    (folder / "truth.json").write_text(json.dumps(truth))


if __name__ == "__main__":
    root, first, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    for seed in range(first, first + count):
        if not (root / str(seed) / "truth.json").exists():
            shutil.rmtree(root / str(seed), ignore_errors=True)
            (root / str(seed)).mkdir(parents=True)
            make(seed, root / str(seed))
