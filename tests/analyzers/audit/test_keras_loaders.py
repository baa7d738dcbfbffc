"""The corners of Keras's `load_weights`, each beside the real call."""

import h5py
import numpy as np
import pytest

import ckptscope
from tests.support import codes


@pytest.fixture(scope="module")
def keras2(tf):
    import tf_keras

    return tf_keras


@pytest.fixture(scope="module")
def keras3(tf):
    import keras

    return keras


def stack(keras, *layers, shape=(3,), **options):
    return keras.Sequential([keras.Input(shape), *layers], **options)


def transfer(keras, is_frozen):
    layers = keras.layers
    base = stack(keras, layers.Dense(4), layers.BatchNormalization(), layers.Dense(5), name="base")
    base.trainable = not is_frozen
    return stack(keras, base, layers.Dense(2, name="head"))


def held_to_keras(giver, model, folder, saved="saved.h5", fresh="fresh.h5", **options):
    """The report, once it has been seen to raise where Keras does."""
    for one, name in ((giver, saved), (model, fresh)):
        (one.save_weights if name.endswith(".weights.h5") else one.save)(str(folder / name))
    report = ckptscope.audit(folder / saved, folder / fresh, **options)
    try:
        model.load_weights(str(folder / saved), **options)
    except (ValueError, IndexError):
        assert report.result.raises
    else:
        assert not report.result.raises
    return report


@pytest.mark.parametrize("generation", ["keras2", "keras3"])
@pytest.mark.parametrize("fresh", ["fresh.h5", "fresh.keras"])
def test_a_base_loads_only_as_frozen_as_it_was_saved(generation, fresh, request, tmp_path):
    keras = request.getfixturevalue(generation)
    report = held_to_keras(transfer(keras, True), transfer(keras, False), tmp_path, fresh=fresh)
    assert "base was saved frozen" in report.result.summary
    assert held_to_keras(transfer(keras, True), transfer(keras, True), tmp_path, fresh=fresh).findings == ()


def test_what_a_file_of_weights_does_not_store_is_said_to_be_assumed(keras3, tmp_path):
    result = held_to_keras(transfer(keras3, False), transfer(keras3, False), tmp_path, fresh="fresh.weights.h5").result
    assert "assumes that nothing inside base is frozen" in result.summary
    assert result.loader == "load_weights of Keras 3"


def test_swapped_heads_show_in_the_names_of_the_config(keras2, tmp_path):
    def heads(*names):
        start = keras2.Input((3,))
        return keras2.Model(start, [keras2.layers.Dense(1, name=name)(start) for name in names])

    report = held_to_keras(heads("price", "risk"), heads("risk", "price"), tmp_path, "saved.keras", "fresh.keras")
    assert "price go into risk" in report.findings[0].message
    names = "saved.weights.h5", "fresh.weights.h5"
    assert held_to_keras(heads("price", "risk"), heads("risk", "price"), tmp_path, *names).result.assumed


def test_a_layer_without_weights_counts_when_loading_by_name(keras2, tmp_path):
    giver, model = (stack(keras2, layer) for layer in (keras2.layers.Dense(3, name="x"), keras2.layers.ReLU(name="x")))
    model.add(keras2.layers.Dense(1))
    assert held_to_keras(giver, model, tmp_path, by_name=True).result.raises


def test_keras_2_drops_the_spare_weights_of_a_nested_model(keras2, tmp_path):
    giver, model = (stack(keras2, stack(keras2, *(keras2.layers.Dense(3) for _ in range(n)))) for n in (2, 1))
    assert "unused-weights" in codes(held_to_keras(giver, model, tmp_path))


@pytest.mark.parametrize(
    ("kind", "old", "new"), [("Conv1D", {"kernel_size": 1}, {"kernel_size": 2}), ("GRU", {"reset_after": False}, {})]
)
def test_keras_2_converts_before_it_skips(kind, old, new, keras2, tmp_path):
    giver, model = (stack(keras2, getattr(keras2.layers, kind)(2, name="x", **own), shape=(2, 3)) for own in (old, new))
    assert held_to_keras(giver, model, tmp_path, by_name=True, skip_mismatch=True).result.raises


def test_the_models_own_weights_are_counted(keras2, tmp_path):
    plain, scaled = (stack(keras2, keras2.layers.Dense(2)) for _ in range(2))
    scaled.add_weight("scale", ())
    for giver, model in ((plain, scaled), (scaled, plain)):
        assert held_to_keras(giver, model, tmp_path).result.raises


def test_keras_3_finds_the_groups_of_keras_2_13(keras3, tmp_path):
    model, saved, fresh = stack(keras3, keras3.layers.Dense(2)), tmp_path / "a.weights.h5", tmp_path / "b.weights.h5"
    model.save_weights(saved)
    model.save_weights(fresh)
    with h5py.File(saved, "r+") as file:
        file.move("layers", "_layer_checkpoint_dependencies")
    model.load_weights(saved)
    assert len(ckptscope.audit(saved, fresh).result.restored) == 2


def test_keras_3_tries_an_attribute_again_among_the_layers(keras3, tmp_path):
    class Net(keras3.Model):
        def __init__(self, attribute):
            super().__init__()
            setattr(self, attribute, keras3.layers.Dense(2))
            self(np.ones((1, 3)))

        def call(self, x):
            return self.layers[0](x)

    report = held_to_keras(Net("out"), Net("head"), tmp_path, "saved.weights.h5", "fresh.weights.h5")
    assert len(report.result.restored) == 2


def test_load_weights_keeps_the_models_vocabulary(keras3, tmp_path):
    def reader(text):
        (words := keras3.layers.TextVectorization(output_sequence_length=2)).adapt([text])
        return keras3.Sequential([keras3.Input((), dtype="string"), words, keras3.layers.Embedding(4, 2)])

    model = reader("c d")
    assert "vocabulary-not-loaded" in codes(held_to_keras(reader("a b"), model, tmp_path, "saved.keras", "fresh.keras"))
    assert set(model.layers[0].get_vocabulary()[2:]) == {"c", "d"}
    assert ckptscope.audit(tmp_path / "saved.keras", tmp_path / "saved.keras").findings == ()
