"""Paths and containers that our readers open and the real loaders refuse. Every command says so, and the fix works."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import h5py
import pytest

import ckptscope
from ckptscope.model.fix import ShellCommand
from tests.support import COMPAT, SAMPLES, codes, copy_checkpoint

MODEL = COMPAT / "2.21/cnn_keras_zip/model.keras"


def members(path=MODEL):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


def under(home):
    return lambda folder: zipped(folder / "model.keras", {home + name: data for name, data in members().items()})


def unzipped(folder):
    shutil.unpack_archive(MODEL, folder / "model.keras", "zip")
    return folder / "model.keras"


def renamed_graph(folder):
    shutil.copytree(COMPAT / "2.21/dense_module", folder / "model")
    return (folder / "model/saved_model.pb").rename(folder / "model/saved_model (1).pb").parent


def named(report, code):
    return next(finding for finding in report.findings if finding.code == code)


@pytest.mark.parametrize("make", [under("model/"), under("./"), unzipped, renamed_graph])
def test_a_misplaced_file_blocks_until_the_fix_is_run(make, tmp_path):
    path = make(tmp_path)
    assert ckptscope.compat(path, target_tf="2.22").exit_status() == ckptscope.audit(path).exit_status() == 1
    assert "unloadable-layout" in codes(ckptscope.verify(path))
    assert all("# fails" in call for call in ckptscope.info(path).result.load_calls)

    fix = named(ckptscope.audit(path), "unloadable-layout").fix
    subprocess.run(fix.words, check=True) if isinstance(fix, ShellCommand) else exec(fix, {})
    mended = next((other for other in tmp_path.iterdir() if other != path), path)
    assert ckptscope.compat(mended, target_tf="2.22").result.summary.startswith("Yes")


def test_a_restore_from_a_misplaced_archive_raises(tmp_path):
    assert ckptscope.audit(MODEL, MODEL).result.raises is None
    assert "top of the zip" in ckptscope.audit(under("model/")(tmp_path), MODEL).result.raises


def test_brackets_block_a_checkpoint(tmp_path):
    prefix = copy_checkpoint(SAMPLES / "translator/gpu/ckpt-1", tmp_path / "run[1]/ckpt")
    assert named(ckptscope.audit(prefix), "pattern-in-path").severity == "error"
    assert ckptscope.compat(prefix, target_tf="2.22").result.verdicts.read == "no"


def test_a_folder_without_a_state_file_is_told_and_a_prefix_is_not(tmp_path):
    prefix = copy_checkpoint(SAMPLES / "translator/gpu/ckpt-1", tmp_path / "run/ckpt-1")
    assert named(ckptscope.audit(prefix.parent), "no-state-file").severity == "warning"
    assert "no-state-file" not in codes(ckptscope.audit(prefix))


@pytest.mark.parametrize(("source", "name"), [("model.keras", "model.h5"), ("model.h5", "MODEL.H5")])
def test_a_misleading_name_is_mended(source, name, tmp_path):
    shutil.copyfile(SAMPLES / "keras" / source, tmp_path / name)
    fix = named(ckptscope.audit(tmp_path / name), "misleading-extension").fix
    assert Path(fix.words[-1]).name.lower() == source


def test_a_config_that_contradicts_its_weights(tmp_path):
    contents = members()
    config = json.loads(contents["config.json"])
    config["config"]["layers"][-1]["config"]["units"] += 1
    path = zipped(tmp_path / "model.keras", {**contents, "config.json": json.dumps(config)})
    for report in (ckptscope.audit(path), ckptscope.verify(path), ckptscope.compat(path, target_tf="2.22")):
        assert "the config makes the kernel" in named(report, "contradictory-config").message


def test_weights_written_on_windows_are_converted(tmp_path):
    contents = members(COMPAT / "2.15/cnn_keras_zip/model.keras")
    (loose := tmp_path / "weights.h5").write_bytes(contents["model.weights.h5"])
    with h5py.File(loose, "r+") as file:
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"layers\\{name}")
    path = zipped(tmp_path / "model.keras", {**contents, "model.weights.h5": loose.read_bytes()})
    fix = named(ckptscope.compat(path, target_tf="2.15"), "windows-separators").fix
    ckptscope.convert(path, fix.words[-1], to="keras2")
    assert ckptscope.compat(fix.words[-1], target_tf="2.15").result.verdicts.keras == "yes"


def test_slices_of_float16_cannot_be_joined(tf, tmp_path):
    v1 = tf.compat.v1
    for name, partitioner in (("sliced", v1.fixed_size_partitioner(2)), ("whole", None)):
        with tf.Graph().as_default(), v1.Session() as session:
            v1.get_variable("w", (4, 2), tf.float16, partitioner=partitioner)
            session.run(v1.global_variables_initializer())
            v1.train.Saver().save(session, str(tmp_path / name))
            if name == "whole":
                with pytest.raises(tf.errors.OpError, match="not supported"):
                    v1.train.Saver().restore(session, str(tmp_path / "sliced"))
    assert "slices" in ckptscope.audit(tmp_path / "sliced", tmp_path / "whole").result.raises
    assert ckptscope.audit(tmp_path / "sliced", tmp_path / "sliced").exit_status() == 0
    assert ckptscope.compat(tmp_path / "sliced", target_tf="2.22").result.verdicts.read == "no"
