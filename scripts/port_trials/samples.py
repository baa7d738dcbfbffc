"""Writes tests/data/ports/mixed: a tiny model with the layers that converters fold or split, and its ports."""

import shutil
from pathlib import Path

import numpy as np
import tf_keras as keras
from converters import CONVERTERS
from models import trained

OUTPUT = Path(__file__).resolve().parents[2] / "tests" / "data" / "ports" / "mixed"


def build():
    layers = keras.layers
    x = start = keras.Input((6, 6, 3), batch_size=1)
    x = layers.Conv2D(12, 3, name="first")(layers.Rescaling(1 / 127.5, -1)(x))
    x = layers.Conv2D(12, 3, padding="same", name="conv")(layers.ReLU()(x))
    x = layers.ReLU()(layers.BatchNormalization(name="norm")(x))
    x = layers.Reshape((4, 16))(layers.SeparableConv2D(16, 3, activation="relu", name="separable")(x))
    x = layers.LayerNormalization(name="layer_norm")(x + layers.MultiHeadAttention(2, 8, name="attention")(x, x))
    x = x + layers.Dense(16, activation="relu", name="square")(x)
    x = layers.Bidirectional(layers.LSTM(10, return_sequences=True), name="both")(x)
    return keras.Model(start, layers.Dense(9, name="head")(layers.Flatten()(x)))


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    model, rng = build(), np.random.default_rng(0)
    model.set_weights([trained(values, rng) for values in model.get_weights()])
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir()
    model.save(OUTPUT / "source.h5")
    for name in ("tflite-float16", "tflite-int8", "onnx"):
        port = OUTPUT / CONVERTERS[name](model, OUTPUT)
        port.rename(port.with_stem(name.rpartition("-")[2]))
