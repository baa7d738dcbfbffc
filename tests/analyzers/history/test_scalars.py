import csv
import json
import math
import pickle
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.render.curves import columns, extent
from ckptscope.render.html.page import render_page
from ckptscope.render.text_plot import area
from tests.event_builders import event, scalar, write_events
from tests.support import CASES, FORMATS, LFS_POINTER, SAMPLES, codes, run

GROWTH = CASES / "growth"


def losses(steps, value, time):
    return [scalar("loss", step, value, time + step) for step in steps]


def test_tf1_loss_is_what_training_printed():
    truth = json.loads((GROWTH / "expected.json").read_text())["cases"]["large"]
    report = ckptscope.history(GROWTH / "large")
    assert report.to_dict()["result"]["scalars"] == truth["scalars"]
    assert report.result.summary.startswith("Checkpoints hold no loss history, but the event files do")
    assert pickle.loads(pickle.dumps(report)) == report


def test_tf2_scalars_of_any_dtype_and_nothing_else(tf, tmp_path):
    with tf.summary.create_file_writer(str(tmp_path / "train")).as_default():
        for dtype in ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8"):
            tf.summary.write(dtype, tf.constant(3, dtype), step=7)
        tf.summary.write("vector", [1.0, 2.0], step=7)
        tf.summary.write("note", "hello", step=7)
        tf.summary.flush()
    result = ckptscope.history(tmp_path).result
    assert len(result.scalars) == 7
    assert set(result.scalars.values()) == {((7, 3.0),)}
    assert set(result.other_summaries) == {("train", "vector", "tensors"), ("train", "note", "text")}


def test_an_estimator_has_subfolders_and_logs_its_saves():
    result = ckptscope.history(FORMATS / "tf115_estimator").result
    assert [step for step, _ in result.scalars["eval/loss"]] == [4]
    assert [(c.step, c.time_source) for c in result.checkpoints] == [(n, "event file") for n in (0, 2, 4)]


def test_without_events_the_loss_is_gone():
    text = ckptscope.history(GROWTH / "small").to_text(width=300)
    assert "the loss is gone" in text
    assert "tf.summary.FileWriter" in text
    assert "create_file_writer" in ckptscope.history(FORMATS / "tf23_v2_manager").to_text()


def test_a_restart_supersedes_by_time_not_by_file_name(tmp_path):
    write_events(tmp_path / "b.tfevents", 100, *losses(range(1, 8), 1.0, 100))
    write_events(tmp_path / "a.tfevents", 200, *losses(range(5, 10), 2.0, 200))
    report = ckptscope.history(tmp_path)
    assert report.result.scalars["loss"] == tuple((step, 1.0 if step < 5 else 2.0) for step in range(1, 10))
    assert [point.step for point in report.result.superseded["loss"]] == [5, 6, 7]
    assert report.result.restarts == (("", 5, 200, 3),)
    assert codes(report) == {"training-restarted"}


def test_a_session_start_supersedes_every_tag(tmp_path):
    start = event(wall_time=200, step=3, session_log={"status": 1})
    early = [*losses(range(1, 6), 1.0, 100), scalar("accuracy", 4, 0.5, 104)]
    write_events(tmp_path / "tfevents", 100, *early, start, *losses([3], 2.0, 200))
    report = ckptscope.history(tmp_path)
    assert report.result.scalars == {"loss": ((1, 1.0), (2, 1.0), (3, 2.0)), "accuracy": ()}
    assert [row["superseded"] for row in report.rows("scalars") if row["tag"] == "accuracy"] == [True]
    assert "accuracy" in report.to_text(everything=True)


def test_repeated_steps_of_one_process_and_parallel_writers_lose_nothing(tmp_path):
    write_events(tmp_path / "one/tfevents", 1, *losses([0, 0, 0], 1.0, 1))
    write_events(tmp_path / "two/tfevents.a", 1, *losses([1, 2, 3], 1.0, 1))
    write_events(tmp_path / "two/tfevents.b", 1.5, *losses([1, 2, 3], 2.0, 1.5))
    report = ckptscope.history(tmp_path)
    assert {curve.name: curve.points for curve in report.result.curves} == {"one/loss": 3, "two/loss": 6}
    assert codes(report) == {"mixed-event-files"}


def test_a_tag_and_a_subfolder_of_one_name_stay_apart(tmp_path):
    write_events(tmp_path / "tfevents", 1, scalar("eval/loss", 1, 1.0))
    write_events(tmp_path / "eval/tfevents", 1, scalar("loss", 1, 2.0))
    assert ckptscope.history(tmp_path).result.scalars == {"eval/loss": ((1, 1.0),), "./eval/loss": ((1, 2.0),)}


@pytest.mark.parametrize(
    ("change", "code", "points"),
    [
        (lambda data: data[:-5], "cut-event-file", 11),
        (lambda data: data[:300] + bytes([data[300] ^ 1]) + data[301:], "damaged-event-file", 11),
        (lambda data: b"\xff" + data[1:], "damaged-event-file", 12),
        (lambda data: LFS_POINTER, "git-lfs-pointer", 0),
    ],
)
def test_damage_is_named_and_good_records_are_kept(tmp_path, change, code, points):
    (source,) = (GROWTH / "large").glob("events*")
    (tmp_path / source.name).write_bytes(change(source.read_bytes()))
    for path in (tmp_path, tmp_path / source.name):
        report = ckptscope.history(path)
        assert codes(report) == {code}
        assert len(report.result.scalars.get("train_loss", ())) == points


def test_a_renamed_event_file_is_found_by_its_content(tmp_path):
    shutil.copy(next((GROWTH / "large").glob("events*")), tmp_path / "download (1)")
    assert len(ckptscope.history(tmp_path).result.scalars["train_loss"]) == 12


def test_tags_choose_curves_and_a_wrong_one_lists_them():
    assert set(ckptscope.history(SAMPLES / "history", tag=" LOSS").result.scalars) == {"train/loss", "validation/loss"}
    assert set(ckptscope.history(SAMPLES / "history", tag="v*").result.scalars) == {"validation/loss"}
    with pytest.raises(ckptscope.UsageError, match="train/learning_rate"):
        ckptscope.history(SAMPLES / "history", tag="accuracy")


def test_csv_holds_every_point_keeps_tags_as_text_and_replaces_no_input(tmp_path):
    log = write_events(tmp_path / "tfevents", 1, scalar("=1+1", 1, 0.5, 2.0), scalar("\x1b[2J", 2, math.nan, 3.0))
    done = run("history", tmp_path, "--csv", tmp_path / "points.csv")
    assert done.returncode == 0
    assert "\x1b" not in done.stdout
    rows = list(csv.DictReader((tmp_path / "points.csv").read_text().splitlines()))
    assert {(row["tag"], row["step"], row["value"]) for row in rows} == {
        ("'=1+1", "1", "0.5"),
        ("\\x1b[2J", "2", "nan"),
    }
    with pytest.raises(ckptscope.OutputError, match="already exists"):
        ckptscope.history(tmp_path, csv=tmp_path / "points.csv")
    with pytest.raises(ckptscope.OutputError, match="never changed"):
        ckptscope.history(tmp_path, csv=log, force=True)


@given(st.lists(st.tuples(st.integers(-(2**63), 2**63), st.floats()), min_size=2), st.integers(2, 80))
def test_any_curve_fills_its_plot(points, width):
    values = columns(points, width)
    rows = area(values, 4, *extent(values))
    assert [len(row) for row in rows] == [width] * 4
    assert " " not in rows[-1]


def test_a_blow_up_does_not_flatten_the_plot():
    assert extent([*range(20), 1e19, math.nan]) == (0, 19)


TENSORS = st.fixed_dictionaries(
    {"dtype": st.integers(0, 40)},
    optional={
        "tensor_content": st.binary(max_size=8),
        "tensor_shape": st.fixed_dictionaries({"dim": st.lists(st.fixed_dictionaries({"size": st.integers(-1, 2)}))}),
        "double_val": st.lists(st.floats(), max_size=2),
        "half_val": st.lists(st.integers(-(2**31), 2**31 - 1), max_size=2),
    },
)
EVENTS = st.builds(
    lambda what, **when: event(**what, **when),
    st.builds(lambda tag, tensor: {"summary": {"value": [{"tag": tag, "tensor": tensor}]}}, st.text("a\0"), TENSORS)
    | st.builds(lambda status: {"session_log": {"status": status}}, st.integers(0, 3))
    | st.just({"file_version": ""}),
    wall_time=st.floats(),
    step=st.integers(-(2**63), 2**63 - 1),
)


@given(st.lists(EVENTS, max_size=12))
def test_any_events_behind_good_checksums_give_a_history_and_a_page(events):
    with tempfile.TemporaryDirectory() as folder:
        report = ckptscope.history(write_events(Path(folder, "tfevents"), 1, *events))
    assert report.to_text(everything=True).startswith("Checkpoints hold no loss history")
    assert "</html>" in render_page([report]).html
