import itertools
import json
import shutil
from dataclasses import dataclass

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import ckptscope
from ckptscope.errors import UsageError
from ckptscope.model.tensor import Tensor
from ckptscope.weights.comparison import value_gap
from ckptscope.weights.gap import Tolerance
from tests.support import CASES, FORMATS, SHARD, codes, copy_checkpoint

ONE_MODEL = {
    "tf222_k2_formats": ["model.h5", "model.keras", "model.weights.h5", "saved", "tf_weights", "weights_only.h5"],
    "tf222_k3_formats": ["model.h5", "model.keras", "saved", "unzipped"],
    "tf115_keras": ["ckpt", "model.h5"],
}
RESTORES = CASES / "restore_pairs"


@dataclass
class Chunked:
    values: np.ndarray
    step: int
    path = "memory"

    def stream(self, tensor):
        flat = self.values.ravel()
        return (flat[start : start + self.step].tobytes() for start in range(0, flat.size, self.step))


def tensor(values, step=1 << 20):
    return Tensor("t", values.dtype.name, values.shape, (), Chunked(values, step))


FLOATS = st.sampled_from([0.0, -0.0, 1.0, 1.0009765625, 1.5, -300.0, float("nan"), float("inf"), -float("inf")])
MATRICES = st.sampled_from(["float16", "float32", "float64"]).flatmap(lambda t: arrays(t, (3, 4), elements=FLOATS))


@given(
    MATRICES, MATRICES, st.integers(1, 13), st.integers(1, 13), st.sampled_from([0, 0.01]), st.sampled_from([0, 0.7])
)
def test_values_agree_with_numpy_however_they_are_chunked(a, b, step_a, step_b, rtol, atol):
    gap = value_gap(tensor(a, step_a), tensor(b, step_b), Tolerance(rtol, atol))
    a, b = a.astype(float), b.astype(float)
    differs = ~np.isclose(a, b, rtol, atol, equal_nan=True)
    assert (gap.differing if gap else 0) == differs.sum()
    if (finite := differs & np.isfinite(a) & np.isfinite(b)).any():
        assert gap.largest == np.abs(a[finite] - b[finite]).max() == abs(a[gap.position] - b[gap.position])


def test_large_integers_are_exact():
    a, b = np.array([2**62, -(2**63)]), np.array([2**62 + 1, 2**63 - 1])
    assert value_gap(tensor(a), tensor(b), Tolerance(0.5, 5))[:3] == (2, 2, 2.0**64)


@pytest.mark.parametrize("folder", ONE_MODEL)
def test_one_model_is_equal_in_every_format(folder):
    for a, b in itertools.combinations(ONE_MODEL[folder], 2):
        report = ckptscope.diff(FORMATS / folder / a, FORMATS / folder / b)
        assert (report.findings, report.result.same_values) == ((), True), (a, b)
        assert report.result.tensors_compared >= 8


def test_a_changed_weight_is_found_across_formats_under_other_layer_names(tmp_path):
    copy = shutil.copyfile(FORMATS / "tf222_k2_formats/model.weights.h5", tmp_path / "b.weights.h5")
    with h5py.File(copy, "r+") as file:
        file["layers/dense/vars/0"][1, 2] += 0.25
        file.move("layers/dense_1", "layers/dense_2")
        file.move("layers/dense", "layers/dense_1")
    checkpoint = FORMATS / "tf222_k2_formats/tf_weights"
    (change,) = ckptscope.diff(checkpoint, copy).result.tensors
    assert (change.label, change.values.position) == ("dense/kernel", (1, 2))
    assert ckptscope.diff(checkpoint, copy, atol=0.3).exit_status() == 0


@pytest.mark.parametrize(
    ("case", "kinds"),
    [
        ("name_shape_changed", {"shape"}),
        ("name_dtype_changed", {"dtype"}),
        ("name_scope_changed", {"name"}),
        ("name_inference_only", {"only_a"}),
        ("name_adam_slots_missing", {"only_b"}),
        ("name_repartitioned", set()),
    ],
)
def test_kinds_of_tensor_change(case, kinds):
    report = ckptscope.diff(RESTORES / case / "saved", RESTORES / case / "model", structure_only=True)
    assert {change.change for change in report.result.tensors} == kinds


def test_an_inserted_layer_is_named():
    report = ckptscope.diff(RESTORES / "h5_layer_added/saved.h5", RESTORES / "h5_layer_added/model.h5")
    assert {change.change for change in report.result.tensors} >= {"only_b"}
    assert not report.result.same_structure


def test_keras_settings_classes_and_order(tmp_path):
    original = FORMATS / "tf222_k2_formats/model.h5"
    copy = shutil.copyfile(original, tmp_path / "b.h5")
    with h5py.File(copy, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        layers = config["config"]["layers"]
        layers[1]["config"]["kernel_initializer"]["config"]["seed"] = 7
        layers[2]["class_name"] = "LayerNormalization"
        layers[2], layers[3] = layers[3], layers[2]
        layers.append({"class_name": "Softmax", "config": {"name": "last"}})
        file.attrs["model_config"] = json.dumps(config)
    assert {change[1:3] for change in ckptscope.diff(original, copy).result.settings} == {
        ("dense", "kernel_initializer.seed"),
        ("batch_normalization", "class"),
        ("(model)", "layer order"),
        ("last", "layer"),
    }


@pytest.mark.parametrize("sides", [(0, 1), (1, 0), (1, 1)])
def test_damaged_values_are_never_called_equal(tmp_path, sides):
    prefixes = RESTORES / "name_identical/saved", copy_checkpoint(RESTORES / "name_identical/saved", tmp_path / "b")
    shard = tmp_path / f"b{SHARD}"
    shard.write_bytes(shard.read_bytes()[:-1] + b"\x7f")
    report = ckptscope.diff(*(prefixes[side] for side in sides))
    assert (codes(report), report.result.same_values) == ({"unreadable-tensor"}, None)
    assert report.unchecked


@pytest.mark.parametrize("options", [{"rtol": -1}, {"atol": float("nan")}, {"inputs": "x.npz"}, {"scope": "/"}])
def test_bad_arguments(options):
    with pytest.raises(UsageError):
        ckptscope.diff(RESTORES / "name_identical/saved", RESTORES / "name_identical/model", **options)
