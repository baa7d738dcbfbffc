import os
import shutil

import pytest

import ckptscope
from ckptscope.errors import OutputError, UsageError
from tests.rewrite_builders import contents, rewritten, values
from tests.support import CASES, FORMATS, SHARD, codes

STALE = 'model_checkpoint_path: "/gone/model.ckpt-2"\nall_model_checkpoint_paths: "/gone/model.ckpt-1"\n'


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FORMATS / "tf115_series", tmp_path / "run")


@pytest.mark.parametrize(
    "state",
    [
        STALE.encode(),
        STALE.replace("/gone/", "C:\\\\runs\\\\").replace("\n", "\r\n").encode(),
        STALE.replace("/gone/", "").encode("utf-8-sig"),
        STALE.encode("utf-16"),
        STALE.replace("ckpt-2", "ckpt-9").encode(),
        b"",
        None,
    ],
    ids=["absolute", "windows", "bom", "utf-16", "deleted", "empty", "absent"],
)
def test_latest_checkpoint_works_in_the_copy(tf, state, run, tmp_path):
    (run / "checkpoint").unlink()
    if state is not None:
        (run / "checkpoint").write_bytes(state)
    before = contents(run)
    report = ckptscope.rewrite(run, tmp_path / "fixed", fix_state=True)
    assert not [finding for finding in report.findings if finding.severity != "note"]
    moved = (tmp_path / "fixed").rename(tmp_path / "moved")
    assert tf.train.latest_checkpoint(str(moved)) == str(moved / "model.ckpt-2")
    assert len(tf.train.get_checkpoint_state(str(moved)).all_model_checkpoint_paths) == 2
    assert contents(run) == before
    assert {**contents(moved), "checkpoint": None} == {**before, "checkpoint": None}


@pytest.mark.parametrize(
    "source", [FORMATS / "tf115_absolute_state", FORMATS / "tf112_v1_sharded", CASES / "silent_restore/moved_tf113"]
)
def test_real_folders(tf, source, tmp_path):
    latest = tf.train.latest_checkpoint(rewritten(source, tmp_path / "fixed", fix_state=True))
    assert latest.startswith(str(tmp_path))
    assert values(latest) == values(source)


def test_the_checkpoint_that_the_state_meant_stays_the_latest(tf, run, tmp_path):
    (run / "checkpoint").write_text('model_checkpoint_path: "/gone/model.ckpt-1"')
    assert tf.train.latest_checkpoint(rewritten(run, tmp_path / "fixed", fix_state=True)).endswith("ckpt-1")


def test_an_interrupted_save_is_passed_over(tf, run, tmp_path):
    os.truncate(run / f"model.ckpt-2{SHARD}", 10)
    report = ckptscope.rewrite(run, tmp_path / "fixed", fix_state=True)
    assert codes(report) == {"checkpoint-left-out"}
    assert tf.train.latest_checkpoint(report.result.output).endswith("ckpt-1")


def test_a_manager_keeps_its_timestamps(tf, tmp_path):
    source = FORMATS / "tf222_k2_manager"
    fixed = rewritten(source, tmp_path / "fixed", fix_state=True)
    old, new = (tf.train.get_checkpoint_state(str(folder)) for folder in (source, fixed))
    assert len(new.all_model_checkpoint_timestamps) == 2
    assert list(new.all_model_checkpoint_timestamps) == list(old.all_model_checkpoint_timestamps)


def test_an_output_named_checkpoint_is_the_state_file_alone(tf, run, tmp_path):
    rewritten(run, tmp_path / "pointer" / "checkpoint", fix_state=True)
    assert list(contents(tmp_path / "pointer")) == ["checkpoint"]
    assert os.path.normpath(tf.train.latest_checkpoint(str(tmp_path / "pointer"))) == str(run / "model.ckpt-2")
    with pytest.raises(OutputError, match="input"):
        ckptscope.rewrite(run, run / "checkpoint", fix_state=True, force=True)
    (run / "checkpoint").unlink()
    rewritten(run, run / "checkpoint", fix_state=True)
    assert tf.train.latest_checkpoint(str(run)) == str(run / "model.ckpt-2")


def test_with_another_step_the_folder_holds_the_rewritten_checkpoint(tf, tmp_path):
    folder = rewritten(FORMATS / "tf112_v1_sharded", tmp_path / "slim", fix_state=True, drop="optimizer")
    assert ckptscope.open(tf.train.latest_checkpoint(folder)).kind == "bundle"


def test_only_checkpoints_have_a_state(tmp_path):
    with pytest.raises(UsageError, match="no checkpoint"):
        ckptscope.rewrite(CASES / "gpu_pinned/nchw", tmp_path / "fixed", fix_state=True)
