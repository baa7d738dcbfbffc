import json

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ckptscope
from tests.rewrite_builders import VALUE, refusal, rewritten
from tests.support import CASES, DATA, codes

SILENT = CASES / "silent_restore"
TRAINED = json.loads((SILENT / "expected.json").read_text())["trained"]["cudnn_tf113"]


def test_the_translator_translates_again(tf, tmp_path):
    import tf_keras

    from scripts.rewrite_trials.translator import translate

    report = ckptscope.rewrite(SILENT / "cudnn_tf113", tmp_path / "plain", convert_cudnn=True)
    (advice,) = report.findings
    assert "GRU(units, reset_after=True, recurrent_activation='sigmoid')" in advice.message
    assert "1.12 no exact repair is known" in advice.message
    want = TRAINED["token_accuracy"], TRAINED["first_logit"]
    assert translate(tf_keras, report.result.output) == pytest.approx(want, abs=1e-4)


def test_it_did_under_1_13():
    rows = map(json.loads, (DATA / "rewrite" / "1.13.jsonl").read_text().splitlines())
    assert [row["accuracy"] for row in rows if row["use"] == "translator"] == [TRAINED["token_accuracy"]]


def test_slots_are_reordered_with_their_weight(tmp_path):
    old = ckptscope.open(SILENT / "cudnn_tf113").tensors
    new = ckptscope.open(rewritten(SILENT / "cudnn_tf113", tmp_path / "plain", convert_cudnn=True)).tensors

    def pairs(tensors, weight):
        slot = tensors[f"{weight}/.OPTIMIZER_SLOT/optimizer/m{VALUE}"]
        return sorted(zip(tensors[weight + VALUE].read().ravel(), slot.read().ravel(), strict=True))

    for part in ("kernel", "recurrent_kernel", "bias"):
        assert pairs(new, f"encoder/gru/cell/{part}") == pairs(old, f"encoder/gru/{part}")


@pytest.mark.parametrize("kind", ["GRU", "LSTM"])
def test_hdf5_gets_what_the_converter_of_keras_gives(tf, kind, tmp_path):
    import tf_keras
    from tf_keras.src.layers.rnn.cudnn_gru import CuDNNGRU
    from tf_keras.src.layers.rnn.cudnn_lstm import CuDNNLSTM
    from tf_keras.src.saving.legacy.hdf5_format import preprocess_weights_for_loading

    layer, random = {"GRU": CuDNNGRU, "LSTM": CuDNNLSTM}[kind](4, name="rnn"), np.random.RandomState(0)
    model = tf_keras.Sequential([tf_keras.Input((2, 3)), layer])
    stored = [random.randn(*weight.shape).astype("float32") for weight in layer.weights]
    layer.set_weights(stored)
    model.save(tmp_path / "gpu.h5")
    plain = tf_keras.models.load_model(rewritten(tmp_path / "gpu.h5", tmp_path / "cpu.h5", cpu=True)).layers[-1]
    assert (type(plain).__name__, plain.get_config()["recurrent_activation"]) == (kind, "sigmoid")
    with h5py.File(tmp_path / "cpu.h5") as file:
        group = file["model_weights/rnn"]
        for name, want in zip(group.attrs["weight_names"], preprocess_weights_for_loading(plain, stored), strict=True):
            assert_array_equal(group[name], want, strict=True)
    assert_allclose(plain.get_weights()[1], preprocess_weights_for_loading(plain, stored)[1])


def test_1_12_has_no_exact_repair(tmp_path):
    finding = refusal(SILENT / "cudnn_tf113", tmp_path / "plain", convert_cudnn=True, target_tf="1.12")
    assert (finding.code, finding.fix) == ("no-exact-repair", "Upgrade to 1.13 or later, or train with the plain GRU.")


def test_plain_layers_and_graphs_are_left_alone(tmp_path):
    report = ckptscope.rewrite(SILENT / "gru_tf113", convert_cudnn=True, dry_run=True)
    assert codes(report) == {"no-cudnn-weights", "nothing-to-change"}
    assert refusal(CASES / "gpu_pinned/cudnn_rnn", tmp_path / "m", convert_cudnn=True).subjects == ("CudnnRNN",)
