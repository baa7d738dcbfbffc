"""The verdicts against what real releases did."""

import json
import tarfile
from collections import Counter
from functools import cache

import pytest

import ckptscope
from ckptscope.analyzers.compat.release_check import ReleaseCheck
from ckptscope.analyzers.compat.target import Target
from ckptscope.releases import Release
from scripts.compat_trials.score import grade, trials, verdict
from tests.support import CASES, COMPAT, DATA, truth_rows

ROWS = truth_rows(COMPAT)
# These depend on the consumer's Python or processor too.
CONDITIONAL = ("lambda_scale", "nchw")


@cache
def judged(path, v1_loader=False):
    return ckptscope.compat(COMPAT / path, v1_loader=v1_loader).result


@pytest.mark.parametrize("action", ["read", "graph", "graph_v1", "keras", "tf_keras"])
def test_every_corpus_verdict_is_right(action):
    marks, wrong = Counter(), []
    for row in (row for row in ROWS if row["action"] == action):
        answer = verdict(judged(row["path"], action == "graph_v1"), row["consumer"], action.removesuffix("_v1"))
        mark = grade(answer, None if row["outcome"] == "ok" else row["outcome"])
        marks[mark] += 1
        if mark != "right" and not (mark == "unknown" and any(name in row["path"] for name in CONDITIONAL)):
            wrong.append((row["path"], row["consumer"], mark))
    assert wrong == []
    assert marks["right"] >= 90


def test_weights_alone_never_get_a_yes_nor_a_false_no():
    rows = [row for row in ROWS if row["action"] == "weights"]
    pairs = {(judged(row["path"]).releases[row["consumer"]].keras, row["outcome"] == "ok") for row in rows}
    assert pairs == {("no", False), ("unknown", False), ("unknown", True)}


def test_compile_false_is_offered_alone_only_where_it_is_enough():
    offered = []
    for row in (row for row in ROWS if row["action"] == "keras_nocompile"):
        if judged(row["path"]).releases[row["consumer"]].keras == "no":
            found = ReleaseCheck(
                ckptscope.open(COMPAT / row["path"]), Target(Release.parse(row["consumer"]))
            ).of_target()
            if {blocker.way_out for blocker in found["keras"]} == {"Load with compile=False."}:
                offered.append(row["outcome"])
    assert len(offered) > 10
    assert set(offered) == {"ok"}


def test_models_trained_on_gpus():
    cases = json.loads((CASES / "gpu_pinned" / "expected.json").read_bytes())["cases"]
    for name, case in cases.items():
        for v1_loader, remedy in ((True, "as_is"), (False, "tf2_load")):
            releases = ckptscope.compat(CASES / "gpu_pinned" / name, v1_loader=v1_loader).result.releases
            for version, outcomes in case["remedies"].items():
                # That one is on record as working, though the same load fails when it is tried again.
                if remedy in outcomes and (name, version, remedy) != ("branch_pins", "2.22.0", "as_is"):
                    expected = "unknown" if name == "nchw" and not v1_loader else "no"
                    expected = "yes" if outcomes[remedy] == "works" and name != "nchw" else expected
                    assert releases[str(Release.parse(version))].graph == expected, (name, version, remedy)


def test_kinds_of_model_that_the_corpus_lacks(tmp_path):
    with tarfile.open(DATA / "compat_trials.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    marks = [(path, grade(answer, error)) for path, _, _, answer, error in trials(tmp_path)]
    assert len(marks) > 2000
    assert {(path.split("/")[1], mark) for path, mark in marks if mark != "right"} == {
        ("pool_nchw_frozen", "unknown"),
        ("switched_module", "unknown"),
        ("idle_callback_ckpt", "false no"),  # a .meta does not say which nodes will be run
        ("remote_in_function_module", "false no"),  # 1.15 overlooks this pin to another job
        ("custom_loss_h5", "false no"),  # Keras 3.16 looks the loss up only when it trains
        ("preprocessing_h5", "unknown"),  # some releases cannot spread one mean over an axis
    }
