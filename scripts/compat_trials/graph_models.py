"""Graphs and modules. Each takes a float32 input of shape [2, 4] and `weight(*shape)`, which gives a variable.

`weight.keep(resource)` has a table saved with the model.
"""

import numpy as np
from catalog import numbers, tf, v1, written_as


def image(x):
    return tf.reshape(tf.tile(x, [1, 8]), [2, 4, 4, 2])


@written_as(frozen="1.13", ckpt="1.12", module="2.3")
def leaky(x, weight):
    return tf.nn.leaky_relu(x * weight(4), 0.1)


@written_as(frozen="1.15", text="2.8")
def broadcast_matmul(x, weight):
    return tf.matmul(tf.reshape(x, [2, 2, 2]), weight(1, 2, 3))


@written_as(frozen="2.3", module="2.16")
def einsum(x, weight):
    return tf.einsum("ab,bc->ac", x, weight(4, 2))


@written_as(ckpt="1.12 2.8", module="2.8")
def branch(x, weight):
    w = weight(4)
    return tf.cond(tf.reduce_sum(x) > 0, lambda: x * w, lambda: x - w)


@written_as(frozen="1.15", saved="1.12")
def embedding(x, weight):
    return tf.nn.embedding_lookup(weight(5, 2), tf.cast(tf.abs(x) * 4, tf.int32))


@written_as(frozen="2.3", saved="2.8")
def batch_gather(x, weight):
    return tf.gather(x * weight(4), [[0], [3]], batch_dims=1)


@written_as(saved="1.12", module="2.13")
def hashed_strings(x, weight):
    buckets = v1.string_to_hash_bucket_fast(tf.as_string(x), 7)
    return tf.cast(buckets, tf.float32) * weight(4)


@written_as(ckpt="1.15", module="2.5")
def python_callback(x, weight):
    return v1.py_func(lambda v: np.tanh(v), [x * weight(4)], tf.float32)


@written_as(ckpt="1.15")
def cudnn(x, weight):
    state = tf.zeros([1, 2, 1])
    return tf.raw_ops.CudnnRNN(input=x[None], input_h=state, input_c=state, params=weight(28))[0]


@written_as(frozen="1.12 2.13")
def pool_nchw(x, weight):
    return tf.nn.max_pool(image(x * weight(4)), [1, 1, 2, 2], [1, 1, 1, 1], "VALID", data_format="NCHW")


@written_as(frozen="2.5", module="2.22")
def depthwise(x, weight):
    return tf.nn.depthwise_conv2d(image(x), weight(2, 2, 2, 1), [1, 1, 1, 1], "SAME")


@written_as(frozen="2.8", module="2.8")
def grouped_conv(x, weight):
    return tf.nn.conv2d(image(x), weight(2, 2, 1, 2), [1, 1, 1, 1], "SAME")


@written_as(frozen="2.8", module="2.5")
def stateless_noise(x, weight):
    return x * weight(4) + tf.random.stateless_uniform([4], [1, 2])


@written_as(frozen="2.13")
def half_precision(x, weight):
    return tf.cast(tf.nn.softplus(tf.cast(x * weight(4), tf.float16)) > 1, tf.float32)


@written_as(frozen="2.15")
def narrow_integers(x, weight):
    small = tf.cast(x * weight(4) * 50, tf.int8)
    return tf.cast(tf.maximum(small, tf.abs(small - 3)), tf.float32)


@written_as(ckpt="1.13", saved="1.15")
def parameter_server(x, weight):
    with tf.device("/job:ps/task:0"):
        return x * weight(4)


@written_as(frozen="1.12")
def second_cpu(x, weight):
    with tf.device("/cpu:1"):
        return x * weight(4)


@written_as(ckpt="1.15", saved="1.13")
def idle_gpu_branch(x, weight):
    with tf.device("/gpu:0"):
        tf.square(x, name="idle")
    return x * weight(4)


@written_as(ckpt="1.15", saved="1.15")
def idle_callback(x, weight):
    v1.py_func(lambda v: np.tanh(v), [x], tf.float32, name="idle")
    return x * weight(4)


@written_as(frozen="1.12", module="2.3")
def suppression(x, weight):
    return tf.cast(tf.image.non_max_suppression(x * weight(4), [0.9, 0.8], 2), tf.float32)


@written_as(saved="2.3", stripped="2.13")
def parsed_examples(x, weight):
    spec = {"a": v1.FixedLenFeature([4], tf.float32, default_value=[1.0] * 4)}
    return v1.parse_example(tf.constant([b"", b""]), spec)["a"] * x * weight(4)


@written_as(module="2.8 2.16")
def compiled(x, weight):
    w = weight(4)
    return tf.function(lambda v: tf.tanh(v * w), jit_compile=True, autograph=False)(x)


@written_as(module="2.8 2.15")
def dataset_sum(x, weight):
    return tf.data.Dataset.from_tensor_slices(x * weight(4)).batch(1).reduce(tf.zeros([1, 4]), lambda a, b: a + b)


@written_as(module="2.5", ckpt="1.12")
def mapped(x, weight):
    return tf.map_fn(tf.cumsum, x * weight(4))


@written_as(module="2.13")
def ragged(x, weight):
    rows = tf.RaggedTensor.from_row_lengths(tf.reshape(x * weight(4), [-1]), [3, 5])
    return rows.to_tensor()


@written_as(module="2.13 2.22", stripped="2.22")
def gelu_dense(x, weight):
    return tf.nn.gelu(tf.matmul(x, weight(4, 3)))


@written_as(module="2.13")
def no_variables(x, weight):
    return tf.nn.softmax(x * numbers(4))


@written_as(frozen="2.22", ckpt="2.13")
def segments(x, weight):
    return tf.sparse.segment_sum(x * weight(4), [0, 1], [0, 0])


@written_as(tensors="1.15")
def complex_and_bool():
    return [np.array([1j], "complex128"), np.array([True]), np.array([3], "uint16"), np.array([1], "float16")]


@written_as(tensors="2.15")
def float8_e5m2():
    return [tf.cast(numbers(2), tf.dtypes.experimental.float8_e5m2)]


@written_as(tensors="2.22")
def uint4():
    return [np.ones(2, tf.dtypes.experimental.uint4.as_numpy_dtype)]


@written_as(saved="2.8", module="2.3 2.15")
def static_table(x, weight):
    with tf.init_scope():
        entries = tf.lookup.KeyValueTensorInitializer(tf.constant(["a", "b"]), tf.constant([1.0, 2.0]))
        table = weight.keep(tf.lookup.StaticHashTable(entries, 0.0))
    return x * weight(4) * table.lookup(tf.constant(["b"]))


@written_as(frozen="1.13", saved="2.5", module="2.1")
def tensor_array(x, weight):
    w = weight(4)
    rows = tf.TensorArray(tf.float32, 2)
    return tf.while_loop(lambda i, _: i < 2, lambda i, a: (i + 1, a.write(i, x[i] * w)), (0, rows))[1].stack()


@written_as(frozen="1.15 2.15")
def spectrum(x, weight):
    return tf.abs(tf.signal.rfft(x * weight(4)))


@written_as(frozen="2.8", module="2.22")
def linear_algebra(x, weight):
    square = tf.matmul(x * weight(4), x * weight(4), transpose_b=True) + tf.eye(2)
    return tf.linalg.solve(tf.linalg.cholesky(square), x)


@written_as(frozen="1.12", module="2.5")
def volume(x, weight):
    return tf.nn.conv3d(tf.reshape(image(x), [2, 2, 2, 4, 2]), weight(1, 2, 2, 2, 1), [1] * 5, "SAME")


@written_as(frozen="1.15", module="2.8")
def explicit_padding(x, weight):
    return tf.nn.conv2d(image(x), weight(2, 2, 2, 1), [1, 1, 1, 1], [[0, 0], [1, 0], [0, 1], [0, 0]])


@written_as(frozen="2.5", ckpt="1.13")
def dilated(x, weight):
    return tf.nn.conv2d(image(x), weight(2, 2, 2, 1), [1, 1, 1, 1], "SAME", dilations=[1, 2, 2, 1])


@written_as(frozen="2.1", module="2.13")
def scatter_where(x, weight):
    updated = tf.tensor_scatter_nd_update(x * weight(4), [[0, 1]], [5.0])
    return tf.where(updated > 0, updated, 0.0)


@written_as(saved="1.15", module="2.16")
def split_words(x, weight):
    words = tf.strings.split(tf.strings.lower(tf.strings.regex_replace(["A b.", "C"], "[.]", ""))).values
    return x * weight(4) * tf.cast(tf.reduce_sum(tf.strings.length(words)), tf.float32)


@written_as(frozen="2.3 2.22")
def sorted_counts(x, weight):
    order = tf.argsort(x * weight(4))
    return tf.cast(tf.math.bincount(tf.reshape(order, [-1])), tf.float32)


@written_as(ckpt="1.12", frozen="2.13")
def fake_quantized(x, weight):
    return tf.quantization.fake_quant_with_min_max_vars(x * weight(4), -1.0, 1.0)


@written_as(ckpt="2.1", module="2.15")
def asserted(x, weight):
    with tf.control_dependencies([tf.debugging.assert_less(x, 2.0)]):
        return tf.debugging.check_numerics(x * weight(4), "x")


@written_as(ckpt="1.13 2.15")
def with_gradients(x, weight):
    y = tf.nn.relu(tf.nn.conv2d(image(x), weight(2, 2, 2, 1), [1, 1, 1, 1], "SAME"))
    v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_mean(y))
    v1.summary.histogram("activations", y)
    return y


@written_as(saved="2.3", ckpt="2.8", module="2.5")
def pinned_branch(x, weight):
    w = weight(4)

    def on_gpu():
        with tf.device("/gpu:0"):
            return x * w

    return tf.cond(tf.reduce_sum(x) > 0, on_gpu, lambda: x - w)


@written_as(module="2.8")
def remote_in_function(x, weight):
    w = weight(4)
    with tf.device("/job:worker/task:1"):
        return x * w


@written_as(frozen="2.16", module="2.3")
def cropped_boxes(x, weight):
    crops = tf.image.crop_and_resize(image(x * weight(4)), [[0.0, 0.0, 0.5, 0.5]], [0], [2, 2])
    return tf.image.resize(crops, [3, 3], "bicubic")


@written_as(frozen="1.15", module="2.13")
def upsampled(x, weight):
    return tf.nn.conv2d_transpose(image(x), weight(2, 2, 1, 2), [2, 8, 8, 1], [1, 2, 2, 1])


@written_as(frozen="2.8", saved="1.13")
def shuffled_pixels(x, weight):
    padded = tf.pad(image(x * weight(4)), [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    return v1.space_to_depth(padded, 2)


@written_as(frozen="2.15", module="2.8")
def best_two(x, weight):
    return tf.one_hot(tf.nn.top_k(x * weight(4), 2).indices, 4)


@written_as(module="2.5", ckpt="1.15")
def switched(x, weight):
    w = weight(4)
    return tf.switch_case(tf.cast(x[0, 0] > 0, tf.int32), [lambda: x * w, lambda: x + w])


@written_as(frozen="2.3", module="2.15")
def bucketed(x, weight):
    return tf.cast(tf.searchsorted(tf.sort(x * weight(4)), x), tf.float32)


@written_as(saved="1.12", module="2.16")
def decoded_png(x, weight):
    pixels = tf.cast(tf.abs(image(x * weight(4))[0]) * 200, tf.uint8)
    return tf.cast(tf.image.decode_png(tf.image.encode_png(pixels)), tf.float32)


@written_as(frozen="2.13", ckpt="2.3")
def special_functions(x, weight):
    return tf.math.xlog1py(x, tf.abs(x * weight(4))) + tf.math.erfinv(x / 2)


@written_as(frozen="2.5", stripped="2.8")
def banded(x, weight):
    return tf.linalg.band_part(tf.linalg.diag(x * weight(4)), 0, 0)


@written_as(module="2.22", frozen="1.13")
def sparse_product(x, weight):
    rows = tf.SparseTensor([[0, 0], [1, 1]], [1.0, 2.0], [2, 2])
    return v1.sparse_tensor_dense_matmul(rows, x * weight(4))


@written_as(frozen="2.22", module="2.13")
def brain_floats(x, weight):
    narrow = tf.cast(x * weight(4), tf.bfloat16)
    return tf.cast(tf.nn.relu6(narrow + narrow) > 0.5, tf.float32)


@written_as(ckpt="2.8", module="2.3")
def own_gradient(x, weight):
    passed = tf.custom_gradient(lambda v: (tf.round(v), lambda gradient: gradient))
    return passed(x * weight(4) * 3)
