import json
import shutil

import numpy as np
import pytest

import ckptscope
from ckptscope.analyzers.history.adam import step_from_power
from ckptscope.analyzers.history.folder import series_name
from ckptscope.formats.bundle_writer import BundleWriter
from tests.event_builders import scalar, write_events
from tests.support import CASES, FORMATS, SAMPLES, SHARD, codes

GROWTH, RUN = CASES / "growth", SAMPLES / "history"


def save(prefix, **arrays):
    with BundleWriter(str(prefix)) as writer:
        for name, array in arrays.items():
            writer.add(name.replace("__", "/").encode(), array.dtype.name, array.shape, [array.tobytes()])


def test_adam_gives_the_step_and_past_underflow_a_bound():
    truth = json.loads((GROWTH / "expected.json").read_text())["step_from_adam"]
    rows = ckptscope.history(GROWTH / "adam_steps").result.checkpoints
    assert [row.step for row in rows] == [500, 12520, None]
    assert rows[2].step_at_least == truth["beta2_power"]["first_step_stored_as_zero"]


@pytest.mark.parametrize(("beta", "last"), [(0.9, 827), (0.999, 87_292)])
def test_steps_are_exact_up_to_the_last_normal_power(beta, last):
    power = np.float32(beta)
    for step in range(last + 1):
        if step % 211 == 0 or step == last:
            assert step_from_power(float(power), beta) == (step, True)
        power *= np.float32(beta)
    assert step_from_power(0.0, beta) == step_from_power(float(power), beta) == (last + 1, False)
    assert step_from_power(0.123456, beta) is None


@pytest.mark.parametrize(("beta2", "with_meta", "step"), [(0.9731, True, 25), (0.98, False, 25), (0.9731, False, 3)])
def test_other_betas_come_from_the_graph_or_are_recognised_or_the_name_stands_in(tf, tmp_path, beta2, with_meta, step):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.get_variable("w", [2])
        train = v1.train.AdamOptimizer(0.25, 0.7123, beta2).minimize(tf.reduce_sum(weight**2))
        session.run(v1.global_variables_initializer())
        for _ in range(25):
            session.run(train)
        v1.train.Saver().save(session, str(tmp_path / "epoch"), global_step=3, write_meta_graph=with_meta)
    (row,) = ckptscope.history(tmp_path).result.checkpoints
    assert (row.step, row.learning_rate) == (step, 0.25 if with_meta else None)


def test_a_run_that_diverged():
    report = ckptscope.history(RUN)
    rows = report.result.checkpoints
    assert [(row.step, row.finite) for row in rows] == [(step, step < 600) for step in range(100, 700, 100)]
    assert [row.learning_rate for row in rows[:5]] == pytest.approx([0.02 * 0.997**row.step for row in rows[:5]])
    assert {row.time_source for row in rows} == {"state file"}
    assert report.result.first_non_finite == str(RUN / "ckpt-600")
    assert report.findings[0].code == "training-diverged"
    assert str(RUN / "ckpt-500") in report.findings[0].fix
    assert "1 layer never moved: net/features" in report.to_text()


def test_movement_is_the_relative_norm_of_tensorflows_values(tf):
    def weights(step):
        reader = tf.train.load_checkpoint(str(RUN / f"ckpt-{step}"))
        names = [t.name for t in ckptscope.open(RUN).tensors.values() if t.role == "weight" and "hidden" in t.label]
        return np.concatenate([reader.get_tensor(name).ravel() for name in names])

    layer = next(layer for layer in ckptscope.history(RUN).result.layers if layer.name == "net/hidden")
    assert layer.moved[0] == pytest.approx(np.linalg.norm(weights(200) - weights(100)) / np.linalg.norm(weights(100)))


def test_movement_across_chunks_dtypes_shapes_and_zeros(tmp_path):
    old = np.random.default_rng(0).normal(size=1_200_001)
    best = np.array(np.inf, "f4")
    save(tmp_path / "m-9", a__w=old.astype("f4"), b__w=np.ones(2, "f4"), c__w=np.zeros(2, "f4"), best=best)
    save(tmp_path / "m-10", a__w=old * 1.5, b__w=np.ones(3, "f4"), c__w=np.ones(2, "f4"), best=best)
    report = ckptscope.history(tmp_path)
    assert {layer.name: layer.moved[0] for layer in report.result.layers} == pytest.approx({"a": 0.5, "c": 1.0})
    assert not report.findings


def test_quick_reads_no_weights_and_says_so():
    report = ckptscope.history(RUN, quick=True)
    assert {(row.finite, row.moved) for row in report.result.checkpoints} == {(None, None)}
    assert "--quick" in report.unchecked[0]


def test_damaged_checkpoints_are_named_and_the_others_still_tell(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    shard = folder / f"ckpt-200{SHARD}"
    shard.write_bytes(bytes(2000) + shard.read_bytes()[2000:])
    (folder / "ckpt-400.index").write_bytes(b"")
    report = ckptscope.history(folder)
    assert [row.readable for row in report.result.checkpoints] == [True, False, True, False, True, True]
    assert {"unreadable-checkpoint", "training-diverged"} <= codes(report)


def test_one_save_stands_for_its_series(tmp_path):
    for name in ("weights.01-0.90.h5", "weights.02-0.45.h5", "best.h5"):
        shutil.copy(FORMATS / "tf23_v2_formats/model.h5", tmp_path / name)
    rows = ckptscope.history(tmp_path / "weights.01-0.90.h5").result.checkpoints
    assert [(row.name, row.moved) for row in rows] == [("weights.01-0.90.h5", None), ("weights.02-0.45.h5", 0.0)]
    assert rows[0].learning_rate == pytest.approx(0.001)
    assert series_name("run1/resnet50_epoch7.keras") == "run1/resnet50_epoch*.keras"


def test_one_save_takes_only_the_logs_near_it(tmp_path):
    save(tmp_path / "m-1", w=np.ones(2, "f4"))
    for folder in ("a/b/c/d", "a/b/c/d/e"):
        write_events(tmp_path / folder / "tfevents", 1, scalar("loss", 1, 1.0))
    assert list(ckptscope.history(tmp_path / "m-1").result.scalars) == ["a/b/c/d/loss"]
    assert len(ckptscope.history(tmp_path).result.scalars) == 2


def test_a_run_inside_a_zip_has_the_same_history(tmp_path):
    archive = shutil.make_archive(str(tmp_path / "run"), "zip", SAMPLES, "history")
    zipped, local = (ckptscope.history(path).to_dict()["result"] for path in (f"zip://history::{archive}", RUN))
    assert all(zipped[key] == local[key] for key in ("summary", "scalars", "layers"))


def test_a_long_series_fits_a_screen_and_shows_where_it_broke(tmp_path):
    for step in range(1, 41):
        save(tmp_path / f"m-{step}", w=np.full(2, step if step < 17 else np.nan, "f4"))
    text = ckptscope.history(tmp_path).to_text()
    assert len(text.splitlines()) < 30
    assert all(f"  m-{step} " in text for step in (1, 16, 17, 40))


def test_a_folder_without_training_files_is_refused(tmp_path):
    with pytest.raises(ckptscope.PathError, match="empty folder"):
        ckptscope.history(tmp_path)
