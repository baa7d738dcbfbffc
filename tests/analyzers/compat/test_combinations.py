"""Constructs that each work alone and fail together. The real Keras says what is right."""

import json

import h5py
import numpy as np
import pytest

import ckptscope
from tests.compat_builders import blockers

IDS = np.array([[1, 2, 0], [3, 0, 0]])
X = np.arange(12, dtype="float32").reshape(2, 3, 2) / 9


@pytest.fixture
def keras_2(tf):
    import tf_keras

    tf_keras.backend.clear_session()
    return tf_keras


def compat(path, keras):
    return ckptscope.compat(path, target_keras=".".join(keras.__version__.split(".")[:2])).result


def verdict(path, keras):
    return compat(path, keras).verdicts.keras


def save_as_standalone(model, path, edit=lambda config: None):
    model.save(path)
    with h5py.File(path, "r+") as file:
        stored = json.loads(file.attrs["model_config"])
        edit(stored["config"])
        file.attrs.update(model_config=json.dumps(stored), keras_version="2.2.4")
        file["model_weights"].attrs["keras_version"] = "2.2.4"


def functional(keras, *layers, shape=(3, 2)):
    start = end = keras.Input(shape)
    for layer in layers:
        end = layer(end)
    return keras.Model(start, end)


@pytest.mark.parametrize("merge", ["Multiply", "Maximum", "Minimum"])
@pytest.mark.parametrize("is_masked", [True, False])
def test_keras_3_merges_masked_values_otherwise(tf, keras_2, tmp_path, merge, is_masked):
    layers = keras_2.layers

    def merged(x):
        return getattr(layers, merge)()([x, layers.Dense(8)(x)])

    model = functional(keras_2, layers.Embedding(4, 8, mask_zero=is_masked), merged, layers.Flatten(), shape=(3,))
    model.save(path := tmp_path / "model.h5")
    is_same = np.allclose(tf.keras.models.load_model(path)(IDS), model(IDS), atol=1e-6)
    assert is_same != is_masked
    assert verdict(path, tf.keras) == ("yes" if is_same else "no")
    assert verdict(path, keras_2) == "yes"


@pytest.mark.parametrize(("last", "is_shown"), [("Dense", True), ("SimpleRNN", False)])
def test_an_old_bidirectional_matters_where_its_masked_steps_show(keras_2, tmp_path, last, is_shown):
    layers = keras_2.layers
    embedded = functional(keras_2, layers.Embedding(4, 2, mask_zero=True), shape=(3,))
    both = layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True))
    save_as_standalone(functional(keras_2, embedded, both, getattr(layers, last)(2), shape=(3,)), tmp_path / "m.h5")
    for release, is_changed in {"1.12": False, "1.13": is_shown, "2.15": is_shown}.items():
        found = [(blocker.code, blocker.op) for blocker in blockers(tmp_path / "m.h5", release)]
        assert (("changed-meaning", "Bidirectional") in found) == is_changed


def test_old_bilinear_upsampling_changes_with_1_15(keras_2, tmp_path):
    layer = keras_2.layers.UpSampling2D(interpolation="bilinear")
    save_as_standalone(functional(keras_2, layer, shape=(2, 2, 1)), path := tmp_path / "model.h5")
    assert ["changed-meaning" in {x.code for x in blockers(path, r)} for r in ("1.14", "1.15")] == [False, True]


def test_a_nested_sequential_without_a_shape_is_counted_from_0(keras_2, tmp_path):
    def as_standalone_wrote_it(config):
        config["layers"][1]["config"]["layers"].pop(0)
        config["output_layers"][0][1] = 1

    model = functional(keras_2, keras_2.Sequential([keras_2.layers.Dense(2)]))
    save_as_standalone(model, path := tmp_path / "model.h5", as_standalone_wrote_it)
    with pytest.raises((TypeError, IndexError)):
        keras_2.models.load_model(path)
    assert verdict(path, keras_2) == "no"
    ckptscope.convert(path, tmp_path / "new.h5", to="keras2")
    assert np.allclose(keras_2.models.load_model(tmp_path / "new.h5")(X), model(X))


@pytest.mark.parametrize("is_forward_biased", [True, False])
def test_halves_with_unequal_numbers_of_weights(keras_2, tmp_path, is_forward_biased):
    layers = keras_2.layers
    backward = layers.GRU(3, use_bias=not is_forward_biased, go_backwards=True)
    both = layers.Bidirectional(layers.LSTM(3, use_bias=is_forward_biased), backward_layer=backward)
    (model := functional(keras_2, both)).save(path := tmp_path / "model.h5")
    assert (verdict(path, keras_2) == "no") == is_forward_biased
    if is_forward_biased:
        with pytest.raises(ValueError, match="Invalid bias shape"):
            keras_2.models.load_model(path)
    else:
        assert np.allclose(keras_2.models.load_model(path)(X), model(X))


def test_a_frozen_bidirectional_behind_other_frozen_weights(keras_2, tmp_path):
    def as_2_3_wrote_it(config):
        config["layers"][1]["config"]["layers"][2]["config"]["layer"]["config"]["trainable"] = True

    layers = keras_2.layers
    base = functional(keras_2, layers.Dense(2), layers.Bidirectional(layers.SimpleRNN(2)))
    base.trainable = False
    save_as_standalone(functional(keras_2, base), path := tmp_path / "model.h5", as_2_3_wrote_it)
    thawing = [r for r in ("2.1", "2.2", "2.11", "2.12") if any("frozen Bidi" in x.message for x in blockers(path, r))]
    assert thawing == ["2.2", "2.11"]


def test_keras_3_drops_an_empty_axis(tf, keras_2, tmp_path):
    (layer := keras_2.layers.Normalization(axis=None)).adapt(X)
    functional(keras_2, layer).save(path := tmp_path / "model.h5")
    with pytest.raises(ValueError, match="Shape mismatch"):
        tf.keras.models.load_model(path)
    assert ("ignored-attribute", "axis") in [(x.code, x.attribute) for x in blockers(path, "2.22")]


def test_the_older_adagrad_loses_its_schedule(keras_2, tmp_path):
    model = functional(keras_2, keras_2.layers.Dense(2))
    model.compile(keras_2.optimizers.legacy.Adagrad(keras_2.optimizers.schedules.InverseTimeDecay(0.1, 9, 0.5)), "mse")
    model.train_on_batch(X, X)
    model.save(path := tmp_path / "model.h5")
    with pytest.raises(ValueError, match="InverseTimeDecay"):
        keras_2.models.load_model(path)
    assert [x.way_out for x in compat(path, keras_2).blockers if x.answer == "no"] == ["Load with compile=False."]


@pytest.mark.parametrize("has_traces", [True, False])
@pytest.mark.parametrize("change", [{"activation": "mine"}, {"build_input_shape": None}])
def test_only_traces_stand_in_for_a_layer_that_cannot_be_built(keras_2, tmp_path, has_traces, change):
    from tf_keras.protobuf.saved_metadata_pb2 import SavedMetadata

    layer = keras_2.layers.Dense(2, name="it") if "activation" in change else keras_2.layers.GaussianNoise(1, name="it")
    functional(keras_2, layer).save(path := tmp_path / "model", save_traces=has_traces)
    stored = SavedMetadata.FromString((path / "keras_metadata.pb").read_bytes())
    record = json.loads(stored.nodes[-1].metadata)
    (record["config"] if "activation" in change else record).update(change)
    stored.nodes[-1].metadata = json.dumps(record)
    (path / "keras_metadata.pb").write_bytes(stored.SerializeToString())
    assert (verdict(path, keras_2) != "no") == has_traces
    if has_traces:
        assert keras_2.models.load_model(path)(X).shape == X.shape
    else:
        with pytest.raises(ValueError, match="Cannot call custom layer"):
            keras_2.models.load_model(path)


def test_a_model_takes_the_list_that_a_nested_model_gives(tf, keras_2, tmp_path):
    def without_paths(entry):
        return {key: value for key, value in entry.items() if key not in ("module", "registered_name", "build_config")}

    head = keras_2.Sequential([keras_2.Input((3, 2)), keras_2.layers.Dense(2)])
    base = keras_2.Sequential([functional(keras_2, keras_2.layers.Dense(2))])
    (model := keras_2.Sequential([base, head])).save(path := tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:  # as the releases before 2.13 wrote it
        stored = json.loads(file.attrs["model_config"], object_hook=without_paths)
        file.attrs["model_config"] = json.dumps(stored)
    assert np.allclose(tf.keras.models.load_model(path)(X), model(X), atol=1e-6)
    assert verdict(path, tf.keras) != "no"


@pytest.mark.parametrize("is_wrapped", [True, False])
def test_an_old_softmax_ignored_its_mask(tf, keras_2, tmp_path, is_wrapped):
    layers = keras_2.layers
    softmax = layers.TimeDistributed(layers.Softmax()) if is_wrapped else layers.Softmax()
    model = functional(keras_2, layers.Embedding(4, 2), softmax, shape=(3,))
    save_as_standalone(model, path := tmp_path / "m.h5", lambda c: c["layers"][1]["config"].update(mask_zero=True))
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError)):
        keras_2.models.load_model(path)(IDS)
    assert [x.op for x in compat(path, keras_2).blockers if x.answer == "no"] == ["Softmax"]
    for keras, to, name in ((keras_2, "keras2", "new.h5"), (tf.keras, "keras3", "new.keras")):
        ckptscope.convert(path, tmp_path / name, to=to)
        assert np.allclose(keras.models.load_model(tmp_path / name)(IDS), model(IDS))
