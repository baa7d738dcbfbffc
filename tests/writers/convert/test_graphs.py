"""`convert` for graphs: its options and its refusals."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ckptscope
from tests.support import SAMPLES, codes

X = np.random.default_rng(0).normal(size=(2, 3)).astype("f4")


def saved(tf, folder, build, only=None):
    """A checkpoint of the graph that `build` makes from `x` and `w`, and the value of `w`."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.get_variable("w", [3, 2])
        build(v1.placeholder("float32", [None, 3], "x"), weight)
        session.run(v1.global_variables_initializer())
        v1.train.Saver(only and [weight]).save(session, str(folder / "run/model"))
        return folder / "run/model", session.run(weight)


def frozen_output(tf, report, **feeds):
    """By the line that the report prints."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        exec("\n".join(report.result.load), {"tf": tf})
        return session.run(report.result.outputs[0].tensor, {f"{name}:0": value for name, value in feeds.items()})


def with_dropout(tf):
    v1 = tf.compat.v1
    return lambda x, w: tf.identity(v1.nn.dropout(tf.matmul(x, w, name="h"), v1.placeholder("float32", [], "p")), "y")


def test_a_keep_probability_is_fixed_at_one(tf, tmp_path):
    path, weight = saved(tf, tmp_path, with_dropout(tf))
    report = ckptscope.convert(path, tmp_path / "f.pb")
    assert [one.name for one in report.result.inputs] == ["x"]
    assert_allclose(frozen_output(tf, report, x=X), X @ weight, rtol=1e-5)


def test_feed_cuts_the_graph_and_set_fixes_a_node(tf, tmp_path):
    def build(x, w):
        tf.multiply(tf.matmul(tf.abs(x, name="ready"), w), tf.compat.v1.placeholder("float32", [], "gain"), name="y")

    path, weight = saved(tf, tmp_path, build)
    report = ckptscope.convert(path, tmp_path / "f.pb", feed="ready", fetch="y", set="gain=3")
    assert_allclose(frozen_output(tf, report, ready=X), 3 * X @ weight, rtol=1e-5)


def test_an_output_that_differs_from_a_node_only_in_case_is_served(tf, tmp_path):
    path, weight = saved(tf, tmp_path, lambda x, w: tf.add(tf.add(tf.matmul(x, w), 1.0, name="Sum"), 2.0, name="y"))
    meta = path.with_suffix(".meta")
    graph = tf.compat.v1.MetaGraphDef.FromString(meta.read_bytes())
    next(node for node in graph.graph_def.node if node.name == "y").name = "sum"  # as releases before 1.9 allowed
    meta.write_bytes(graph.SerializeToString())
    ckptscope.convert(path, tmp_path / "served", fetch="sum")
    loaded = tf.saved_model.load(str(tmp_path / "served"))
    assert_allclose(loaded.signatures["serving_default"](x=tf.constant(X))["sum"], X @ weight + 3, rtol=1e-5)


def test_a_saved_model_of_tensorflow_2_is_frozen_and_agrees_live(tmp_path):
    report = ckptscope.convert(
        SAMPLES / "twins/first",
        tmp_path / "f.pb",
        live=True,
        python=sys.executable,
        inputs=SAMPLES / "twins/inputs.npz",
    )
    assert (report.result.outcome, report.exit_status()) == ("written", 0)
    assert "It was not run" not in report.result.verified


def test_an_unknown_node_gets_the_nearest_and_nothing_is_written(tmp_path):
    with pytest.raises(ckptscope.UsageError, match="output/BiasAdd"):
        ckptscope.convert(SAMPLES / "growth/small", tmp_path / "f.pb", fetch="output/BiasAd")
    assert list(tmp_path.iterdir()) == []


def test_a_variable_that_was_not_saved_is_refused(tf, tmp_path):
    path, _ = saved(tf, tmp_path, lambda x, w: tf.add(tf.matmul(x, w), tf.compat.v1.get_variable("b", [2]), "y"), True)
    report = ckptscope.convert(path, tmp_path / "f.pb")
    assert (codes(report), report.exit_status(), (tmp_path / "f.pb").exists()) == ({"values-not-saved"}, 1, False)


def test_a_branch_that_nothing_tells_is_refused_until_it_is_set(tf, tmp_path):
    def build(x, w):
        hidden = tf.matmul(x, w)
        tf.identity(tf.cond(tf.compat.v1.placeholder("bool", [], "which"), lambda: hidden, lambda: -hidden), "y")

    path, weight = saved(tf, tmp_path, build)
    assert codes(ckptscope.convert(path, tmp_path / "f.pb")) == {"undecided-switch"}
    report = ckptscope.convert(path, tmp_path / "f.pb", set="which=false")
    assert_allclose(frozen_output(tf, report, x=X), -X @ weight, rtol=1e-5)
