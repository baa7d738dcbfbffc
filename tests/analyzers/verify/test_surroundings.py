"""Damage that only the rest of the folder explains, and paths that mislead TensorFlow."""

import shutil

import pytest

import ckptscope
from tests import damage as d
from tests.support import FORMATS, SHARD, codes, copy_checkpoint

ORIGINAL = FORMATS / "tf115_series" / "model.ckpt-2"


@pytest.fixture
def run(tmp_path):
    return d.copy_sample("tf115_series", tmp_path / "run")


def salvaged(path, cause):
    report = ckptscope.verify(path)
    assert d.errors(report) == {cause}
    output = d.run_salvage_fix(d.finding(report, cause))["output"]
    assert ckptscope.verify(output).result.intact
    return d.values(output)


def test_data_of_another_step_names_the_sibling_that_fits(run):
    shutil.copyfile(run / f"model.ckpt-1{SHARD}", run / f"model.ckpt-2{SHARD}")
    assert "model.ckpt-1.index" in d.finding(ckptscope.verify(run / "model.ckpt-2"), "mismatched-files").message
    assert salvaged(run / "model.ckpt-2", "mismatched-files") == d.values(run / "model.ckpt-1")
    assert "other-save" in codes(ckptscope.salvage(run / "model.ckpt-2", run / "unasked"))


def test_data_of_another_model_names_its_index(run):
    other = copy_checkpoint(
        FORMATS / "tf115_opt_sgd" / ckptscope.open(FORMATS / "tf115_opt_sgd").location.name, run / "other"
    )
    shutil.copyfile(f"{other}{SHARD}", run / f"model.ckpt-2{SHARD}")
    assert salvaged(run / "model.ckpt-2", "mismatched-files") == d.values(other)
    assert not (run / "model.ckpt-2-salvaged.meta").exists()


def test_data_files_of_two_steps_swapped(run):
    d.swap(run / f"model.ckpt-1{SHARD}", run / f"model.ckpt-2{SHARD}")
    assert salvaged(run / "model.ckpt-2", "mismatched-files") == d.values(ORIGINAL)


def test_two_shards_swapped(tmp_path):
    prefix = d.copy_sample("tf115_sharded", tmp_path / "run") / "model.ckpt-3"
    d.swap(*(prefix.with_name(f"model.ckpt-3.data-0000{number}-of-00004") for number in (1, 3)))
    assert salvaged(prefix, "swapped-shards") == d.values(FORMATS / "tf115_sharded")


@pytest.mark.parametrize(
    ("old", "new", "given"),
    [
        (".index", " (1).index", " (1).index"),
        (".index", " (1).index", ""),
        (".index", ".index (1)", ""),
        (".index", ".index.txt", ".index.txt"),
        (SHARD, f" (1){SHARD}", ""),
        (SHARD, f"{SHARD}.crdownload", ""),
    ],
)
def test_a_renamed_download(run, old, new, given):
    (run / f"model.ckpt-2{old}").rename(run / f"model.ckpt-2{new}")
    assert salvaged(run / f"model.ckpt-2{given}", "renamed-file") == d.values(ORIGINAL)


def test_both_files_renamed_alike_are_fine(tmp_path):
    assert codes(ckptscope.verify(copy_checkpoint(ORIGINAL, tmp_path / "model.ckpt-2 (1)"))) == set()


def test_a_sibling_replaces_a_cut_object_graph(tmp_path):
    prefix = d.copy_sample("tf23_v2_manager", tmp_path / "run") / "ckpt-2"
    d.change(f"{prefix}{SHARD}", d.short(100))
    report = ckptscope.verify(prefix)
    assert [row.name for row in report.result.damaged] == ["_CHECKPOINTABLE_OBJECT_GRAPH"]
    assert "--fill-from" in report.findings[0].fix
    assert salvaged(prefix, "cut-short") == d.values(FORMATS / "tf23_v2_manager/ckpt-2")


@pytest.mark.parametrize("temporary", ["_temp", "_temp_" + "5e" * 16])
@pytest.mark.parametrize("moved", [False, True])
def test_an_interrupted_save(tf, temporary, moved, tmp_path):
    for number, name in enumerate("ab"):
        part = tmp_path / f"ckpt-3{temporary}" / f"part-0000{number}-of-00002"
        tf.raw_ops.SaveV2(
            prefix=str(part),
            tensor_names=[name, "c"],
            shape_and_slices=["", f"4 {2 * number},2"],
            tensors=[[1.5], [number, 7]],
        )
    if moved:
        part.with_name(part.name + SHARD).rename(tmp_path / "ckpt-3.data-00001-of-00002")
    assert salvaged(tmp_path / "ckpt-3", "interrupted-save").keys() == set("abc")
    assert list(tf.train.load_variable(str(tmp_path / "ckpt-3-salvaged"), "c")) == [0, 7, 1, 7]


def test_a_temporary_folder_beside_a_good_checkpoint_is_wasted_space(run):
    copy_checkpoint(ORIGINAL, run / "model.ckpt-2_temp" / "part-00000-of-00001")
    for path in (run, run / "model.ckpt-2"):
        report = ckptscope.verify(path)
        assert report.result.intact
        assert d.finding(report, "leftover-files").bytes == sum(f.stat().st_size for f in run.glob("*_temp/*"))


@pytest.mark.parametrize("suffix", [".index", ".meta", SHARD])
def test_a_member_in_place_of_the_prefix_is_no_damage(suffix):
    report = ckptscope.verify(f"{ORIGINAL}{suffix}")
    assert (report.path, report.result.verified, codes(report)) == (str(ORIGINAL), 24, {"not-the-prefix"})


def test_brackets_in_the_path(tf, tmp_path):
    prefix = copy_checkpoint(ORIGINAL, tmp_path / "run[1]" / "model.ckpt")
    report = ckptscope.verify(prefix)
    assert (report.result.intact, codes(report)) == (True, {"pattern-in-path"})
    with pytest.raises(tf.errors.NotFoundError):
        tf.train.list_variables(str(prefix))


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        (d.removed, {"no-state-file", "newest-taken"}),
        (lambda data: data.replace(b"-2", b"-9"), {"stale-state-file", "newest-taken"}),
        (d.lfs_pointer, {"unreadable-state-file", "newest-taken"}),
        (lambda data: b"\xef\xbb\xbf" + data, {"unreadable-state-file"}),
        (d.crlf, set()),
    ],
)
def test_a_bad_state_file_is_no_damage_to_the_checkpoint(run, how, expected):
    (run / "meta.pbtxt").unlink()
    d.change(run / "checkpoint", how)
    report = ckptscope.verify(run)
    assert (report.result.newest_good, codes(report)) == (str(run / "model.ckpt-2"), expected)


def test_the_newest_good_checkpoint(run):
    copy_checkpoint(ORIGINAL, run / "model.ckpt-0")
    d.change(run / f"model.ckpt-2{SHARD}", d.cut(0.5))
    report = ckptscope.verify(run)
    assert [(row.step, row.status) for row in report.result.checkpoints] == [
        (2, "damaged"),
        (1, "good"),
        (0, "unchecked"),
    ]
    assert report.result.summary.endswith(f"The newest good checkpoint is {run / 'model.ckpt-1'}.")
    assert "1 older checkpoint (--every checks them)" in report.unchecked


def test_every_checkpoint_on_request(run):
    d.change(run / f"model.ckpt-1{SHARD}", d.flipped(0.5))
    assert ckptscope.verify(run).exit_status() == 0
    assert d.errors(ckptscope.verify(run, every=True)) == {"bad-checkpoint"}


def test_a_half_written_checkpoint_that_the_state_file_does_not_know(run):
    shutil.copyfile(run / f"model.ckpt-2{SHARD}", run / f"model.ckpt-3{SHARD}")
    report = ckptscope.verify(run)
    assert [row.status for row in report.result.checkpoints] == ["damaged", "good", "unchecked"]
    assert d.finding(report, "bad-checkpoint").severity == "warning"


def test_a_folder_of_pointers_has_no_good_checkpoint(run):
    for file in run.glob("model.*"):
        d.change(file, d.lfs_pointer)
    report = ckptscope.verify(run)
    assert (d.errors(report), report.result.newest_good) == ({"git-lfs-pointer"}, None)
