"""`convert` for Keras models: its options, its refusals, and what it tells."""

import json
import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ckptscope
from tests.support import COMPAT, SAMPLES, codes

CNN = COMPAT / "2.8/cnn_h5/model.h5"
X = np.random.default_rng(0).normal(size=(3, 4)).astype("f4")


@pytest.fixture(scope="module")
def old(tf):
    import tf_keras

    return tf_keras


def saved(old, folder, *layers, shape=(4,)):
    model = old.Sequential([old.Input(shape), *layers])
    model.save(folder / "old.h5")
    return model, folder / "old.h5"


def loaded(report, **names):
    """By the line that the report prints."""
    import keras

    exec(report.result.load[0], names := {"keras": keras, **names})
    return names["model"]


def test_a_transfer_learning_model_keeps_its_frozen_base(old, tmp_path):
    start = old.Input((4,))
    base = old.Model(start, old.layers.BatchNormalization()(old.layers.Dense(5)(start)), name="base")
    base.trainable = False
    model, path = saved(old, tmp_path, base, old.layers.Dense(2, "hard_sigmoid"))
    copy = loaded(ckptscope.convert(path, tmp_path / "new.keras"))
    assert_allclose(copy(X), model(X), atol=1e-6)
    assert [tuple(weight.shape) for weight in copy.trainable_weights] == [(5, 2), (2,)]


@pytest.mark.parametrize("kind", ["LSTM", "GRU", "SimpleRNN"])
@pytest.mark.parametrize("argument", ["activation", "recurrent_activation"])
def test_hard_sigmoid_in_a_recurrent_layer_is_exact_or_refused(old, tmp_path, kind, argument):
    argument = "activation" if kind == "SimpleRNN" else argument
    model, path = saved(old, tmp_path, getattr(old.layers, kind)(3, **{argument: "hard_sigmoid"}), shape=(4, 1))
    report = ckptscope.convert(path, tmp_path / "new.keras")
    if report.exit_status():
        assert (argument, codes(report), (tmp_path / "new.keras").exists()) == ("activation", {"no-exact-form"}, False)
    else:
        assert_allclose(loaded(report)(3 * X[..., None]), model(3 * X[..., None]), atol=1e-5)


def test_training_goes_on_where_it_stopped(old, tmp_path):
    model = old.Sequential([old.Input((4,)), old.layers.Dense(4)])
    model.compile(old.optimizers.Adam(0.05), "mse")
    for _ in range(3):
        model.train_on_batch(X, X)
    model.save(tmp_path / "old.h5")
    copy = loaded(ckptscope.convert(tmp_path / "old.h5", tmp_path / "new.keras"))
    for each in (model, copy):
        each.train_on_batch(X, X)
    assert_allclose(copy.get_weights()[0], model.get_weights()[0], atol=1e-6)


def test_a_layer_of_the_users_own_keeps_its_weights_and_the_load_call_names_it(old, tmp_path):
    import keras

    def scale_class(package):
        class Scale(package.layers.Layer):
            def build(self, shape):
                self.factor = self.add_weight(name="factor", shape=shape[1:], initializer="uniform")

            def call(self, x):
                return x * self.factor

        return Scale

    model, path = saved(old, tmp_path, scale_class(old)(), old.layers.Dense(2))
    report = ckptscope.convert(path, tmp_path / "new.keras")
    assert report.result.custom_objects == ("Scale",)
    assert_allclose(loaded(report, Scale=scale_class(keras))(X), model(X), atol=1e-6)


def test_a_lambda_that_cannot_be_read_is_refused_until_a_class_replaces_it(old, tmp_path):
    import keras

    def doubled_thrice(x):
        for _ in range(3):
            x = x + x
        return x

    class Eightfold(keras.layers.Layer):
        def call(self, x):
            return 8 * x

    model, path = saved(old, tmp_path, old.layers.Lambda(doubled_thrice, name="loop"), old.layers.Dense(2))
    (finding,) = ckptscope.convert(path, tmp_path / "new.keras").findings
    assert (finding.code, finding.subjects, "--custom loop=CLASS" in finding.fix) == ("no-exact-form", ("loop",), True)
    assert [file.name for file in tmp_path.iterdir()] == ["old.h5"]
    report = ckptscope.convert(path, tmp_path / "new.keras", custom="loop=Eightfold")
    assert_allclose(loaded(report, Eightfold=Eightfold)(X), model(X), atol=1e-5)


def test_a_config_takes_the_weights_beside_it_or_those_named(old, tmp_path):
    model, _ = saved(old, tmp_path, old.layers.Dense(2))
    (home := tmp_path / "pair").mkdir()
    (home / "model.json").write_text("\ufeff" + model.to_json(), encoding="utf-8")
    with pytest.raises(ckptscope.UnsupportedError, match="--weights"):
        ckptscope.convert(home / "model.json", tmp_path / "a.keras")
    named = ckptscope.convert(home / "model.json", tmp_path / "a.keras", weights=tmp_path / "old.h5")
    model.save_weights(home / "model.h5")
    for report in (named, ckptscope.convert(home / "model.json", tmp_path / "b.keras")):
        assert_allclose(loaded(report)(X), model(X), atol=1e-6)


def edited(folder, change):
    with h5py.File(path := shutil.copy(CNN, folder), "r+") as file:
        config = json.loads(file.attrs["model_config"])
        change(config["config"]["layers"])
        file.attrs["model_config"] = json.dumps(config)
    return path


def test_a_config_that_contradicts_its_weights_names_the_layer(tmp_path):
    path = edited(tmp_path, lambda layers: layers[-1]["config"].update(units=77))
    (finding,) = ckptscope.convert(path, tmp_path / "new.keras").findings
    assert (finding.code, "77" in finding.message, (tmp_path / "new.keras").exists()) == (
        "contradictory-model",
        True,
        False,
    )


def test_a_cut_source_writes_nothing(tmp_path):
    (tmp_path / "cut.keras").write_bytes((SAMPLES / "keras/model.keras").read_bytes()[:-3000])
    report = ckptscope.convert(tmp_path / "cut.keras", tmp_path / "new.h5")
    assert (codes(report), [file.name for file in tmp_path.iterdir()]) == ({"damaged-input"}, ["cut.keras"])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("new.weights.h5", {}, "weights alone"),
        ("new.keras", {"to": "keras2", "target_tf": "2.3"}, "end the name in .h5"),
        ("new.keras", {"to": "keras3", "target_tf": "2.3"}, "use --to keras2"),
        ("new.keras", {"to": "onnx"}, "--to takes"),
        ("new.keras", {"custom": "nothing=Mine"}, "no layer named nothing"),
        ("new.keras", {"input_shape": "3,3"}, "stores the shape"),
        ("new.keras", {"fetch": "x"}, "does not apply"),
    ],
)
def test_options_that_make_no_sense_are_refused(tmp_path, name, options, message):
    with pytest.raises(ckptscope.UsageError, match=message):
        ckptscope.convert(CNN, tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []


@pytest.fixture
def from_early_keras_3(tf, tmp_path):
    """Up to 3.6, the default initializer of a recurrent layer had a name that 3.16 no longer finds."""
    import keras

    model = keras.Sequential([keras.Input((4, 1)), keras.layers.LSTM(3)])
    model.save(tmp_path / "early.h5")
    with h5py.File(tmp_path / "early.h5", "r+") as file:
        file.attrs["model_config"] = file.attrs["model_config"].replace('"Orthogonal"', '"OrthogonalInitializer"')
    with pytest.raises(ValueError, match="OrthogonalInitializer"):
        keras.models.load_model(tmp_path / "early.h5")
    return model, tmp_path / "early.h5"


def test_a_renamed_class_gets_its_present_name(from_early_keras_3, tmp_path):
    model, path = from_early_keras_3
    report = ckptscope.convert(path, tmp_path / "new.keras")
    assert not report.findings
    assert_allclose(loaded(report)(X[..., None]), model(X[..., None]), atol=1e-6)


def test_a_copy_that_compat_would_refuse_is_not_published(from_early_keras_3, tmp_path, monkeypatch):
    monkeypatch.setattr("ckptscope.keras.translation.arguments._name_in", lambda target, role, module, kind: kind)
    report = ckptscope.convert(from_early_keras_3[1], tmp_path / "new.keras")
    assert (codes(report), sorted(path.name for path in tmp_path.iterdir())) == ({"no-exact-form"}, ["early.h5"])
    assert "OrthogonalInitializer" in report.findings[0].message


def test_the_operations_that_keras_3_cannot_read_back_from_hdf5_are_recovered(tf, tmp_path):
    import keras

    start = keras.Input((4,))
    hidden = keras.layers.Dense(3)(start / 127.5 - 1.0)
    model = keras.Model(start, keras.ops.transpose(keras.ops.maximum(hidden, 0.2), (1, 0))[:2, :])
    model.save(tmp_path / "ops.h5")
    with pytest.raises(ValueError, match="TrueDivide"):
        keras.models.load_model(tmp_path / "ops.h5")
    judged = ckptscope.compat(tmp_path / "ops.h5", target_tf="2.22")
    assert judged.result.verdicts.keras == "no"
    assert "custom-object" not in codes(judged)
    report = ckptscope.convert(tmp_path / "ops.h5", tmp_path / "new.keras")
    assert not report.findings
    assert_allclose(loaded(report)(X), model(X), atol=1e-6)


def test_own_functions_that_keras_later_got_are_not_taken_for_its_own_in_silence(old, tmp_path):
    model = old.Sequential([old.Input((4,)), old.layers.Dense(3, "gelu")])
    model.compile("sgd", "mse")
    model.save(path := tmp_path / "old.h5")
    with h5py.File(path, "r+") as file:
        file.attrs["keras_version"] = "2.2.4-tf"
        file.attrs["training_config"] = file.attrs["training_config"].replace('"mse"', '"dice"')
    report = ckptscope.convert(path, tmp_path / "new.keras")
    assert codes(report) == {"conversion-assumes", "left-out-of-copy"}
    assert not loaded(report).compiled
    assert {"custom-object", "changed-meaning"} <= codes(ckptscope.compat(path, target_tf="2.15"))


@pytest.mark.parametrize("rows", [6, None])
def test_an_ellipsis_over_unequal_axes_keeps_their_order(old, tmp_path, rows):
    layers = [old.layers.EinsumDense("...b,bc->...c", [2]), old.layers.PReLU(shared_axes=[1])]
    model, path = saved(old, tmp_path, *layers, shape=(rows, 4, 3))
    x = np.random.default_rng(0).normal(size=(2, 6, 4, 3)).astype("f4")
    assert_allclose(loaded(ckptscope.convert(path, tmp_path / "new.keras"))(x), model(x), atol=1e-6)


def test_a_convolutional_lstm_needs_its_image_size_in_keras_3(old, tmp_path):
    model, path = saved(old, tmp_path, old.layers.ConvLSTM2D(2, 1), shape=(None, None, None, 3))
    assert codes(ckptscope.convert(path, tmp_path / "new.keras")) == {"no-exact-form"}
    assert not (tmp_path / "new.keras").exists()
    x = np.random.default_rng(0).normal(size=(2, 2, 4, 5, 3)).astype("f4")
    assert_allclose(
        loaded(ckptscope.convert(path, tmp_path / "new.keras", input_shape="2,4,5,3"))(x), model(x), atol=1e-5
    )


def test_keras_2_gets_integer_indices_and_a_loop_over_open_steps(tf, old, tmp_path):
    layers = tf.keras.layers
    start = tf.keras.Input((None,), dtype="int64")
    indices = layers.IntegerLookup(vocabulary=[7, 9], dtype="float32")(start)
    model = tf.keras.Model(start, layers.LSTM(2, unroll=True)(layers.Embedding(3, 2)(indices)))
    model.save(tmp_path / "new.keras")
    ckptscope.convert(tmp_path / "new.keras", tmp_path / "old.h5", to="keras2")
    x = np.array([[7, 9, 1]])
    assert_allclose(old.models.load_model(tmp_path / "old.h5")(x), model(x), atol=1e-6)
