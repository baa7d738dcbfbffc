"""Models that try to mislead the classifier, saved by TensorFlow."""

import numpy as np
import pytest

import ckptscope
from tests.support import FORMATS, copy_checkpoint, truth_rows


def roles(path):
    return {tensor.label: tensor.role for tensor in ckptscope.open(path).tensors.values()}


def count(path, role):
    return sum(tensor.elements for tensor in ckptscope.open(path).tensors.values() if tensor.role == role)


@pytest.mark.parametrize("with_meta", [True, False])
def test_tf1_layers_named_like_optimizers(tf, tmp_path, with_meta):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        names = ["Adam/kernel", "optimizer/bias", "net/Momentum", "training/Adam/kernel"]
        weights = [v1.get_variable(name, [3]) for name in names]
        v1.train.AdamOptimizer(name="fit").minimize(sum(tf.reduce_sum(weight**2) for weight in weights))
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "m"), write_meta_graph=with_meta)
    found = roles(tmp_path / "m")
    assert {name for name, role in found.items() if role != "optimizer"} == set(names)
    assert ckptscope.open(tmp_path / "m").tensors["Adam/kernel/fit_1"].slot_of == "Adam/kernel"


def test_a_trainable_variable_named_like_a_slot_is_a_weight(tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        v1.get_variable("w", [3]), v1.get_variable("w/Momentum", [3])
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "m"))
    assert roles(tmp_path / "m") == {"w": "weight", "w/Momentum": "weight"}


def test_a_module_that_resembles_an_optimizer_keeps_its_weights(tf, tmp_path):
    module = tf.Module()
    module.iter, module.decay, module.kernel = tf.Variable(0), tf.Variable(0.5), tf.Variable(tf.ones([2, 2]))
    tf.train.Checkpoint(optimizer=module).write(str(tmp_path / "m"))
    assert roles(tmp_path / "m")["optimizer/kernel"] == "weight"


@pytest.mark.parametrize("generation", ["keras", "tf_keras"])
def test_keras_layers_named_like_optimizers(tf, tmp_path, generation):
    keras = __import__(generation)
    layers = [keras.layers.Dense(3, name=name) for name in ("Adam", "optimizer", "optimizer_weights")]
    model = keras.Sequential([keras.Input((3,)), *layers])
    model.compile(keras.optimizers.Adam(), "mse")
    model.train_on_batch(np.ones((2, 3)), np.ones((2, 3)))
    model.save(str(tmp_path / "m.h5"))
    model.save(str(tmp_path / "m.keras"))
    model.save_weights(str(tmp_path / "m.weights.h5"))
    tf.train.Checkpoint(net=model, solver=model.optimizer).write(str(tmp_path / "both"))
    for name in ("m.h5", "m.keras", "m.weights.h5", "both"):
        assert count(tmp_path / name, "weight") == model.count_params(), name
        assert count(tmp_path / name, "optimizer") >= 2 * model.count_params(), name


def test_keras_3_weights_that_only_the_optimizer_reaches(tf, tmp_path):
    import keras

    optimizer = keras.optimizers.Adam()
    optimizer.build([keras.Variable(np.ones((2, 2), "float32"))])
    tf.train.Checkpoint(optimizer=optimizer).write(str(tmp_path / "m"))
    assert count(tmp_path / "m", "weight") == 4


BUNDLES = [row for row in truth_rows(FORMATS) if row["kind"] == "bundle"]


@pytest.mark.parametrize("row", BUNDLES, ids=[row["path"] for row in BUNDLES])
def test_with_only_the_index_no_weight_is_called_optimizer_state(tmp_path, row):
    prefix = copy_checkpoint(FORMATS / row["path"], tmp_path / "m")
    for file in tmp_path.iterdir():
        if file.suffix != ".index":
            file.unlink()
    tensors = ckptscope.open(prefix).tensors
    assert tensors.keys() == row["tensors"].keys()
    assert not [
        name for name, t in row["tensors"].items() if t["role"] == "weight" and tensors[name].role == "optimizer"
    ]


@pytest.mark.parametrize(
    "path", ["tf113_ema", "tf23_v2_manager", "tf222_k2_manager", "tf222_k3_manager", "tf222_k3_formats/model.h5"]
)
def test_each_slot_knows_its_weight(path):
    tensors = ckptscope.open(FORMATS / path).tensors
    slots = [tensor for tensor in tensors.values() if tensor.purpose == "slot"]
    assert slots
    for slot in slots:
        weight = tensors[slot.slot_of]
        assert (weight.role, weight.shape) == ("weight", slot.shape)
        assert weight.label.replace("/", "_") in slot.label.replace("/", "_")
