"""A model against its ports: those of the real converters, and those that people make by hand."""

import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes
from numpy.testing import assert_array_equal
from safetensors.numpy import load_file, save_file

import ckptscope
from ckptscope.weights.porting import values
from tests.support import PORTS, SAMPLES, codes

MIXED, SOURCE = PORTS / "mixed", PORTS / "mixed/source.h5"
CONVERTED = ["float16.tflite", "int8.tflite", "onnx.onnx"]


def noise(array, share=1.0):
    return np.random.default_rng(1).normal(0, share * array.std(), array.shape).astype("f4")


def named(report):
    return {row.label.replace("/lstm_cell", ""): row.change for row in report.result.tensors}


def edited_source(folder, label, change):
    copy = shutil.copy(SOURCE, folder)
    name = next(t.name for t in ckptscope.open(SOURCE).tensors.values() if t.label.replace("/lstm_cell", "") == label)
    with h5py.File(copy, "r+") as file:
        file[name][...] = change(file[name][...])
    return copy


@pytest.mark.parametrize("port", CONVERTED)
def test_what_a_real_converter_made_is_faithful(port):
    report = ckptscope.diff(SOURCE, MIXED / port)
    assert (report.findings, report.result.tensors, report.result.same_values) == ((), (), True)
    assert {pair.name for pair in report.result.pairs} == set(ckptscope.open(SOURCE).tensors)
    assert all(pair.error <= (pair.step or 2e-3) for pair in report.result.pairs)
    assert ckptscope.diff(MIXED / port, SOURCE).result == report.result


def test_each_pair_says_what_was_done_to_it():
    pairs = {pair.label: pair for pair in ckptscope.diff(SOURCE, MIXED / "int8.tflite").result.pairs}
    transform = "transposed to axes 3,0,1,2, norm folded in (epsilon 0.001), int8 per channel"
    assert pairs["conv/kernel"].transform == transform
    gates = pairs["both/forward_lstm/lstm_cell/kernel"]
    assert (gates.transform, len(gates.port_tensors)) == ("split in 4, transposed, int8 per tensor", 4)


@pytest.mark.parametrize("port", CONVERTED)
@pytest.mark.parametrize(
    ("label", "change", "fault"),
    [
        ("conv/kernel", lambda w: w + noise(w, 0.2), "stale"),
        ("conv/kernel", lambda w: w.swapaxes(2, 3), "permuted"),
        ("conv/kernel", lambda w: w[::-1, ::-1], "permuted"),
        ("separable/depthwise_kernel", noise, "lost"),
        ("square/kernel", np.transpose, "permuted"),
        ("attention/key/kernel", noise, "lost"),
        ("layer_norm/gamma", lambda w: w + noise(w, 0.3), "stale"),
        ("both/backward_lstm/recurrent_kernel", lambda w: w[:, np.r_[:20, 30:40, 20:30]], "permuted"),
        ("both/forward_lstm/bias", lambda w: w + noise(w, 0.2), "stale"),
        ("head/bias", lambda w: w + noise(w, 0.2), "stale"),
    ],
)
def test_one_fault_is_named_and_nothing_else(tmp_path, port, label, change, fault):
    report = ckptscope.diff(edited_source(tmp_path, label, change), MIXED / port)
    assert (named(report), report.exit_status()) == ({label: fault}, 1)


def test_of_weights_that_are_folded_into_one_it_names_the_suspects_and_says_so(tmp_path):
    report = ckptscope.diff(edited_source(tmp_path, "norm/beta", lambda w: w + noise(w)), MIXED / "onnx.onnx")
    assert set(named(report)) == {"conv/bias", "norm/beta", "norm/moving_mean"}
    assert "port-ambiguous" in codes(report)
    report = ckptscope.diff(edited_source(tmp_path, "norm/gamma", lambda w: w + noise(w, 0.3)), MIXED / "onnx.onnx")
    assert set(named(report)) == {"norm/gamma", "norm/moving_variance"}


def test_an_outlier_ruins_a_quantized_port_and_verify_warns_of_it():
    source = SAMPLES / "port/model.h5"
    assert ckptscope.diff(source, SAMPLES / "port/float.tflite").findings == ()
    for other in (source, SAMPLES / "port/float.tflite"):
        (row,) = ckptscope.diff(other, SAMPLES / "port/quantized.tflite").result.tensors
        assert (row.change, row.shape_a) == ("ruined", (300, 8)) and "99.96%" in row.detail
    (warning,) = ckptscope.verify(source).findings
    assert (warning.code, warning.subjects) == (
        "quantizes-to-zero",
        ("model_weights/embedding/embedding/embeddings:0",),
    )
    assert ckptscope.verify(SOURCE).findings == ()


@pytest.fixture(scope="module")
def by_hand(tmp_path_factory):
    ckptscope.export(SOURCE, path := tmp_path_factory.mktemp("torch") / "model.safetensors", layout="torch")
    return load_file(path)


def against(weights, folder, source=SOURCE, **options):
    save_file({key: np.ascontiguousarray(w) for key, w in weights.items() if w is not None}, folder / "m.safetensors")
    return ckptscope.diff(source, folder / "m.safetensors", **options)


@pytest.mark.parametrize(
    "change",
    [
        lambda w: {},
        lambda w: {key: array.astype("f2") for key, array in w.items()},
        lambda w: {
            key: array.astype("f2").astype("f4")
            for key, array in w.items()
            if "both" not in key and "in_proj" not in key
        },
        lambda w: {"both.bias_ih_l0": w["both.bias_ih_l0"] / 2, "both.bias_hh_l0": w["both.bias_ih_l0"] / 2},
    ],
)
def test_a_faithful_port_by_hand(by_hand, tmp_path, change):
    assert against(by_hand | change(by_hand), tmp_path).findings == ()


def swapped(weights, a, b):
    return {a: weights[b], b: weights[a]}


@pytest.mark.parametrize(
    ("change", "faults"),
    [
        (lambda w: {"square.weight": w["square.weight"].T}, {"square/kernel": "permuted"}),
        (lambda w: {"head.weight": w["head.weight"].T.reshape(9, -1)}, {"head/kernel": "permuted"}),
        (lambda w: {"conv.weight": w["conv.weight"].swapaxes(2, 3)}, {"conv/kernel": "permuted"}),
        (lambda w: {"both.weight_hh_l0": np.roll(w["both.weight_hh_l0"], 10, 0)},
         {"both/forward_lstm/recurrent_kernel": "permuted"}),
        (lambda w: {"both.bias_hh_l0": w["both.bias_ih_l0"]}, {"both/forward_lstm/bias": "stale"}),
        (lambda w: swapped(w, "norm.running_mean", "norm.running_var"),
         {"norm/moving_mean": "permuted", "norm/moving_variance": "permuted"}),
        (lambda w: {"attention.in_proj_weight": w["attention.in_proj_weight"][np.r_[16:32, :16, 32:48]]},
         {"attention/query/kernel": "permuted", "attention/key/kernel": "permuted"}),
        (lambda w: {"norm.running_var": np.ones(12, "f4")}, {"norm/moving_variance": "lost"}),
        (lambda w: {"head.bias": None}, {"head/bias": "lost"}),
        (lambda w: {"head.bias": np.r_[w["head.bias"][:-1], np.nan].astype("f4")}, {"head/bias": "ruined"}),
        (lambda w: {"head.weight": w["head.weight"] + 1e-4 * np.eye(9, 80, dtype="f4")}, {"head/kernel": "stale"}),
    ],
)  # fmt: skip
def test_a_mistake_by_hand_is_named(by_hand, tmp_path, change, faults):
    assert named(against(by_hand | change(by_hand), tmp_path)) == faults


def test_scope_and_tolerance_narrow_it(by_hand, tmp_path):
    stale = by_hand | {"head.bias": by_hand["head.bias"] + 1e-3}
    statuses = [
        against(stale, tmp_path, **options).exit_status() for options in ({}, {"scope": "conv"}, {"atol": 2e-3})
    ]
    assert statuses == [1, 0, 0]
    with pytest.raises(ckptscope.UsageError):
        against(stale, tmp_path, structure_only=True)


def dense_layers(folder, *sizes, biases=True):
    rng, weights = np.random.default_rng(0), {}
    for number, shape in enumerate(sizes):
        weights[f"dense_{number}/kernel"] = rng.normal(size=shape).astype("f4")
        weights[f"dense_{number}/bias"] = rng.normal(size=shape[1]).astype("f4") * biases
    np.savez(folder / "source.npz", **weights)
    port = {
        key.replace("dense_", "fc").replace("/kernel", ".weight").replace("/", "."): w.T for key, w in weights.items()
    }
    return folder / "source.npz", port


def test_where_nothing_settles_the_layout_it_says_so(tmp_path):
    source, port = dense_layers(tmp_path, (8, 8), (8, 8))
    unnamed = {f"t{n}": array for n, array in enumerate((port | {"fc0.weight": port["fc0.weight"].T}).values())}
    report = against(unnamed, tmp_path, source)
    assert (codes(report), report.result.tensors, "cannot be judged" in report.result.summary) == (
        {"port-ambiguous"},
        (),
        True,
    )


def test_weights_in_one_anothers_layers(tmp_path):
    source, port = dense_layers(tmp_path, (8, 8), (8, 8), (8, 3))
    kernels = port | swapped(port, "fc0.weight", "fc1.weight")
    assert named(against(kernels, tmp_path, source)) == {"dense_0/kernel": "permuted", "dense_1/kernel": "permuted"}
    assert codes(against(kernels | swapped(port, "fc0.bias", "fc1.bias"), tmp_path, source)) == {"port-ambiguous"}


def test_an_untrained_bias_may_be_left_out_but_not_replaced(tmp_path):
    source, port = dense_layers(tmp_path, (5, 8), (8, 8), biases=False)
    assert against(port | {"fc0.bias": None, "fc1.bias": None}, tmp_path, source).findings == ()
    assert named(against(port | {"fc1.bias": np.arange(8, dtype="f4")}, tmp_path, source)) == {"dense_1/bias": "stale"}
    assert codes(against(port | {"other.weight": np.eye(3, dtype="f4")}, tmp_path, source)) == {"port-extra"}


def test_a_cut_port_is_not_called_faithful_nor_its_weights_lost(by_hand, tmp_path):
    against(by_hand, tmp_path)
    (path := tmp_path / "m.safetensors").write_bytes(path.read_bytes()[:-2000])
    report = ckptscope.diff(SOURCE, path)
    assert (report.exit_status(), report.result.same_values, report.result.tensors) == (1, None, ())


def test_a_tensor_too_large_for_memory_is_mapped_from_a_file(by_hand, tmp_path, monkeypatch):
    monkeypatch.setattr(values, "_MOST_BYTES_IN_MEMORY", 1000)
    assert named(against(by_hand | {"square.weight": by_hand["square.weight"].T}, tmp_path)) == {
        "square/kernel": "permuted"
    }


@given(array_shapes(max_dims=3, max_side=6), st.data())
def test_a_range_of_a_transposed_array_is_that_of_its_copy(shape, data):
    view = np.arange(np.prod(shape)).reshape(shape).transpose(data.draw(st.permutations(range(len(shape)))))
    start = data.draw(st.integers(0, view.size - 1))
    stop = data.draw(st.integers(start + 1, view.size))
    assert_array_equal(values.flat_range(view, start, stop), view.ravel()[start:stop])
