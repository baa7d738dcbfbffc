"""The recorded restores of real TensorFlow releases: the verdicts, the cause of each, and its fix."""

import json
import shutil

import pytest

import ckptscope
from ckptscope.formats.rename_map import read_rename_map
from tests.support import CASES, COMPAT, FORMATS, SAMPLES, codes, run, run_fix, truth_rows

PAIRS, SILENT = CASES / "restore_pairs", CASES / "silent_restore"
ROWS = {row["name"]: row for row in truth_rows(PAIRS)}
TRANSLATORS = json.loads((SILENT / "expected.json").read_text())["cases"]
CAUSES = {
    "name_scope_changed": "scope-changed",
    "name_built_twice": "built-twice",
    "name_layer_suffix": "numeric-suffix",
    "name_lstm_renamed": "historical-rename",
    "name_shape_changed": "dimension-changed",
    "name_dtype_changed": "dtype-differs",
    "name_adam_slots_missing": "optimizer-state-missing",
    "object_attribute_renamed": "attribute-renamed",
    "object_root_renamed": "root-renamed",
    "object_checkpoint_to_load_weights": "checkpoint-vs-save-weights",
    "object_save_weights_to_checkpoint": "checkpoint-vs-save-weights",
    "object_dense_inserted": "shifted-weights",
    "object_shape_changed": "dimension-changed",
    "object_dtype_changed": "dtype-differs",
    "object_untied": "sharing-differs",
    "object_tf23_adam_to_new_adam": "optimizer-generation",
    "object_new_adam_to_legacy_adam": "optimizer-generation",
    "object_keras2_to_keras3": "keras-generation",
    "object_keras2_to_keras3_subclass": "keras-generation",
    "h5_renamed_by_name": "layer-renamed",
    "h5_layer_added": "layer-count-differs",
    "h5_skip_mismatch": "dimension-changed",
    "h5_keras3_shape_changed": "dimension-changed",
}


def audit_pair(name, root=PAIRS, **options):
    row = ROWS[name]
    flags = {flag: flag in row["api"] for flag in ("by_name", "skip_mismatch")}
    return ckptscope.audit(root / row["saved"], root / row["model"], **flags, **options)


@pytest.mark.parametrize("name", ROWS)
def test_verdicts_and_cause(name):
    report, row = audit_pair(name), ROWS[name]
    result = report.result
    for key in ("restored", "not_restored", "errors", "unused"):
        assert sorted(getattr(result, key)) == sorted(row[key]), key
    assert {v.key: v.source for v in result.variables if v.verdict == "restored"} == row["source"]
    assert bool(result.raises) == bool(row["raises"])
    assert [cause.code for cause in result.causes] == ([CAUSES[name]] if name in CAUSES else [])
    assert report.exit_status() == int(bool(row["raises"] or result.missed_parameters))


@pytest.mark.parametrize(
    ("name", "said"),
    [
        (
            "a_version_only",
            "Every weight is restored (8,533 parameters in 16 variables). What is left over is harmless",
        ),
        ("b_cudnn_to_gru", "79% of the weight parameters (6,768 of 8,533) stay at their initial values"),
        ("b_cudnn_to_gru_same_version", "trained with CuDNNGRU, and the model has GRU"),
        ("c_absolute_path_empty_folder_tf112", "The state file is stale: it points to /tmp/m/drive/"),
        ("c_absolute_path_no_folder_tf113", "latest_checkpoint gets nothing"),
        ("d_other_activation", 'recurrent_activation is "sigmoid" in the checkpoint and "hard_sigmoid" in the model'),
    ],
)
def test_each_silent_restore_leads_with_its_own_cause(name, said):
    case = TRANSLATORS[name]
    report = ckptscope.audit((SILENT / case["saved"]).parent, SILENT / case["model"])
    assert said in " ".join(report.to_text(width=120).splitlines()[:3])
    assert report.exit_status() == int(case["result"]["token_accuracy"] < 0.5)


@pytest.mark.parametrize(
    "name", ["name_scope_changed", "name_lstm_renamed", "object_attribute_renamed", "object_tf23_adam_to_new_adam"]
)
def test_the_suggested_command_repairs_the_restore(tmp_path, name):
    shutil.copytree(PAIRS / name, tmp_path / name)
    fix = next(finding for finding in audit_pair(name, tmp_path).findings if finding.code == CAUSES[name])
    assert run_fix(fix).returncode == 0
    again = ckptscope.audit(fix.fix.split()[-1], tmp_path / ROWS[name]["model"])
    assert (again.exit_status(), again.result.missed_parameters) == (0, 0)


@pytest.mark.parametrize(("saved", "code"), [("gpu", "cudnn-layout"), ("moved", "stale-state-file")])
def test_the_suggested_command_repairs_the_sample(tmp_path, saved, code):
    shutil.copytree(SAMPLES / "translator" / saved, tmp_path / saved)
    model = SAMPLES / "translator" / "laptop"
    fix = next(finding for finding in ckptscope.audit(tmp_path / saved, model).findings if finding.code == code)
    assert run_fix(fix).returncode == 0
    assert ckptscope.audit(fix.fix.split()[-1], model).exit_status("warning") == 0


@pytest.mark.parametrize(
    "name",
    [
        "name_layer_suffix",
        "object_root_renamed",
        "object_checkpoint_to_load_weights",
        "object_save_weights_to_checkpoint",
        "object_keras2_to_keras3",
        "object_keras2_to_keras3_subclass",
    ],
)
def test_the_written_map_repairs_the_restore(tmp_path, name):
    saved, written = PAIRS / ROWS[name]["saved"], tmp_path / "map.txt"
    report = audit_pair(name, write_map=written)
    assert set(read_rename_map(str(written)).values()) == {*report.result.not_restored, *report.result.errors}
    assert ckptscope.rewrite(saved, tmp_path / "new", rename_map=written).exit_status() == 0
    assert ckptscope.audit(tmp_path / "new", PAIRS / ROWS[name]["model"]).result.missed_parameters == 0


def test_a_map_replaces_nothing_unasked_and_never_renames_cudnn(tmp_path):
    kept = tmp_path / "map.txt"
    kept.write_text("mine")
    with pytest.raises(ckptscope.OutputError, match="already exists"):
        audit_pair("name_scope_changed", write_map=kept)
    report = ckptscope.audit(SILENT / "cudnn_tf113", SILENT / "fresh_gru_tf112", write_map=kept, force=True)
    assert "no-renames" in codes(report)
    assert kept.read_text() == "mine"


@pytest.mark.parametrize(
    ("saved", "model"),
    [
        ("tf222_k2_formats/model.h5", "tf222_k2_formats/tf_weights"),
        ("tf222_k2_formats/weights_only.h5", "tf222_k2_formats/model.keras"),
        ("tf222_k2_formats/weights_only.h5", "tf222_k2_formats/model.weights.h5"),
        ("tf222_k2_formats/tf_weights", "tf222_k2_formats/saved"),
        ("tf222_k2_formats/saved", "tf222_k2_formats/saved"),
        ("tf222_k2_formats/tf_weights", "tf222_k2_formats/model.h5"),
        ("tf222_k3_formats/model.keras", "tf222_k3_formats/model.weights.h5"),
        ("tf222_k3_formats/model.keras", "tf222_k3_formats/model.h5"),
        ("tf222_k3_formats/model.h5", "tf222_k3_formats/model.keras"),
        ("tf115_series/model.ckpt-1", "tf115_series/meta.pbtxt"),
    ],
)
def test_one_model_in_two_formats_restores(saved, model):
    report = ckptscope.audit(FORMATS / saved, FORMATS / model)
    assert (report.exit_status(), report.result.missed_parameters, report.result.causes) == (0, 0, ())
    assert report.result.weight_parameters > 0


def test_one_dimension_explains_a_grown_vocabulary():
    report = ckptscope.audit(CASES / "growth" / "small", CASES / "growth" / "large")
    assert "One dimension is 503 in the checkpoint and 1201 in the model." in report.result.summary
    assert "vocabulary" in next(f.message for f in report.findings if f.code == "dimension-changed")


def test_the_layout_before_keras_2_15():
    early = COMPAT / "2.13" / "regressor_keras_zip" / "model.keras"
    result = ckptscope.audit(early, FORMATS / "tf222_k2_formats/model.keras").result
    assert result.raises and result.causes[0].headline.startswith("Keras 2.15 moved the layers")


def test_an_export_restores_into_no_model():
    result = ckptscope.audit(FORMATS / "tf222_k3_formats/saved", FORMATS / "tf222_k3_manager").result
    assert [cause.code for cause in result.causes] == ["exported-model"]


def test_keras_3_takes_no_tensorflow_checkpoint():
    report = ckptscope.audit(FORMATS / "tf222_k2_formats/tf_weights", FORMATS / "tf222_k3_formats/model.keras")
    assert report.result.raises and "keras-generation" in codes(report)


@pytest.mark.parametrize(
    ("saved", "model", "options", "cause"),
    [
        ("tf115_series", None, {"by_name": True}, "need a model"),
        ("tf115_series", "tf115_series", {"by_name": True}, "only from the legacy .h5"),
        ("tf115_series", "tf115_series", {"skip_mismatch": True}, "only in its own files"),
        ("tf222_k2_formats/model.h5", "tf222_k2_formats/model.h5", {"skip_mismatch": True}, "add --by-name"),
        ("tf115_series", "tf115_graph_exports/frozen.pb", {}, "has no variables"),
        ("tf222_k2_formats/model.h5", "tf115_series", {}, "save the model with"),
        ("tf222_k3_manager", "tf222_k3_formats/saved", {}, "is an export of Keras 3"),
    ],
)
def test_questions_that_make_no_sense_are_refused(saved, model, options, cause):
    with pytest.raises(ckptscope.CkptscopeError, match=cause):
        ckptscope.audit(FORMATS / saved, model and FORMATS / model, **options)


def test_the_real_load_agrees():
    pair = PAIRS / "object_attribute_renamed"
    done = run("audit", pair / "saved", "--against", pair / "model", "--live", "--json")
    result = json.loads(done.stdout)["result"]
    assert (done.returncode, result["live"]["outcome"]) == (1, "partial")
    assert sorted(result["live"]["not_restored"]) == sorted(result["not_restored"])


def test_two_sides_without_variables_get_no_verdict(tf, tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path))
    with pytest.raises(ckptscope.CkptscopeError, match="holds no variables, and nor does the model"):
        ckptscope.audit(tmp_path, against=tmp_path)
