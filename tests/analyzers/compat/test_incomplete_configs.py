"""Configs that older writers left incomplete. The real Keras 2 refuses each, and `convert` has a way out."""

import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ckptscope
from tests.support import codes

X = np.arange(6).reshape(2, 3) % 4


def without_input_layer(keras):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    return model, lambda config: config["layers"].pop(0), None


def without_rank(keras):
    start = keras.Input((3, 2))
    pooling = keras.Model(start, keras.layers.GlobalAveragePooling1D()(start))
    model = keras.Sequential([keras.Input((3, 1)), keras.layers.Dense(2), pooling])
    return model, lambda config: config["layers"].pop(0), "3,1"


def without_length(*later):
    def build(keras):
        layers = [getattr(keras.layers, kind)(*arguments) for kind, *arguments in later]
        model = keras.Sequential([keras.Input((3,)), keras.layers.Embedding(4, 2), *layers])
        return model, lambda config: config["layers"].pop(0), "3"

    return build


SIZED_BY_LENGTH = [
    without_length(["Flatten"], ["Dense", 2]),
    without_length(["Flatten"], ["Dropout", 0.1], ["BatchNormalization"]),
    without_length(["LayerNormalization", [1, 2]]),
    without_length(["LocallyConnected1D", 2, 2]),
    without_length(["PReLU"]),
]


def frozen_without_a_word(keras):
    def thaw(config):
        text = json.dumps(config["layers"][1])
        config["layers"][1] = json.loads(text.replace('"trainable": false', '"trainable": true'))

    start = keras.Input((3,))
    base = keras.Model(start, keras.layers.Dense(5)(keras.layers.BatchNormalization()(start)))
    base.trainable = False
    return keras.Sequential([keras.Input((3,)), base]), thaw, None


@pytest.mark.parametrize("build", [without_input_layer, without_rank, *SIZED_BY_LENGTH, frozen_without_a_word])
def test_it_gets_a_no_and_converts(tf, tmp_path, build):
    import tf_keras

    model, edit, shape = build(tf_keras)
    model.save(path := tmp_path / "old.h5")
    with h5py.File(path, "r+") as file:
        stored = json.loads(file.attrs["model_config"])
        edit(stored["config"])
        for layer in stored["config"]["layers"]:
            layer.pop("build_config", None)
        file.attrs["model_config"] = json.dumps(stored)
    with pytest.raises((ValueError, TypeError)):
        tf_keras.models.load_model(path)
    assert ckptscope.compat(path, target_tf="2.15").result.verdicts.keras == "no"
    if shape:
        assert codes(ckptscope.convert(path, tmp_path / "new.keras")) == {"no-exact-form"}
    ckptscope.convert(path, tmp_path / "new.keras", input_shape=shape)
    x = X.reshape(-1, *model.input_shape[1:]) * 1.0
    assert_allclose(tf.keras.models.load_model(tmp_path / "new.keras")(x), model(x), atol=1e-5)
