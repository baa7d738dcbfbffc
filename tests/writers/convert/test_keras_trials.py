"""Random models of every old Keras, converted and then run in the real Keras 3 and Keras 2.

scripts/keras_trials/sample.py chose them. Their truth is what they predicted in the release that built them.
"""

import importlib
import tarfile

import pytest

import ckptscope
from tests.support import DATA, ROOT, truth_rows


@pytest.fixture(scope="module")
def trials():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "scripts/keras_trials")
        yield importlib.import_module("run")


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    """Each row, with its Keras 3 copy."""
    folder = tmp_path_factory.mktemp("trials")
    with tarfile.open(DATA / "keras_trials.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    rows = truth_rows(folder)
    for number, row in enumerate(rows):
        row["source"], row["copy"] = folder / row["path"], folder / f"{number}.keras"
        report = ckptscope.convert(row["source"], row["copy"], weights=row.get("weights") and folder / row["weights"])
        assert report.result.outcome == "written", (row["path"], report.findings)
    assert len(rows) > 40
    return rows


def failures(trials, models, **case):
    with trials.RealKeras("newest") as keras:
        answers = [
            (row, keras.ask(path=path, inputs=row["inputs"], sparse=row["sparse"], **case)) for row, path in models
        ]
    found = {
        row["path"]: got.get("error") or trials.disagreement(row["outputs"], got["outputs"]) for row, got in answers
    }
    return {path: problem for path, problem in found.items() if problem}


def test_each_copy_loads_predicts_the_same_and_trains(trials, copies):
    assert failures(trials, [(row, row["copy"]) for row in copies], train=True) == {}


def test_the_way_back_gives_the_same_or_is_refused(trials, copies, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_USE_LEGACY_KERAS", "1")
    written = []
    for number, row in enumerate(copies):
        report = ckptscope.convert(
            row["copy"], path := tmp_path / f"{number}.{('keras', 'h5')[number % 2]}", to="keras2"
        )
        assert path.exists() == (report.exit_status() == 0)
        written += [(row, path)] * path.exists()
    assert len(written) > 0.9 * len(copies)
    assert failures(trials, written) == {}


def test_compat_never_refuses_a_copy_and_diff_sees_no_change(copies):
    for row in copies:
        assert ckptscope.compat(row["copy"], target_tf="2.22").result.verdicts.keras != "no", row["path"]
        is_no_step = row["path"].startswith("keras-3/") and row["path"].endswith(".keras")
        if row["source"].is_file() and "weights" not in row and not is_no_step:
            assert ckptscope.diff(row["source"], row["copy"]).result.same_structure, row["path"]
