"""A source and its copy, run side by side."""

from contextlib import nullcontext

import numpy as np
import pytest

import ckptscope
from ckptscope.errors import UsageError
from ckptscope.live import keras_agreement
from ckptscope.live.agreement import Agreement, compare_outputs
from ckptscope.live.graph_agreement import compare_graphs_in


def compared(source, copy, again=None):
    named = [{"y": np.array(values)} for values in (source, again or source, copy)]
    return compare_outputs(Agreement("old", "new"), "model.h5", *named)


@pytest.mark.parametrize(
    ("source", "copy", "problem"),
    [
        ([1.0, np.nan], [1.00001, np.nan], None),
        ([1.0, 2.0], [1.0, 2.01], "y differs by up to 0.01"),
        ([1.0, 2.0], [1.0, np.nan], "y differs"),
        ([100000], [100001], "y differs by up to 1"),
        ([b"a"], [b"b"], "y differs"),
        ([1.0], [[1.0]], "y has the shape"),
    ],
)
def test_only_rounding_is_forgiven(source, copy, problem):
    found = compared(source, copy)
    assert found.problem.startswith(problem) if problem else found.agrees
    assert found.finding().code == ("live-disagreed" if problem else "live-agreed")


@pytest.mark.parametrize(("source", "again"), [([np.nan], None), ([], None), ([1.0], [2.0])])
def test_outputs_that_prove_nothing_are_no_agreement(source, again):
    with pytest.raises(UsageError, match="proves nothing"):
        compared(source, source, again)


@pytest.fixture
def compare_keras(worker, monkeypatch):
    monkeypatch.setattr(keras_agreement, "start_worker", lambda *given: nullcontext(worker))
    return lambda source, copy, **given: keras_agreement.compare_keras_models(ckptscope.open(source), copy, 3, **given)


def test_keras_models_agree_until_a_weight_changes(tf, compare_keras, tmp_path):
    layers = tf.keras.layers
    given = {"text": layers.Input((1,), dtype="string"), "size": layers.Input((None, 2))}
    table = layers.Embedding(4, 2)
    words = table(layers.StringLookup(vocabulary=["cat", "dog"])(given["text"]))
    model = tf.keras.Model(given, [words, layers.Dense(1)(given["size"])])
    model.save(source := tmp_path / "source.keras")
    found = compare_keras(source, source)
    assert (found.problem, found.compared) == (None, ("output 0", "output 1"))

    table.set_weights([table.get_weights()[0] + [[0], [0], [1], [0]]])  # only "dog"
    model.save(copy := tmp_path / "copy.keras")
    assert compare_keras(source, copy).problem == "output 0 differs by up to 1"
    np.savez(inputs := tmp_path / "cats.npz", text=[["cat"]], size=np.ones((1, 3, 2)))
    assert compare_keras(source, copy, inputs=inputs).agrees

    copy.write_bytes(b"no model")
    assert compare_keras(source, copy).problem.startswith("the copy does not load")


def test_graphs_are_compared_from_a_cut_with_a_switch_fixed(tf, worker, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        _, batch = tf.split(tf.random.uniform((4, 3)), 2, name="pipeline")
        weight = v1.get_variable("weight", initializer=2.0)
        tf.multiply(batch * weight, v1.placeholder(tf.float32, (), "keep"), name="y")
        session.run(weight.initializer)
        source = ckptscope.open(v1.train.Saver().save(session, str(tmp_path / "run" / "model")))
    with tf.Graph().as_default() as graph:
        tf.multiply(v1.placeholder(tf.float32, (2, 3), "x"), 2.0, name="out")
    copy = ckptscope.open(tf.io.write_graph(graph, str(tmp_path), "frozen.pb", as_text=False))

    def compare(keep):
        return compare_graphs_in(worker, source, copy, {"pipeline:1": "x:0"}, {"y:0": "out:0"}, {"keep:0": keep})

    assert compare(1.0).agrees
    assert compare(0.5).problem.startswith("y:0 differs")
