"""Small models, each with one op or one layer, that the real converters are tried on."""

import inspect
from functools import partial

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

IMAGE, SEQUENCE, CUBE, VECTOR = (8, 8, 4), (6, 4), (4, 4, 4, 2), (6,)
_BY_RANK = {"1D": SEQUENCE, "2D": IMAGE, "3D": CUBE}
_FIRST = {"data_format": "channels_first"}
ACTIVATIONS = "relu relu6 sigmoid hard_sigmoid tanh softmax softplus softsign elu selu gelu swish silu mish exponential"


def layer_probes(keras):
    """The shape of the input, and a function of it that applies one layer. What this Keras lacks raises there."""

    def one(shape, kind, *args, batch=None, dtype="float32", inputs=1, **kwargs):
        def apply(x):
            return getattr(keras.layers, kind)(*args, **kwargs)([x] * inputs if inputs > 1 else x)

        return shape, batch, dtype, apply

    layers = keras.layers
    yield one(VECTOR, "Dense", 3)
    yield VECTOR, None, "float32", lambda x: layers.Dense(3, dtype="mixed_float16")(x)
    yield VECTOR, None, "float32", lambda x: layers.Dense(3, dtype="mixed_bfloat16")(x)
    for activation in ACTIVATIONS.split():
        yield one(VECTOR, "Activation", activation)
    for regularizer in ("l1", "l2", "l1_l2"):
        yield one(VECTOR, "Dense", 3, kernel_regularizer=regularizer)
    for names in (
        ("he_normal", "he_uniform"),
        ("glorot_normal", "lecun_normal"),
        ("random_normal", "truncated_normal"),
    ):
        yield one(VECTOR, "Dense", 3, kernel_initializer=names[0], bias_initializer=names[1])
    scaling, constant = keras.initializers.VarianceScaling(), keras.initializers.Constant(0.1)
    yield one(VECTOR, "Dense", 3, kernel_initializer=scaling, bias_initializer=constant, kernel_constraint="max_norm")
    for rank, shape in _BY_RANK.items():
        yield one(shape, f"Conv{rank}", 4, 2)
        for kind in ("MaxPooling", "AveragePooling", "GlobalMaxPooling", "GlobalAveragePooling", "ZeroPadding"):
            yield one(shape, kind + rank)
        yield one(shape, f"UpSampling{rank}")
        yield one(shape, f"Cropping{rank}", 1)
        yield one(shape, f"Conv{rank}Transpose", 4, 2)
    for rank in ("1D", "2D"):
        yield one(_BY_RANK[rank], f"SeparableConv{rank}", 4, 2)
        yield one(_BY_RANK[rank], f"DepthwiseConv{rank}", 2)
        yield one(_BY_RANK[rank], f"Conv{rank}", 4, 2, dilation_rate=2)
        yield one(_BY_RANK[rank], f"SpatialDropout{rank}", 0.1)
    yield one(IMAGE, "Conv2D", 4, 2, groups=2)
    for kind, args in (("Conv2D", (4, 2)), ("DepthwiseConv2D", (2,)), ("MaxPooling2D", ()), ("AveragePooling2D", ())):
        yield one(IMAGE, kind, *args, **_FIRST)
    for kind in ("Flatten", "GlobalAveragePooling2D"):
        yield one(IMAGE, kind, **_FIRST)
    for kind in ("BatchNormalization", "LayerNormalization", "UnitNormalization", "Flatten", "ReLU", "LeakyReLU"):
        yield one(IMAGE, kind)
    for kind in ("PReLU", "ELU", "Softmax", "RandomFlip", "Masking"):
        yield one(IMAGE, kind)
    for kind in ("Dropout", "GaussianNoise", "Rescaling", "RandomRotation", "RandomZoom"):
        yield one(IMAGE, kind, 0.1)
    yield one(IMAGE, "GroupNormalization", 2)
    yield one(IMAGE, "Normalization", mean=0.5, variance=2.0)
    yield one(IMAGE, "Resizing", 4, 4)
    yield one(IMAGE, "Reshape", (64, 4))
    yield one(SEQUENCE, "Permute", (2, 1))
    yield one(VECTOR, "RepeatVector", 2)
    for kind in ("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate", "Attention"):
        yield one(SEQUENCE, kind, inputs=2)
    yield one(VECTOR, "Dot", 1, inputs=2)
    yield SEQUENCE, None, "float32", lambda x: layers.MultiHeadAttention(2, 2)(x, x)
    yield SEQUENCE, None, "float32", lambda x: layers.TimeDistributed(layers.Dense(2))(x)
    for mask_zero in (False, True):
        yield one(VECTOR, "Embedding", 9, 2, dtype="int32", mask_zero=mask_zero)
    for batch in (1, None):
        for kind in ("LSTM", "GRU", "SimpleRNN"):
            yield one(SEQUENCE, kind, 3, batch=batch)
        yield one(SEQUENCE, "GRU", 3, batch=batch, reset_after=False)
        yield one(CUBE, "ConvLSTM2D", 2, 2, batch=batch)
    yield SEQUENCE, 1, "float32", lambda x: layers.Bidirectional(layers.LSTM(3))(x)


# Those that are also exported and converted as a graph, for the ops that no single call below reaches.
AS_GRAPHS = ("LSTM", "GRU", "SimpleRNN", "Embedding", "BatchNormalization", "LayerNormalization", "MultiHeadAttention")

# An op probe takes one input, which the name of its parameter picks.
INPUTS = {
    "x": ((1, *IMAGE), "float32"),
    "c": ((1, *CUBE), "float32"),
    "m": ((4, 4), "float32"),
    "h": ((1, *IMAGE), "float16"),
    "i": ((4,), "int32"),
    "n": ((4,), "int64"),
    "b": ((4,), "bool"),
    "s": ((4,), "string"),
}


def _ones(*shape, dtype="float32"):
    return tf.fill(shape, tf.constant(2, dtype))


_MOVING = [
    lambda t: tf.reshape(t, [-1, 2]),
    lambda t: tf.transpose(tf.expand_dims(t, 0)),
    lambda t: tf.squeeze(t[None], 0),
    lambda t: tf.concat([t, t], 0),
    lambda t: tf.stack([t, t]),
    lambda t: tf.unstack(t)[0],
    lambda t: tf.split(t, 2, -1)[0],
    lambda t: tf.split(t, [1, 3], -1)[0],
    lambda t: tf.slice(t, [0] * t.shape.rank, [1] * t.shape.rank),
    lambda t: tf.tile(t, [2] * t.shape.rank),
    lambda t: tf.gather(t, [0]),
    lambda t: tf.gather_nd(t, [[0]]),
    lambda t: tf.pad(t, [[1, 1]] * t.shape.rank),
    lambda t: tf.reverse(t, [0]),
    lambda t: tf.broadcast_to(t, [2, *t.shape]),
    lambda t: tf.raw_ops.Shape(input=t),
    lambda t: tf.fill([2], tf.reshape(t, [-1])[0]),
    lambda t: tf.where(t == t[::-1], t, t[::-1]),
    lambda t: tf.raw_ops.Select(condition=t == t[::-1], x=t, y=t[::-1]),
    *(lambda t, to=to: tf.cast(t, to) for to in ("float32", "int32", "int64", "bool", "uint8")),
    *(lambda t, f=f: f(t, -1) for f in (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod)),
    *(lambda t, f=f: f(t, -1) for f in (tf.argmax, tf.argmin, tf.cumsum, tf.math.cumprod)),
]
_WINDOWED = [
    lambda t, f: tf.nn.conv2d(t, _ones(2, 2, t.shape[f.index("C")], 4, dtype=t.dtype), 1, "SAME", f),
    lambda t, f: tf.nn.depthwise_conv2d(t, _ones(2, 2, t.shape[f.index("C")], 1, dtype=t.dtype), [1] * 4, "SAME", f),
    lambda t, f: tf.nn.conv2d_transpose(
        t, _ones(2, 2, *[t.shape[f.index("C")]] * 2, dtype=t.dtype), t.shape, 1, data_format=f
    ),
    lambda t, f: tf.nn.max_pool2d(t, 2, 2, "SAME", f),
    lambda t, f: tf.nn.avg_pool2d(t, 2, 2, "SAME", f),
    lambda t, f: tf.nn.bias_add(t, _ones(t.shape[f.index("C")], dtype=t.dtype), f),
    *(
        lambda t, f, op=op: op(
            x=t, **{key: _ones(t.shape[f.index("C")]) for key in ("scale", "offset", "mean", "variance")},
            data_format=f, is_training=False,
        )[0]
        for op in (tf.raw_ops.FusedBatchNorm, tf.raw_ops.FusedBatchNormV3)
    ),
]  # fmt: skip
_OTHERS = [
    lambda h: tf.matmul(h[0, 0], _ones(4, 4, dtype="float16")),
    lambda h: tf.nn.relu(h) + tf.nn.softmax(h) * h,
    lambda m: tf.einsum("ab,bc->ac", m, m),
    lambda m: tf.raw_ops.BatchMatMulV2(x=m[None], y=m[None]),
    lambda m: tf.math.top_k(m, 2)[0],
    lambda m: tf.add_n([m, m[::-1]]),
    lambda m: tf.pad(m, [[1, 1]] * 2, "REFLECT"),
    lambda m: tf.pad(m, [[1, 1]] * 2, constant_values=1.0),
    lambda m: tf.linalg.band_part(m, 1, 0),
    lambda m: tf.roll(m, 1, 0),
    lambda m: tf.signal.rfft(m),
    lambda m: tf.linalg.svd(m)[0],
    lambda m: tf.image.non_max_suppression(m, m[0], 2),
    lambda m: tf.image.combined_non_max_suppression(m[None, :, None], m[None], 2, 2)[0],
    lambda m: tf.tensor_scatter_nd_update(m, [[0]], m[1:2]),
    lambda m: tf.math.unsorted_segment_sum(m, [0, 0, 1, 1], 2),
    lambda m: tf.random.uniform(tf.cast(m[0], "int32")),
    lambda m: tf.quantization.fake_quant_with_min_max_vars(m, -1.0, 1.0),
    lambda m: tf.cond(m[0, 0] > 0, lambda: m + 1, lambda: m * m),
    lambda m: tf.numpy_function(abs, [m], tf.float32),
    lambda x: tf.image.resize(x, (4, 4)),
    lambda x: tf.image.resize(x, (4, 4), "nearest"),
    lambda x: tf.image.resize(x, (4, 4), "bicubic"),
    lambda x: tf.image.crop_and_resize(x, [[0.0, 0, 1, 1]], [0], (2, 2)),
    lambda x: tf.image.extract_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], [1] * 4, "VALID"),
    lambda x: tf.nn.depth_to_space(x, 2),
    lambda x: tf.nn.space_to_depth(x, 2),
    lambda x: tf.batch_to_space(tf.space_to_batch(x, [2, 2], [[0, 0]] * 2) + 1, [2, 2], [[0, 0]] * 2),
    lambda x: tf.nn.local_response_normalization(x),
    lambda x: tf.nn.max_pool_with_argmax(x, 2, 2, "SAME")[0],
    lambda c: tf.nn.conv3d(c, _ones(2, 2, 2, 2, 2), [1] * 5, "SAME"),
    lambda c: tf.nn.max_pool3d(c, 2, 2, "SAME"),
    lambda c: tf.nn.avg_pool3d(c, 2, 2, "SAME"),
    lambda i: tf.one_hot(i, 3),
    lambda i: tf.range(i[0]),
    lambda i: tf.unique(i)[0],
    lambda i: tf.math.bincount(i),
    lambda b: tf.reduce_any(b) & tf.reduce_all(b[1:]),
    lambda b: tf.where(b),
    lambda s: tf.strings.regex_replace(s, "a", ""),
    lambda s: tf.strings.split(s).values,
    lambda s: tf.strings.to_hash_bucket_fast(s, 9),
    lambda s: tf.io.decode_jpeg(s[0]),
    lambda s: tf.io.decode_png(s[0]),
    lambda s: tf.io.parse_example(s, {"a": tf.io.FixedLenFeature([], tf.float32)})["a"],
]
_NOT_FOR_INFERENCE = ("Grad", "TPU", "Xla", "Dataset", "Quantized", "Sparse", "Debug", "Batch", "Copy", "Ref", "Fake")


def _call(function, count, t):
    keys = list(inspect.signature(function).parameters)[:count]
    return tf.nest.flatten(function(**dict(zip(keys, [t, tf.reverse(t, [0])]))))[0]


def _uniform_ops():
    """Every op that takes one or two tensors of one type and needs no setting, on each dtype that it allows."""
    for name in sorted(vars(tf.raw_ops)):
        op = op_def_registry.get(name)
        if not op or op.is_stateful or op.HasField("deprecation") or any(word in name for word in _NOT_FOR_INFERENCE):
            continue
        kinds = {(arg.type_attr, arg.type, arg.number_attr, arg.type_list_attr, arg.is_ref) for arg in op.input_arg}
        if len(kinds) != 1 or len(op.input_arg) > 2 or not op.output_arg:
            continue
        yield from ((letter, partial(_call, getattr(tf.raw_ops, name), len(op.input_arg))) for letter in "minbs")


def op_probes():
    """The letter of its input, and a function of that. One that does not fit its input raises when it is traced."""
    yield from _uniform_ops()
    yield from ((letter, probe) for letter in "minb" for probe in _MOVING)
    for letter, layout in (("x", "NHWC"), ("x", "NCHW"), ("h", "NHWC")):
        yield from ((letter, lambda t, probe=probe, layout=layout: probe(t, layout)) for probe in _WINDOWED)
    yield from ((probe.__code__.co_varnames[0], probe) for probe in _OTHERS)
