"""scripts/check_torch_layout.py runs real PyTorch. Here its formulas are held against Keras's outputs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors import safe_open
from safetensors.numpy import load_file

import ckptscope
from tests.support import PORTS, SAMPLES, codes


def exported(source, folder, **options):
    report = ckptscope.export(source, folder / "out.safetensors", layout="torch", force=True, **options)
    return load_file(folder / "out.safetensors"), report


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_a_convolution_a_flatten_and_a_gru_compute_as_in_keras(tf, tmp_path):
    layers, x = tf.keras.layers, np.random.default_rng(0).random((1, 4, 3), "f4")
    start = tf.keras.Input((4, 3))
    flat = layers.Dense(2, name="head")(layers.Flatten()(layers.Conv1D(5, 2, name="conv")(start)))
    model = tf.keras.Model(start, [flat, layers.GRU(2, name="gru", bias_initializer="random_normal")(start)])
    model.save(tmp_path / "model.keras")
    w, report = exported(tmp_path / "model.keras", tmp_path)
    windows = np.lib.stride_tricks.sliding_window_view(x[0].T, 2, 1)
    features = np.einsum("oik,itk->ot", w["conv.weight"], windows) + w["conv.bias"][:, None]
    state = np.zeros(2)
    for step in x[0]:
        given = (w["gru.weight_ih_l0"] @ step + w["gru.bias_ih_l0"]).reshape(3, 2)
        kept = (w["gru.weight_hh_l0"] @ state + w["gru.bias_hh_l0"]).reshape(3, 2)
        reset, update = sigmoid(given[:2] + kept[:2])
        state = (1 - update) * np.tanh(given[2] + reset * kept[2]) + update * state
    assert_allclose([w["head.weight"] @ features.ravel() + w["head.bias"], state], np.concatenate(model(x)), atol=1e-5)
    assert codes(report) == {"flatten-reordered"}
    assert ckptscope.diff(tmp_path / "model.keras", tmp_path / "out.safetensors").findings == ()


def test_keys_and_shapes_are_those_of_the_modules(tmp_path):
    weights, report = exported(PORTS / "mixed/source.h5", tmp_path)
    expected = {
        "conv.weight": (12, 12, 3, 3),
        "norm.running_var": (12,),
        "separable.depthwise.weight": (12, 1, 3, 3),
        "separable.pointwise.weight": (16, 12, 1, 1),
        "attention.in_proj_weight": (48, 16),
        "attention.out_proj.bias": (16,),
        "both.weight_ih_l0_reverse": (40, 16),
        "both.bias_hh_l0": (40,),
        "head.weight": (9, 80),
    }
    assert {key: weights[key].shape for key in expected} == expected
    assert [finding.message for finding in report.findings] == ["Build norm and layer_norm with eps=0.001."]
    with safe_open(tmp_path / "out.safetensors", "np") as file:
        assert file.metadata() == {"format": "pt"}


def test_without_a_config_the_names_tell_the_layers(tmp_path):
    source = PORTS / "mixed/source.h5"
    ckptscope.export(source, tmp_path / "plain.npz", readable_names=True)
    described, (by_names, report) = exported(source, tmp_path)[0], exported(tmp_path / "plain.npz", tmp_path)
    assert {key: w.tobytes() for key, w in by_names.items()} == {key: w.tobytes() for key, w in described.items()}
    assert "flatten-order" in codes(report)


def test_the_optimizer_stays_behind_and_filters_and_casts_apply(tmp_path):
    weights, _ = exported(SAMPLES / "keras/model.keras", tmp_path, exclude="embedding", cast="float16")
    assert ({key.partition(".")[0] for key in weights}, {str(w.dtype) for w in weights.values()}) == (
        {"conv1d", "batch_normalization", "dense"},
        {"float16"},
    )


def test_a_layer_that_pytorch_lacks_is_kept_as_it_is_with_a_warning(tmp_path):
    shapes = {"kernel": (5, 6), "recurrent_kernel": (2, 6), "bias": (6,)}
    np.savez(tmp_path / "gru.npz", **{f"gru/{name}": np.ones(shape, "f4") for name, shape in shapes.items()})
    weights, report = exported(tmp_path / "gru.npz", tmp_path)
    assert ({key[4:]: w.shape for key, w in weights.items()}, codes(report)) == (shapes, {"no-torch-module"})
    with pytest.raises(ckptscope.UsageError):
        exported(PORTS / "model.onnx", tmp_path)
