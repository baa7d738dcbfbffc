import json
import ntpath
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import pytest

import ckptscope
from ckptscope.errors import OutputError
from ckptscope.model import fix, wording
from ckptscope.storage import paths
from tests.rewrite_builders import contents, rewritten
from tests.support import CASES, FORMATS, SAMPLES, codes, run, run_fix

RUN, SAVED = SAMPLES / "growth/small", CASES / "gpu_pinned/nchw"
H5, TEXT = SAMPLES / "keras/model.h5", SAMPLES / "unknown_graph/graph.pbtxt"


@pytest.mark.parametrize("write", [ckptscope.rewrite, ckptscope.salvage])
@pytest.mark.parametrize(
    ("source", "name", "truthful"),
    [(H5, "m.keras", "m.h5"), (RUN, "frozen.pb", "frozen"), (SAVED, "x.KERAS", "x"), (TEXT, "g.pb", "g.pbtxt")],
)
def test_a_name_may_not_claim_another_format(write, source, name, truthful, tmp_path):
    with pytest.raises(OutputError, match=rf"name it {truthful}\. "):
        write(source, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_suggested_name_of_a_misnamed_file_tells_the_truth(tmp_path):
    misnamed = shutil.copy(H5, tmp_path / "model.keras")
    assert wording.output_beside(str(misnamed), "slim") == str(tmp_path / "model-slim.h5")


@pytest.mark.parametrize("inside", [False, True])
def test_a_suggested_checkpoint_lies_outside_the_run_and_is_the_latest_there(tf, inside, tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    report = json.loads(run("sizes", "." if inside else "run", "--json", cwd=folder if inside else tmp_path).stdout)
    [finding] = [finding for finding in report["findings"] if finding["code"] == "optimizer-state"]
    done = run_fix(SimpleNamespace(**finding), cwd=folder if inside else tmp_path)
    assert tf.train.latest_checkpoint(tmp_path / "run-slim") == str(tmp_path / "run-slim/model.ckpt-200")
    assert done.stdout.rstrip().endswith("run-slim/model.ckpt-200')")
    assert contents(folder) == contents(RUN)


def test_a_copy_beside_another_state_file_says_that_it_is_not_the_latest(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    assert "state-names-other" in codes(ckptscope.rewrite(folder, folder / "slim", drop="optimizer"))
    assert (folder / "checkpoint").read_bytes() == (RUN / "checkpoint").read_bytes()


@pytest.mark.parametrize("write", [ckptscope.rewrite, ckptscope.salvage])
def test_a_copy_keeps_the_other_files_of_the_folder_or_names_them(write, tmp_path):
    model = shutil.copytree(SAVED, tmp_path / "model")
    (model / "docs").mkdir()
    for name in ("tfhub_module.pb", "docs/LICENSE"):
        (model / name).write_text(name)
    (model / "outside").symlink_to(H5)
    [finding] = [f for f in write(model, tmp_path / "copy").findings if f.severity == "warning"]
    assert (finding.code, finding.subjects) == ("files-left-out", (str(model / "outside"),))
    assert contents(tmp_path / "copy").keys() == contents(model).keys() - {"outside"}


def test_the_input_is_recognised_under_a_name_that_no_link_explains(tmp_path):
    """As `MODEL.h5` is `model.h5` where case is folded."""
    os.link(shutil.copy(H5, tmp_path / "model.h5"), tmp_path / "MODEL.h5")
    with pytest.raises(OutputError, match="inputs are never changed"):
        ckptscope.rewrite(tmp_path / "model.h5", tmp_path / "MODEL.h5", force=True)


def test_a_state_file_behind_a_link_leads_to_the_checkpoint(tf, tmp_path):
    (tmp_path / "deep/real").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep/real")
    rewritten(shutil.copytree(RUN, tmp_path / "run"), tmp_path / "link/checkpoint", fix_state=True)
    found = tf.train.latest_checkpoint(tmp_path / "link")
    assert os.path.samefile(found + ".index", tmp_path / "run/model.ckpt-200.index")


def test_tilde_and_dash_mean_the_same_in_every_flag(tmp_path):
    home = {**os.environ, "HOME": str(tmp_path)}
    shutil.copy(H5, tmp_path / "m.h5")
    assert run("export", "~/m.h5", "--output=~/e.npz", "--junit=~/j.xml", cwd=tmp_path, env=home).returncode == 0
    done = run("history", SAMPLES / "history", "--quick", "--csv", "-", cwd=tmp_path)
    assert done.stdout.startswith('"run","tag"') and done.stderr
    assert run("sizes", H5, "--junit", "-", cwd=tmp_path).stdout.startswith("<?xml")
    assert "Only one of" in run("sizes", H5, "--junit", "-", "--json", cwd=tmp_path).stderr
    assert "standard output cannot take" in run("rewrite", RUN, "-o", "-", cwd=tmp_path).stderr
    assert sorted(os.listdir(tmp_path)) == ["e.npz", "j.xml", "m.h5"]


def test_a_closed_standard_output_is_no_error():
    done = subprocess.run(["sh", "-c", '"$0" -m ckptscope ls "$1" >&-', sys.executable, RUN], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_sigterm_leaves_nothing(tmp_path):
    script = """
import os, signal
from ckptscope.cli.main import main
from ckptscope.writers.meter import Meter
Meter.advance = lambda self, count: os.kill(os.getpid(), signal.SIGTERM)
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "rewrite", RUN, "-o", tmp_path / "new/out"])
    assert (done.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


def test_a_report_crosses_to_a_spawned_process_and_back(tmp_path):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        report = pool.submit(ckptscope.rewrite, FORMATS / "tf222_k3_formats/model.keras", tmp_path / "m.keras").result()
    assert report.result.outcome == "written"


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(paths, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))
    monkeypatch.setattr(fix, "sys", SimpleNamespace(platform="win32"))


def test_windows_paths(windows):
    assert paths.way_to(r"c:\runs\a\ckpt-1", r"C:\Runs\b") == "../a/ckpt-1"
    assert paths.way_to(r"D:\runs\ckpt-1", r"C:\fixed") == "D:/runs/ckpt-1"
    assert [paths.is_url(path) for path in (r"C:\m.h5", "C://runs/m.h5", r"\\?\C:\m.h5")] == [False] * 3
    assert [paths.parent(path) for path in (r"C:\m.h5", "C:\\", "C:m.h5", r"\\host\share\m.h5")] == [
        "C:\\", "C:\\", "C:", "\\\\host\\share\\",
    ]  # fmt: skip
    assert paths.relative(r"C:\sm\assets\v.txt", "C:\\sm\\") == "assets/v.txt"
    assert paths.on_disk("file:///C:/runs/m.h5") == "C:/runs/m.h5"


@pytest.mark.parametrize(
    ("word", "quoted"),
    [
        (r"C:\runs\ckpt-1", r"C:\runs\ckpt-1"),
        ("C:\\My Runs\\", '"C:\\My Runs\\\\"'),
        ('a"&calc', '"a""&calc"'),
        ("$(calc)\n", '"`$(calc)\\n"'),
    ],
)
def test_a_suggested_command_is_quoted_for_windows_there(windows, word, quoted):
    assert wording.command("info", word) == f"ckptscope info {quoted}"


def test_an_export_without_moving_statistics_says_so_and_its_fix_adds_them(tmp_path):
    source = next(path for path in FORMATS.glob("*/*.h5") if _statistics(path))
    report = ckptscope.export(source, tmp_path / "w.npz", role="weight")
    [finding] = [finding for finding in report.findings if finding.code == "statistics-left-out"]
    assert set(finding.subjects) == _statistics(source)
    assert "statistics-left-out" not in run_fix(finding).stdout


def _statistics(path):
    return {name for name in ckptscope.open(path).tensors if "moving_" in name}
