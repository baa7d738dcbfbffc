"""Inferred shapes against those of a real run."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.graphs.tracing.rules import RULES
from ckptscope.releases import newest_op
from tests import graph_reference
from tests.graph_builders import add_constant, add_node, graph_with_input, written


def small_network(keras):
    layers = keras.layers
    image = keras.Input((17, 19, 3))
    x = layers.BatchNormalization()(layers.Conv2D(4, 3, 2)(layers.ZeroPadding2D(((0, 1), (2, 1)))(image)))
    x = layers.Concatenate()([layers.SeparableConv2D(2, 3, padding="same", dilation_rate=2)(x), x])
    x = layers.UpSampling2D()(layers.Conv2DTranspose(3, 3, 2)(layers.AveragePooling2D(3, 2, "same")(x)))
    return keras.Model(image, layers.Dense(5, "softmax")(layers.Flatten()(layers.Cropping2D(1)(x))))


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize("build", [graph_reference.transformer, graph_reference.recurrent, small_network])
def test_keras_models(tf, build, tmp_path):
    found = graph_reference.compare_model(tf, build(tf.keras), tmp_path / "graph.pb")
    assert found.tensors > 30
    assert (found.wrong, found.unknown) == ([], [])


def test_single_ops(tf, tmp_path):
    def ops(x):
        batch, flat = tf.shape(x)[0], tf.reshape(x, [-1, 6])
        picks, sizes = tf.zeros([batch, 3], tf.int32), tf.shape(x)
        volume, kernel = x[..., None], tf.ones([3, 2, 6, 4])
        return [
            tf.nn.conv2d(x, kernel, 1, [[0, 0], [1, 2], [3, 0], [0, 0]]),
            tf.nn.atrous_conv2d(x, kernel, 2, "SAME"),
            tf.nn.conv3d(volume, tf.ones([2, 2, 2, 1, 3]), [1, 2, 1, 2, 1], "VALID"),
            tf.nn.max_pool3d(volume, 2, 3, "SAME"),
            tf.nn.max_pool_with_argmax(x, 3, 2, "VALID"),
            tf.nn.dilation2d(x, tf.ones([2, 2, 6]), [1, 2, 2, 1], "VALID", "NHWC", [1, 1, 1, 1]),
            tf.nn.depth_to_space(tf.nn.space_to_depth(x, 2), 2),
            tf.batch_to_space(tf.space_to_batch(x, [2, 3], [[0, 0], [1, 1]]), [2, 3], [[1, 0], [0, 2]]),
            tf.image.extract_patches(x, [1, 3, 2, 1], [1, 2, 2, 1], [1, 1, 2, 1], "VALID"),
            tf.image.resize(x, tf.cast(tf.cast(sizes[1:3], tf.float32) * 0.7, tf.int32)),
            tf.image.crop_and_resize(x, tf.zeros([5, 4]), tf.zeros([5], tf.int32), [3, 2]),
            tf.signal.irfft(tf.signal.stft(tf.reshape(x, [batch, -1]), 32, 12)),
            tf.einsum("...ij,...kj->...ki", x, x[:, :, :3]),
            tf.matmul(x, tf.ones([1, 7, 6]), adjoint_b=True),
            tf.tensordot(x, kernel, [[3], [2]]),
            tf.gather(x, picks, batch_dims=1, axis=2),
            tf.gather_nd(x, picks),
            tf.one_hot(picks, 4, axis=1),
            tf.split(x, [1, -1, 2], 3),
            tf.unstack(tf.stack([x, x], -2), axis=1),
            tf.tile(tf.pad(flat, [[0, batch], [1, 2]], "REFLECT"), [batch, 2]),
            tf.slice(x, [0, 1, 2, 0], [-1, 3, -1, batch]),
            tf.squeeze(tf.reduce_max(x, [1, -1], keepdims=True), 1),
            tf.math.top_k(x, 2),
            tf.argmax(x, -2),
            tf.bitcast(x, tf.uint8),
            tf.linalg.band_part(tf.eye(batch + 1), -1, 0),
            tf.range(1, tf.size(x), 7),
            tf.fill(tf.reverse(tf.where(sizes > 6, sizes // 2, sizes % 4), [0]), 1.0),
            tf.broadcast_to(x[:, :1], tf.maximum(sizes, 2)),
            tf.math.unsorted_segment_sum(x, picks[:, 0], 4),
            tf.scatter_nd(picks[:, :1], x, [5, 8, 10, 6]),
            tf.random.categorical(flat, 3),
            tf.map_fn(lambda row: row[::2], x),
            tf.cond(batch > 1, lambda: x[:, 1:], lambda: flat),
            tf.switch_case(batch, [lambda: x, lambda: flat, lambda: x[0]]),
            tf.raw_ops.GRUBlockCell(
                x=flat, h_prev=flat[:, :2], w_ru=tf.ones([8, 4]), w_c=tf.ones([8, 2]), b_ru=[0.0] * 4, b_c=[0.0] * 2
            ),
            tf.gradients(tf.reduce_mean(tf.nn.avg_pool2d(tf.tanh(tf.concat([x, x * 2], 1)), 2, 2, "SAME"), 1), x),
        ]

    found = graph_reference.compare(tf, ops, [tf.ones([2, 8, 10, 6])], tmp_path / "graph.pb")
    assert (found.wrong, found.unknown) == ([], [])


def test_sizes_that_depend_on_the_data_stay_unknown(tf, tmp_path):
    def ops(x):
        grown = tf.while_loop(lambda y: tf.size(y) < 50, lambda y: [tf.tile(y, [1, 2])], [x], [tf.TensorShape(None)])
        either = tf.cond(x[0, 0] > 0, lambda: x[:, 1:], lambda: x)
        return [tf.boolean_mask(x, x > 0), tf.unique(x[0])[0], grown, either]

    found = graph_reference.compare(tf, ops, [tf.ones([2, 3])], tmp_path / "graph.pb")
    assert found.wrong == []
    assert {f"result{number}:0" for number in range(4)} <= set(found.unknown)


_BOUND = st.none() | st.integers(-7, 7)
_INDEX = st.builds(slice, _BOUND, _BOUND, st.sampled_from([1, 2, -1, -3])) | st.integers(-3, 2) | st.none()


@given(st.lists(_INDEX, max_size=3), st.none() | st.integers(0, 3))
def test_strided_slices_agree_with_numpy(tmp_path_factory, index, ellipsis):
    if ellipsis is not None:
        index.insert(ellipsis, ...)
    parts = [part if isinstance(part, slice) else slice(part if isinstance(part, int) else 0, 0, 1) for part in index]
    graph = graph_with_input(3, 4, 5)
    for name in ("start", "stop", "step"):
        add_constant(graph.node, name, [len(parts)], [getattr(part, name) or 0 for part in parts])
    masks = {
        "begin_mask": [part.start is None for part in parts],
        "end_mask": [part.stop is None for part in parts],
        "ellipsis_mask": [part is ... for part in index],
        "new_axis_mask": [part is None for part in index],
        "shrink_axis_mask": [isinstance(part, int) for part in index],
    }
    bits = {name: sum(flag << n for n, flag in enumerate(flags)) for name, flags in masks.items()}
    add_node(graph.node, "y", "StridedSlice", "x", "start", "stop", "step", **bits)
    (output,) = ckptscope.graph(written(graph, tmp_path_factory.mktemp("slice"))).result.outputs
    assert output.shape == np.zeros((3, 4, 5))[tuple(index)].shape


def test_every_rule_is_for_an_op_that_exists():
    assert [op for op in RULES if newest_op(op) is None] == []
