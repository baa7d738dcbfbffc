"""Saves one model of each family of keras.applications, with random weights: python applications.py FOLDER [NAME...]

Run it in TensorFlow 2.15. Appends to FOLDER/truth.jsonl, as generate.py does.
"""

import sys
from pathlib import Path

import numpy as np

from installed import VERSION, all_layers, clear_session, keras
from predicting import batch_for, predict, run_eagerly
from truth import append_row, read_rows

# The side of the smallest image that each takes.
FAMILIES = {
    "MobileNet": 32, "MobileNetV2": 32, "MobileNetV3Small": 32, "VGG16": 32, "ResNet50": 32, "ResNet50V2": 32,
    "EfficientNetB0": 32, "EfficientNetV2B0": 32, "DenseNet121": 32, "InceptionV3": 75, "Xception": 71,
    "RegNetX002": 32, "RegNetY002": 32, "ResNetRS50": 32, "NASNetMobile": 32, "ConvNeXtTiny": 32,
    "InceptionResNetV2": 75,
}  # fmt: skip


def calibrate(model, inputs):
    """Gives each layer the statistics of its real input. With the defaults, the signal dies out on the way."""
    random = np.random.RandomState(0)
    for layer in all_layers(model):
        name = type(layer).__name__
        if name == "BatchNormalization":
            layer.momentum = 0.0
        elif name == "Normalization" and layer.weights:
            layer.set_weights([random.uniform(-0.002, 0.002, 3), random.uniform(1e-5, 2e-5, 3), np.array(9)])
        for weight in [] if hasattr(layer, "layers") else layer.trainable_weights:
            if len(weight.shape) == 1:
                centre = 0.5 if "gamma" in weight.name or name == "LayerScale" else 0.0
                weight.assign(random.uniform(centre - 0.1, centre + 0.1, weight.shape))
            elif model.name == "vgg16":
                weight.assign(weight * 1.6)
    model(batch_for([dict(inputs[0], shape=[16] + inputs[0]["shape"][1:])]), training=True)
    for layer in all_layers(model):
        if type(layer).__name__ == "BatchNormalization":
            layer.momentum = 0.99


def make(folder, name):
    clear_session()
    keras.utils.set_random_seed(0)
    shape = (FAMILIES[name], FAMILIES[name], 3)
    top = {} if name == "NASNetMobile" else {"classifier_activation": None}
    model = getattr(keras.applications, name)(weights=None, input_shape=shape, classes=10, **top)
    inputs = [{"shape": [2, *shape], "dtype": "float32", "below": None, "key": None}]
    calibrate(model, inputs)
    model.save(folder / f"{name}.h5")
    run_eagerly(model)
    outputs = predict(model, inputs)
    first, second = np.reshape(outputs[0]["sample"], (2, -1))
    print(f"{name}: two images differ by {np.abs(first - second).max():.2g} in {np.abs(first).max():.2g}", flush=True)
    constructs = sorted({type(layer).__name__ for layer in all_layers(model)})
    return {"path": f"{name}.h5", "producer": VERSION, "inputs": inputs, "outputs": outputs, "constructs": constructs}


def main(folder, *names):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    done = {row["path"] for row in read_rows(folder)}
    for name in names or FAMILIES:
        if f"{name}.h5" not in done:
            append_row(folder, make(folder, name))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
