"""Loads what `export --layout torch` writes into torch.nn modules, and compares their outputs with Keras's.

Needs torch, Keras 3 and tf_keras. Exit status 1 if an output differs.
"""

import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
import tf_keras
import torch
from safetensors.torch import load_file
from torch import nn

import ckptscope


def images(layers, x):
    x = layers.Conv2D(4, 3, name="conv")(x)
    x = layers.BatchNormalization(name="norm")(x)
    x = layers.PReLU(shared_axes=[1, 2], name="prelu")(x)
    x = layers.DepthwiseConv2D(2, depth_multiplier=2, name="depthwise_conv2d")(x)
    x = layers.SeparableConv2D(6, 2, depth_multiplier=2, name="separable")(x)
    x = layers.Conv2DTranspose(5, (2, 3), strides=2, name="up")(x)
    x = layers.BatchNormalization(scale=False, name="flat_norm")(layers.Flatten()(x))
    return layers.Dense(3, name="head")(layers.Dropout(0.5)(x))


def torch_images():
    modules = {
        "conv": nn.Conv2d(3, 4, 3),
        "norm": nn.BatchNorm2d(4, 1e-3),
        "prelu": nn.PReLU(4),
        "depthwise_conv2d": nn.Conv2d(4, 8, 2, groups=4),
        "separable": nn.ModuleDict(
            {"depthwise": nn.Conv2d(8, 16, 2, groups=8, bias=False), "pointwise": nn.Conv2d(16, 6, 1)}
        ),
        "up": nn.ConvTranspose2d(6, 5, (2, 3), 2),
        "flat_norm": nn.BatchNorm1d(5 * 6 * 9, 1e-3),
        "head": nn.Linear(5 * 6 * 9, 3),
    }

    def run(m, x):
        x = m.depthwise_conv2d(m.prelu(m.norm(m.conv(x.movedim(-1, 1)))))
        return m.head(m.flat_norm(m.up(m.separable.pointwise(m.separable.depthwise(x))).flatten(1)))

    return modules, run


def sequences(layers, x):
    x = layers.Conv1D(8, 2, name="conv")(layers.Embedding(9, 4, name="embedding")(x))
    x = layers.LayerNormalization(name="norm")(layers.MultiHeadAttention(2, 4, name="attention")(x, x))
    x = layers.Bidirectional(layers.LSTM(5, return_sequences=True), name="both")(x)
    x = layers.GRU(5, return_sequences=True, name="gru")(x)
    x = layers.SimpleRNN(5, return_sequences=True, name="rnn")(x)
    return layers.TimeDistributed(layers.Dense(5), name="square")(x)


def torch_sequences():
    modules = {
        "embedding": nn.Embedding(9, 4),
        "conv": nn.Conv1d(4, 8, 2),
        "attention": nn.MultiheadAttention(8, 2, batch_first=True),
        "norm": nn.LayerNorm(8, 1e-3),
        "both": nn.LSTM(8, 5, batch_first=True, bidirectional=True),
        "gru": nn.GRU(10, 5, batch_first=True),
        "rnn": nn.RNN(5, 5, batch_first=True),
        "square": nn.Linear(5, 5),
    }

    def run(m, x):
        x = m.conv(m.embedding(x.long()).mT).mT
        return m.square(m.rnn(m.gru(m.both(m.norm(m.attention(x, x, x)[0]))[0])[0])[0])

    return modules, run


def check(package, build, build_torch, x, path):
    rng = np.random.default_rng(0)
    start = package.Input(x.shape[1:], dtype=x.dtype.name)
    model = package.Model(start, build(package.layers, start))
    model.set_weights([rng.uniform(0.5 if "variance" in w.name else -0.6, 0.7, w.shape) for w in model.weights])
    (model.save_weights if path.suffix == ".ckpt" else model.save)(str(path))
    exported = path.with_name(path.name + ".safetensors")
    ckptscope.export(path, exported, layout="torch")
    modules, run = build_torch()
    (network := nn.ModuleDict(modules).eval()).load_state_dict(load_file(exported))
    with torch.no_grad():
        error = np.abs(run(network, torch.from_numpy(x)).numpy() - np.asarray(model(x))).max()
    difference = ckptscope.diff(path, exported)
    print(f"{path.name}: largest difference {error:.1e}. {difference.result.summary}")
    return error < 1e-4 and not difference.exit_status()


if __name__ == "__main__":
    pixels = np.random.default_rng(1).random((2, 7, 8, 3), "float32")
    words = np.random.default_rng(1).integers(9, size=(2, 6), dtype="int32")
    with tempfile.TemporaryDirectory() as folder:
        passed = [
            check(
                package,
                *case,
                Path(sys.argv[1] if sys.argv[1:] else folder) / f"{package.__name__}-{case[0].__name__}{ending}",
            )
            for package, endings in ((keras, (".keras", ".h5")), (tf_keras, (".h5", ".keras", "", ".ckpt")))
            for ending in endings
            # Only a config shows a Flatten.
            for case in [(sequences, torch_sequences, words), (images, torch_images, pixels)][: 1 + (ending != ".ckpt")]
        ]
    sys.exit(not all(passed))
