import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ckptscope
from ckptscope.errors import UsageError
from tests.rewrite_builders import (
    contents,
    network,
    nodes,
    refusal,
    rewritten,
    run_graph,
    serve_v1,
    session,
    write_graph,
)
from tests.support import CASES, SAMPLES

PINNED = CASES / "gpu_pinned"
TRUTH = json.loads((PINNED / "expected.json").read_text())["cases"]


@pytest.mark.parametrize("name", [name for name, case in TRUTH.items() if case["outputs"]])
def test_the_copy_gives_the_outputs_under_strict_placement(tf, name, tmp_path):
    copy = rewritten(PINNED / name, tmp_path / "cpu", cpu=True)
    assert not [node.name for node in nodes(copy) if "GPU" in node.device or "job" in node.device]
    assert contents(tmp_path / "cpu" / "variables") == contents(PINNED / name / "variables")
    got = serve_v1(tf, copy, TRUTH[name]["inputs"])
    for key, want in TRUTH[name]["outputs"].items():
        assert_allclose(got[key], want, atol=1e-4)


def test_the_sample_runs_only_once_rewritten(tf, tmp_path):
    images = {"images": np.ones((2, 3, 16, 16))}
    with pytest.raises(tf.errors.InvalidArgumentError, match="Cannot assign a device"):
        serve_v1(tf, SAMPLES / "gpu_model", images)
    assert serve_v1(tf, rewritten(SAMPLES / "gpu_model", tmp_path / "cpu", cpu=True), images)["scores"].shape == (2, 10)


def test_a_needed_cudnn_op_is_refused_by_name(tmp_path):
    finding = refusal(PINNED / "cudnn_rnn", tmp_path / "cpu", cpu=True)
    assert (finding.code, finding.subjects) == ("no-cpu-form", ("CudnnRNN",))


@pytest.mark.parametrize("place", ["graph", "function"])
def test_channels_first_ops_give_what_their_twins_do(tf, place, tmp_path):
    images = np.random.RandomState(1).rand(2, 4, 4, 8).astype("float32")
    with tf.Graph().as_default() as graph:
        build = tf.function(network, autograph=False) if place == "function" else network
        with tf.device("/gpu:0"):
            outputs = build(tf, tf.compat.v1.placeholder(tf.float32, images.shape, "x"), True)
    copy = rewritten(write_graph(graph, tmp_path / "gpu.pb"), tmp_path / "cpu.pb", cpu=True)
    assert not [node.name for node in nodes(copy) if "data_format" in node.attr and b"NC" in node.attr["data_format"].s]
    got = run_graph(tf, copy, [output.name for output in outputs], {"x:0": images})
    for ours, twin in zip(got, network(tf, tf.constant(images), False), strict=True):
        assert_allclose(ours, twin, rtol=1e-3, atol=1e-3)


def test_a_channels_first_op_inside_a_tf1_loop(tf, tmp_path):
    def pooled(x):
        return tf.raw_ops.MaxPool(input=x, ksize=[1, 1, 1, 2], strides=[1] * 4, padding="SAME", data_format="NCHW")

    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            start = tf.constant([[[[1.0, 2.0, 3.0, 4.0]]]])
            _, result = tf.while_loop(lambda n, x: n < 2, lambda n, x: (n + 1, pooled(x)), (0, start))
    finally:
        tf.compat.v1.enable_control_flow_v2()
    copy = rewritten(write_graph(graph, tmp_path / "gpu.pb"), tmp_path / "cpu.pb", cpu=True)
    assert run_graph(tf, copy, result.name).ravel().tolist() == [3, 4, 4, 4]


@pytest.mark.parametrize("reduction, want", [("sum", [7, 8]), ("prod", [8, 12]), ("min", [1, 1]), ("max", [4, 4])])
def test_nccl_becomes_arithmetic(tf, reduction, want, tmp_path):
    raw = tf.raw_ops
    with tf.Graph().as_default() as graph:
        parts = [tf.constant(part) for part in ([1.0, 4.0], [2.0, 1.0], [4.0, 3.0])]
        outputs = [raw.NcclAllReduce(input=p, reduction=reduction, num_devices=3, shared_name="c") for p in parts]
        outputs.append(raw.NcclBroadcast(input=raw.NcclReduce(input=parts, reduction=reduction), shape=[2]))
    copy = rewritten(write_graph(graph, tmp_path / "gpu.pb"), tmp_path / "cpu.pb", cpu=True)
    assert_allclose(run_graph(tf, copy, [output.name for output in outputs]), [want] * 4)


def test_nccl_with_partners_elsewhere_is_pruned_where_no_signature_needs_it(tf, tmp_path):
    v1 = tf.compat.v1
    with session(tf) as running:
        x, weight = v1.placeholder(tf.float32, []), v1.get_variable("w", initializer=2.0)
        y = x * weight
        running.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(tmp_path / "gpu"))
        signatures = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder.add_meta_graph_and_variables(running, ["serve"], signatures)
        total = tf.raw_ops.NcclAllReduce(input=y, reduction="sum", num_devices=2, shared_name="c")
        v1.train.GradientDescentOptimizer(0.1).apply_gradients([(total, weight)])
        builder.add_meta_graph(["train"], signatures)
        builder.save()
    copy = rewritten(tmp_path / "gpu", tmp_path / "cpu", cpu=True)
    with session(tf) as running:
        v1.saved_model.load(running, ["train"], copy)
        assert running.run(y.name, {x.name: 3}) == 6
        assert not v1.get_collection("train_op")
    assert ckptscope.open(copy).graphs[0].meta == ckptscope.open(tmp_path / "gpu").graphs[0].meta


@pytest.mark.parametrize(
    "moves, want",
    [
        (["GPU:1=GPU:0"], {"/job:worker/task:1/device:GPU:0"}),
        (
            ["/gpu:0=/gpu:1", " /device:GPU:1 = GPU:0"],
            {"/job:worker/task:1/device:GPU:0", "/job:worker/task:1/device:GPU:1"},
        ),
        (["/job:worker="], {"/device:GPU:0", "/device:GPU:1"}),
        (["GPU=cpu"], {"/job:worker/task:1/device:CPU:*"}),
    ],
)
def test_pins_move(tf, moves, want, tmp_path):
    before, after = (
        nodes(PINNED / "towers_cluster"),
        nodes(rewritten(PINNED / "towers_cluster", tmp_path / "m", device=moves)),
    )
    assert {new.device for old, new in zip(before, after, strict=True) if "GPU" in old.device} == want
    assert all(tf.DeviceSpec.from_string(device).to_string() == device for device in want)


@pytest.mark.parametrize("move, cause", [("GPU:7=GPU:0", "the pins are /device:GPU:0"), ("GPU:x=CPU", "is no device")])
def test_a_bad_move_is_explained(move, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        ckptscope.rewrite(PINNED / "towers", tmp_path / "m", device=move)
