"""Audits against the caller's own objects, and `assert_restored`."""

import importlib

import numpy as np
import pytest

import ckptscope
from tests.support import codes


@pytest.fixture(params=["keras", "tf_keras"])
def keras(request):
    return importlib.import_module(request.param)


def network(keras, activation="relu"):
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((3,)),
            layers.Dense(4, activation, name="body"),
            layers.BatchNormalization(name="norm"),
            layers.Dense(2, name="head"),
        ]
    )


def holder(tf, value, **more):
    return tf.train.Checkpoint(body=tf.Variable([[value, np.nan]]), text=tf.Variable([b"a\0", b"%d" % value]), **more)


@pytest.mark.parametrize("name", ["m.h5", "m.weights.h5", "m.keras", "checkpoint"])
def test_a_keras_model_before_and_after_its_restore(tf, tmp_path, keras, name):
    trained, model, path = network(keras), network(keras), str(tmp_path / name)
    save = {"m.weights.h5": trained.save_weights, "checkpoint": tf.train.Checkpoint(root=trained).write}
    save.get(name, trained.save)(path)
    weights, attributes = model.get_weights(), set(vars(model))
    assert ckptscope.audit(path, model).exit_status("warning") == 0
    with pytest.raises(ckptscope.RestoreError, match=r"restore\s+did\s+not\s+run"):
        ckptscope.assert_restored(path, model)
    assert all(map(np.array_equal, weights, model.get_weights())) and set(vars(model)) == attributes
    (tf.train.Checkpoint(root=model).read if name == "checkpoint" else model.load_weights)(path)
    assert len(ckptscope.assert_restored(path, model).result.restored) == 8
    model.layers[1].moving_mean.assign([0, 0, 0, 1e-30])
    with pytest.raises(AssertionError, match="1 of 8 variables"):
        ckptscope.assert_restored(path, model)


def test_an_optimizer_that_is_not_built_is_only_training_state(tmp_path, keras):
    trained, model = network(keras), network(keras)
    trained.compile("adam"), model.compile("adam")
    trained.optimizer.build(trained.trainable_variables)
    trained.save_weights(path := str(tmp_path / "m.weights.h5"))
    assert codes(ckptscope.audit(path, model)) == {"state-not-restored"}


def test_a_setting_that_differs_is_a_warning(tmp_path, keras):
    network(keras).save(tmp_path / "m.keras")
    report = ckptscope.audit(tmp_path / "m.keras", network(keras, "tanh"))
    assert [(f.code, f.severity, f.subjects) for f in report.findings] == [("config-differs", "warning", ("body",))]


@pytest.mark.parametrize("name", ["m.h5", "m.weights.h5", "checkpoint"])
def test_a_model_that_is_not_built_stays_so(tf, tmp_path, keras, name):
    trained, path = network(keras), str(tmp_path / name)
    {"m.h5": trained.save, "m.weights.h5": trained.save_weights}.get(name, tf.train.Checkpoint(root=trained).write)(
        path
    )
    model = keras.Sequential([keras.layers.Dense(4)])
    report = ckptscope.audit(path, model)
    assert (report.result.summary, report.exit_status(), model.built) == ("The model is not built yet.", 1, False)


def test_a_missed_variable_raises_with_its_cause_unless_it_is_accepted(tf, tmp_path):
    path = holder(tf, 1.0, head=tf.Variable(tf.ones([2, 2]))).save(str(tmp_path / "ckpt"))
    model = holder(tf, 2.0, top=tf.Variable(tf.zeros([2, 2])))
    model.restore(path).expect_partial()
    with pytest.raises(ckptscope.RestoreError, match="attribute-renamed"):
        ckptscope.assert_restored(path, model)
    assert ckptscope.assert_restored(path, model, ignore="top").ignored
    model.top.assign(tf.ones([2, 2]))
    assert ckptscope.assert_restored(path, model).result.missed_parameters == 0


def test_no_checkpoint_at_all(tf, tmp_path):
    with pytest.raises(ckptscope.RestoreError, match="the path is None"):
        ckptscope.assert_restored(tf.train.latest_checkpoint(str(tmp_path)), holder(tf, 1.0))


def test_a_table_takes_its_saved_contents(tf, tmp_path):
    def with_table():
        return holder(tf, 1.0, table=tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1))

    trained = with_table()
    trained.table.insert(["a"], tf.constant([1], tf.int64))
    path = trained.write(str(tmp_path / "ckpt"))
    for model in (with_table(), with_table().write(str(tmp_path / "model"))):
        report = ckptscope.audit(path, model)
        assert (report.result.unused, report.findings) == ((), ())


def test_a_session_with_partitions(tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        v1.get_variable("table", [5, 3], partitioner=v1.fixed_size_partitioner(2, axis=1))
        saver = v1.train.Saver()
        with v1.Session() as session:
            session.run(v1.global_variables_initializer())
            path = saver.save(session, str(tmp_path / "ckpt"))
        with v1.Session() as session:
            with pytest.raises(ckptscope.RestoreError, match="values-differ"):
                ckptscope.assert_restored(path, session)
            saver.restore(session, path)
            assert ckptscope.assert_restored(path, graph).result.restored == ("table",)
    with pytest.raises(ckptscope.UsageError, match="pass the session"):
        ckptscope.assert_restored(path, graph)
    assert "scope-changed" in codes(ckptscope.audit(path, {"net/table": tf.Variable(tf.zeros([5, 3]))}))


def test_a_name_based_checkpoint_into_objects(tf, tmp_path):
    path = tf.compat.v1.train.Saver([tf.Variable([1.0, 2.0], name="old")]).save(None, str(tmp_path / "ckpt"))
    model = tf.train.Checkpoint(a=tf.Variable([0.0, 0.0], name="old"), b=tf.Variable([0.0], name="new"))
    result = ckptscope.audit(path, model).result
    model.read(path).expect_partial()
    assert (result.raises, [row.verdict for row in result.variables]) == (None, ["restored", "not_restored"])
    assert (model.a.numpy().tolist(), model.b.numpy().tolist()) == ([1, 2], [0])


def test_an_object_based_checkpoint_into_a_saver(tf, tmp_path):
    path = tf.train.Checkpoint(a=tf.Variable([1.0, 2.0], name="old")).write(str(tmp_path / "ckpt"))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.get_variable("old", [2])
        tf.compat.v1.train.Saver().restore(session, path)
        assert ckptscope.assert_restored(path, session).result.restored == ("old",)


def test_anything_else_is_refused(tf, tmp_path):
    with pytest.raises(ckptscope.UsageError, match="pass a path, a Keras model"):
        ckptscope.audit(holder(tf, 1.0).write(str(tmp_path / "ckpt")), object())
