"""The four kinds of model that the trials port, in either Keras, with weights that look trained."""

import numpy as np


def cnn(keras, rng):
    layers, width = keras.layers, int(rng.choice([12, 16, 24]))
    x = start = keras.Input((12, 12, 3), batch_size=1)
    if rng.random() < 0.4:
        x = layers.Rescaling(1 / 127.5, -float(rng.integers(2)))(x)
    x = layers.Conv2D(width, 3, activation="relu")(x)
    x = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(width, 3, padding="same")(x)))
    x = layers.SeparableConv2D(2 * width, 3, activation="relu")(x)
    x = layers.MaxPooling2D()(layers.BatchNormalization()(x))
    x = layers.Dense(40, activation="relu")(layers.Flatten()(x))
    if rng.random() < 0.5:
        x = layers.BatchNormalization()(x)
    x = layers.Dense(40)(x)
    x = layers.ReLU()(layers.BatchNormalization()(x) if rng.random() < 0.5 else x)
    return keras.Model(start, layers.Dense(10)(x))


def mobilenet(keras, rng):
    start = keras.Input((32, 32, 3), batch_size=1)
    return keras.applications.MobileNetV2(input_tensor=start, alpha=0.35, weights=None, classes=10)


def lstm(keras, rng):
    layers, units = keras.layers, int(rng.choice([32, 40]))
    x = start = keras.Input((6, 36), batch_size=1)
    first = layers.LSTM(units, return_sequences=True)
    x = (layers.Bidirectional(first) if rng.random() < 0.3 else first)(x)
    x = (layers.GRU if rng.random() < 0.3 else layers.LSTM)(units)(x)
    return keras.Model(start, layers.Dense(5)(x))


def transformer(keras, rng):
    layers, width = keras.layers, int(rng.choice([32, 48]))
    start = keras.Input((8,), batch_size=1, dtype="int32")
    x = layers.Embedding(50, width)(start)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, width // 4)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(2 * width, activation="relu")(x)))
    return keras.Model(start, layers.Dense(3)(layers.GlobalAveragePooling1D()(x)))


MODELS = {build.__name__: build for build in (cnn, mobilenet, lstm, transformer)}


def trained(initial, rng):
    """Kernels get heavier tails than their initializer's, and vectors leave their zeros and ones."""
    if initial.std():
        return (initial + rng.laplace(0, 0.5 * initial.std(), initial.shape)).astype("float32")
    spread = rng.normal(0, 0.25, initial.shape)
    return (np.exp(spread) if initial.any() else spread).astype("float32")
