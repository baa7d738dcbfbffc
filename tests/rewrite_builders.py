"""Helpers for the tests of `rewrite`."""

import contextlib
from pathlib import Path

import numpy as np

import ckptscope

VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


def rewritten(path, output, **steps):
    """The path of the copy."""
    report = ckptscope.rewrite(path, output, **steps)
    assert (report.result.outcome, report.exit_status()) == ("written", 0), report
    return report.result.output


def refusal(path, output, **steps):
    """The error finding of a rewrite that left nothing behind."""
    report = ckptscope.rewrite(path, output, **steps)
    assert (report.result.outcome, report.exit_status()) == ("refused", 1), report
    assert not [*Path(output).parent.glob(Path(output).name + "*"), *Path(output).parent.glob(".ckptscope*")]
    return report.findings[0]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def values(path):
    """Of the numeric tensors."""
    return {name: t.sha256() for name, t in ckptscope.open(path).tensors.items() if t.is_numeric}


def nodes(path):
    return [node for graph in ckptscope.open(path).graphs for _, node in graph.iter_nodes()]


@contextlib.contextmanager
def session(tf, **config):
    with tf.Graph().as_default(), tf.compat.v1.Session(config=tf.compat.v1.ConfigProto(**config)) as running:
        yield running


def write_graph(graph, path, shapes=False):
    path.write_bytes(graph.as_graph_def(add_shapes=shapes).SerializeToString())
    return path


def run_graph(tf, path, fetches, feeds=None):
    with session(tf) as running:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(path).read_bytes()), name="")
        return running.run(fetches, feeds)


def serve_v1(tf, path, inputs):
    """Through the loader that TensorFlow Serving shares, which runs the graph's own restore op."""
    with session(tf) as running:
        signature = tf.compat.v1.saved_model.load(running, ["serve"], str(path)).signature_def["serving_default"]
        feeds = {signature.inputs[name].name: value for name, value in inputs.items()}
        return running.run({name: info.name for name, info in signature.outputs.items()}, feeds)


def network(tf, images, first):
    """Forward and backward through each kind of op that has a layout. Takes and gives channels first."""
    random, raw = np.random.RandomState(0), tf.raw_ops

    def weight(*shape):
        return tf.constant(random.rand(*shape), tf.float32)

    def axes(channels, *spatial, batch=1):
        return [batch, channels, *spatial] if first else [batch, *spatial, channels]

    def pairs(*spatial):
        return [number for pair in axes((0, 0), *spatial, batch=(0, 0)) for number in pair]

    flat = {"data_format": "NCHW" if first else "NHWC"}
    deep = {"data_format": "NCDHW" if first else "NDHWC"}
    weights = [weight(2, 3, 4, 4), weight(4), weight(4), weight(2, 2, 4, 1), weight(1, 2, 2, 4, 4)]
    with tf.GradientTape() as tape:
        tape.watch([images, *weights])
        x = images if first else tf.transpose(images, [0, 2, 3, 1])
        x = raw.Conv2D(
            input=x,
            filter=weights[0],
            strides=axes(1, 1, 2),
            padding="EXPLICIT",
            explicit_paddings=pairs((1, 0), (0, 2)),
            **flat,
        )
        x = raw.BiasAdd(value=x, bias=weights[1], **flat)
        x, mean, *_ = raw.FusedBatchNormV3(x=x, scale=weights[2], offset=weights[1], mean=[], variance=[], **flat)
        x = raw.DepthwiseConv2dNative(input=x, filter=weights[3], strides=[1] * 4, padding="SAME", **flat)
        x = raw.MaxPoolV2(input=x, ksize=axes(1, 1, 2), strides=axes(1, 1, 1), padding="SAME", **flat)
        x = raw.AvgPool(value=x, ksize=axes(1, 2, 1), strides=axes(1, 2, 1), padding="VALID", **flat)
        x = raw.Conv2DBackpropInput(
            input_sizes=axes(4, 4, 4, batch=2),
            filter=weights[0],
            out_backprop=x,
            strides=axes(1, 2, 1),
            padding="SAME",
            **flat,
        )
        x = raw.DepthToSpace(input=raw.SpaceToDepth(input=x, block_size=2, **flat) ** 2, block_size=2, **flat)
        x = raw.Conv3D(
            input=tf.expand_dims(x, 2 if first else 1),
            filter=weights[4],
            strides=axes(1, 1, 1, 2),
            padding="SAME",
            **deep,
        )
        x = raw.MaxPool3D(
            input=raw.BiasAdd(value=x, bias=weights[1], **flat),
            ksize=axes(1, 1, 2, 1),
            strides=[1] * 5,
            padding="VALID",
            **deep,
        )
        x = x if first else tf.transpose(x, [0, 4, 1, 2, 3])
        loss = tf.reduce_sum(tf.math.log(x) * weight(*x.shape))
    return [x, mean, *tape.gradient(loss, [images, *weights])]


def newer_ops(tf, x):
    raw, scale = tf.raw_ops, tf.constant([0.5, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        leaky = tf.nn.leaky_relu(x, 1.5) + tf.cast(tf.nn.leaky_relu(tf.cast(x, tf.float64), 0.1), tf.float32)
        normed = raw.FusedBatchNormV3(
            x=leaky, scale=scale, offset=scale, mean=scale, variance=scale, exponential_avg_factor=0.25
        )
        loss = tf.reduce_sum(normed.y**3)
    inferred = raw.FusedBatchNormV3(
        x=x, scale=scale, offset=scale, mean=scale, variance=scale, is_training=False, exponential_avg_factor=0.25
    )
    product = raw.MatMul(a=x[0, 0], b=x[1, 0], transpose_a=True, grad_a=True)
    batched = raw.BatchMatMulV3(x=x, y=x, Tout=tf.float32, adj_y=True)
    chosen = raw.SelectV2(condition=x > 0, t=x, e=leaky)
    words = raw.StaticRegexReplace(input=["aab", "b"], pattern="a", rewrite="c", replace_global=False)
    matches = tf.cast(raw.StaticRegexFullMatch(input=words, pattern="cab"), tf.float32)
    return [leaky, *normed[:3], inferred.y, product, batched, chosen, matches, tape.gradient(loss, x)]


def keras_3_model(tf):
    layers, inputs = tf.keras.layers, tf.keras.Input((4, 3))
    shared = layers.Dense(3)
    hidden = layers.Add()([shared(inputs), shared(layers.LeakyReLU(0.5)(inputs))])
    return tf.keras.Model(inputs, layers.LSTM(2)(layers.BatchNormalization()(layers.Dropout(0.5)(hidden))))
