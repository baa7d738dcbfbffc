"""What a checkpoint shows without a model."""

import json
import shutil
import zipfile

import pytest

import ckptscope
from ckptscope.analyzers.audit.causes.duplicates import stored_copies
from ckptscope.formats.schema import message_class
from tests.audit_builders import by_name, dense
from tests.support import CASES, FORMATS, SHARD, codes, copy_checkpoint, truth_rows

PAIRS = CASES / "restore_pairs"


def finding(report, code):
    [found] = [one for one in report.findings if one.code == code]
    return found


def test_sound_files_raise_no_alarm():
    paths = [row["path"] for row in truth_rows(FORMATS) if "events" not in row["path"]]
    alarms = {
        path: {f.code for f in ckptscope.audit(FORMATS / path).findings if f.severity != "note"} for path in paths
    }
    assert {path: found for path, found in alarms.items() if found} == {
        "tf115_absolute_state": {"stale-state-file"},
        "tf115_series/meta.pbtxt": {"no-weights"},
        "tf222_odd_names/nothing": {"no-weights"},
    }


def test_a_stale_state_file_fails_only_the_audit_of_its_folder():
    moved = CASES / "silent_restore" / "moved_tf113"
    assert finding(ckptscope.audit(moved), "stale-state-file").severity == "error"
    assert finding(ckptscope.audit(moved / "ckpt-1"), "stale-state-file").severity == "warning"


@pytest.mark.parametrize(
    ("encoding", "ending"), [("utf-8", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\r\n"), ("utf-8", "")]
)
def test_a_state_file_from_an_editor_is_judged_as_tensorflow_reads_it(tf, tmp_path, encoding, ending):
    for step in (1, 2):
        copy_checkpoint(PAIRS / "name_identical" / "saved", tmp_path / f"ckpt-{step}")
    (tmp_path / "checkpoint").write_bytes(f'model_checkpoint_path: "ckpt-1"{ending}'.encode(encoding))
    report = ckptscope.audit(tmp_path)
    try:
        latest = tf.train.latest_checkpoint(str(tmp_path))
    except UnicodeDecodeError:
        latest = None
    assert ("unreadable-state-file" in codes(report)) == (latest is None)
    assert report.path.endswith("ckpt-1")


def test_the_newest_whole_checkpoint_is_named(tmp_path):
    for step in (1, 2, 3):
        copy_checkpoint(PAIRS / "name_identical" / "saved", tmp_path / f"ckpt-{step}")
    (tmp_path / f"ckpt-3{SHARD}").write_bytes(b"\1" * 40)
    (tmp_path / "ckpt-2.index").unlink()
    report = ckptscope.audit(tmp_path)
    assert report.result.summary.startswith(
        "The newest checkpoint, ckpt-3, is incomplete; the newest whole one is ckpt-1."
    )
    older = ckptscope.audit(finding(report, "incomplete-checkpoint").fix.split()[-1])
    assert (older.exit_status(), finding(older, "incomplete-checkpoint").severity) == (0, "warning")
    against = ckptscope.audit(tmp_path, PAIRS / "name_identical" / "model").result
    assert against.raises and {row.problem for row in against.variables} == {None, "unreadable"}


def test_a_meta_from_another_save(tmp_path):
    small, large = (ckptscope.open(CASES / "growth" / name).path for name in ("small", "large"))
    prefix = copy_checkpoint(type(tmp_path)(small), tmp_path / "model")
    shutil.copyfile(large + ".meta", f"{prefix}.meta")
    mismatch = finding(ckptscope.audit(prefix), "graph-mismatch")
    ours, theirs = ckptscope.open(small).tensors, ckptscope.open(large).tensors
    assert set(mismatch.subjects) == {key for key in ours if ours[key].shape != theirs[key].shape}


def test_a_saved_model_with_the_variables_of_another(tmp_path):
    shutil.copytree(FORMATS / "tf222_k2_formats" / "saved", tmp_path / "m")
    copy_checkpoint(PAIRS / "object_dense_inserted" / "saved", tmp_path / "m" / "variables" / "variables")
    assert finding(ckptscope.audit(tmp_path / "m"), "graph-mismatch").severity == "error"


def test_a_model_built_twice_but_not_a_stack_of_equal_layers():
    twice = dense("dense", "dense_2", shape=(4, 6)) | dense("dense_1", "dense_3", shape=(6, 3))
    assert [cause.code for cause in stored_copies(by_name(twice))] == ["built-twice"]
    assert not list(stored_copies(by_name(dense("dense", "dense_1"))))
    assert not list(stored_copies(by_name(twice | dense("head"))))


def test_a_misleading_extension(tmp_path):
    shutil.copyfile(FORMATS / "tf222_k3_formats" / "model.weights.h5", tmp_path / "model.weights (1).h5")
    assert "misleading-extension" in codes(ckptscope.audit(tmp_path / "model.weights (1).h5"))


@pytest.mark.parametrize(
    ("op", "code"),
    [("WriteFile", "writes-files"), ("SaveV2", "writes-files"), ("PyFunc", "runs-code"), ("ReadFile", "reads-files")],
)
@pytest.mark.parametrize(("where", "when"), [("restore", "As it loads"), ("serve", "When it runs")])
def test_ops_with_effects_are_found_inside_functions(tmp_path, op, code, where, when):
    shutil.copytree(CASES / "graph_diff" / "tf2_base", tmp_path / "m")
    file = tmp_path / "m" / "saved_model.pb"
    model = message_class("SavedModel").FromString(file.read_bytes())
    mark = "traced_restore" if where == "restore" else "signature_wrapper"
    function = next(f for f in model.meta_graphs[0].graph_def.library.function if mark in f.signature.name)
    function.node_def.add(name="added", op=op)
    file.write_bytes(model.SerializeToString())
    found = finding(ckptscope.audit(tmp_path / "m"), code)
    assert found.subjects == (f"added@{function.signature.name}",) and found.message.startswith(when)


@pytest.mark.parametrize(
    ("layer", "code"),
    [
        ({"class_name": "Lambda", "config": {"function": {"class_name": "__lambda__", "config": {}}}}, "runs-code"),
        ({"class_name": "Lambda", "config": {"function": ["4wEA", None, None]}}, "runs-code"),
        ({"class_name": "Block", "module": "my_package.blocks", "config": {}}, "runs-code"),
        ({"class_name": "TFSMLayer", "config": {}}, "runs-code"),
        ({"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}}, "reads-files"),
    ],
)
def test_configs_with_effects(tmp_path, layer, code):
    with zipfile.ZipFile(FORMATS / "tf222_k3_formats" / "model.keras") as old:
        members = {name: old.read(name) for name in old.namelist()}
    config = json.loads(members["config.json"])
    config["config"]["layers"].append({**layer, "config": {**layer["config"], "name": "odd"}})
    with zipfile.ZipFile(tmp_path / "m.keras", "w") as new:
        for name, data in (members | {"config.json": json.dumps(config)}).items():
            new.writestr(name, data)
    assert finding(ckptscope.audit(tmp_path / "m.keras"), code).subjects == ("odd",)
