import pytest

import ckptscope
from tests.graph_builders import session_graph
from tests.support import codes


def normalized(tf, x, training):
    scale, offset = (tf.compat.v1.get_variable(f"bn/{name}", [2]) for name in ("gamma", "beta"))
    moments = () if training else (tf.zeros([2]), tf.ones([2]))
    return tf.compat.v1.nn.fused_batch_norm(x, scale, offset, *moments, is_training=training, name="bn/fused")[0]


@pytest.mark.parametrize("old_control_flow", [True, False])
def test_switches_are_found_by_what_they_feed_whatever_their_names(tmp_path, tf, old_control_flow):
    v1 = tf.compat.v1
    with session_graph(tf, tmp_path / "graph.pb", old_control_flow):
        x = v1.placeholder(tf.float32, [None, 3], "x") * v1.get_variable("w", [3])
        x = v1.nn.dropout(
            v1.nn.dropout(x, v1.placeholder(tf.float32, [], "a")), rate=v1.placeholder(tf.float32, [], "b")
        )
        x = tf.cond(v1.placeholder(tf.bool, [], "c"), lambda: tf.nn.dropout(x, 0.5), lambda: x)
        x = tf.cond(v1.placeholder(tf.bool, [], "is_training"), lambda: x, lambda: x + tf.random.normal([3]))
        x = tf.cond(v1.placeholder(tf.bool, [], "d"), lambda: x * 2, lambda: x)
        tf.identity(x * v1.placeholder(tf.float32, [], "gain"), "y")
    switches = ckptscope.graph(tmp_path / "graph.pb", output=["y"]).result.training_switches
    assert {switch.node: (switch.kind, switch.inference_value) for switch in switches} == {
        "a": ("keep probability", 1.0),
        "b": ("dropout rate", 0.0),
        "c": ("training flag", False),
        "is_training": ("training flag", True),
        "d": ("condition", None),
    }


def test_a_default_that_means_training_is_a_warning(tmp_path, tf):
    v1 = tf.compat.v1
    with session_graph(tf, tmp_path / "graph.pb"):
        keep = v1.placeholder_with_default(0.5, [], "keep")
        tf.identity(v1.nn.dropout(v1.placeholder(tf.float32, [None, 3], "x"), keep), "y")
    assert "defaults-to-training" in codes(ckptscope.graph(tmp_path / "graph.pb"))


def test_a_batch_norm_left_in_training_is_named_by_graph_and_diff(tmp_path, tf):
    for name, training in (("training.pb", True), ("inference.pb", False)):
        with session_graph(tf, tmp_path / name):
            tf.identity(normalized(tf, tf.compat.v1.placeholder(tf.float32, [None, 4, 4, 2], "x"), training), "y")
        assert ("batch-norm-in-training" in codes(ckptscope.graph(tmp_path / name))) == training
    summary = ckptscope.diff(tmp_path / "inference.pb", tmp_path / "training.pb").result.summary
    assert "batch norm in inference mode → training mode" in summary
