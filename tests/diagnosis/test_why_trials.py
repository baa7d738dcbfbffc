"""Faults that real releases were made to have, with the error that each printed. scripts/why_trials keeps them."""

import shutil
import tarfile

import pytest

from scripts.why_trials import blind_reports, first_reports, kinds, second_reports
from scripts.why_trials.judging import after_fix, leading_cause
from scripts.why_trials.releases import NEWEST, run_jobs
from tests.support import DATA

TRIALS = [*kinds.TRIALS, *first_reports.TRIALS, *second_reports.TRIALS, *blind_reports.TRIALS]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("why")
    with tarfile.open(DATA / "why.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: trial.name)
def test_the_cause_is_named(stored, trial):
    assert leading_cause(stored / trial.name, trial).code in trial.causes.split()


def test_each_fix_for_the_installed_release_runs_and_cures(stored, tmp_path):
    """The script does the same in the older releases."""
    jobs = {}
    for trial in (trial for trial in TRIALS if trial.reader == NEWEST):
        folder = shutil.copytree(stored / trial.name, tmp_path / trial.name)
        if (planned := after_fix(trial, leading_cause(folder, trial))) and planned[0] == NEWEST:
            jobs[trial.name] = NEWEST, folder, planned[1]
    assert len(jobs) > 40
    assert {name: result["printed"] for name, result in run_jobs(jobs) if result["raised"] is not None} == {}
