import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ckptscope
from ckptscope.errors import UsageError
from tests.rewrite_builders import keras_3_model, newer_ops, nodes, refusal, rewritten, run_graph, write_graph
from tests.support import CASES, COMPAT, DATA, codes

# What scripts/rewrite_trials/run.py measured in the old releases.
MEASURED = {
    path.stem: [json.loads(line) for line in path.read_text().splitlines()] for path in DATA.glob("rewrite/*.jsonl")
}


def test_every_measured_copy_gave_the_original_outputs():
    assert MEASURED.keys() >= {"1.12", "1.13", "1.15", "2.3"}
    others = [
        (release, row["use"])
        for release, rows in MEASURED.items()
        for row in rows
        if row["outcome"] not in ("same", "refused")
    ]
    assert others == [("1.12", "translator")]


@pytest.mark.parametrize("release", ["1.12", "1.15"])
def test_the_plans_are_still_those_that_were_measured(release):
    for row in MEASURED[release]:
        if row["path"].startswith("compat/"):
            report = ckptscope.rewrite(DATA / row["path"], dry_run=True, **row["steps"])
            subjects = [len(change.subjects) for change in report.result.changes]
            got = report.findings[0].code if report.exit_status() else subjects
            assert got == row.get("code", row.get("subjects")), row["path"]


@pytest.mark.parametrize("place, release", [("graph", "1.9"), ("function", "1.13")])
def test_lowered_ops_give_the_same_values(tf, place, release, tmp_path):
    feeds = {"x:0": np.random.RandomState(0).randn(2, 3, 3, 2)}
    with tf.Graph().as_default() as graph:
        build = tf.function(newer_ops, autograph=False) if place == "function" else newer_ops
        names = [output.name for output in build(tf, tf.compat.v1.placeholder(tf.float32, [2, 3, 3, 2], "x"))]
    source = write_graph(graph, tmp_path / "new.pb", shapes=True)
    copy = rewritten(source, tmp_path / "old.pb", target_tf=release)
    assert not {"AddV2", "FusedBatchNormV3", "FusedBatchNormGradV3"} & {node.op for node in nodes(copy)}
    got, want = run_graph(tf, copy, names, feeds), run_graph(tf, source, names, feeds)
    assert_array_equal(got[0], want[0])
    for ours, theirs in zip(got, want, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def test_a_leak_above_1_keeps_the_meaning_that_1_13_gave_it(tf, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.nn.leaky_relu([-1.0, 1.0], 1.5, name="y")
    old = graph.as_graph_def()
    old.versions.producer = 27
    (tmp_path / "old.pb").write_bytes(old.SerializeToString())
    copy = rewritten(tmp_path / "old.pb", tmp_path / "new.pb", target_tf="2.22")
    assert run_graph(tf, copy, "y:0").tolist() == [-1, 1.5]


def test_a_broadcast_has_no_older_form(tf, tmp_path):
    with tf.Graph().as_default() as graph:
        tf.raw_ops.BatchMatMulV2(x=tf.ones([2, 3, 3]), y=tf.ones([1, 3, 3]), name="product")
    source = write_graph(graph, tmp_path / "new.pb", shapes=True)
    assert refusal(source, tmp_path / "old.pb", target_tf="1.13").subjects == ("product",)


def test_a_saved_model_without_disable_copy_on_read_still_saves(tf, tmp_path):
    copy = rewritten(COMPAT / "2.21/dense_module", tmp_path / "old", target_tf="2.3")
    assert "DisableCopyOnRead" not in {node.op for node in nodes(copy)}
    with tf.Graph().as_default(), tf.compat.v1.Session() as running:
        saver = tf.compat.v1.saved_model.load(running, ["serve"], copy).saver_def
        running.run(saver.save_tensor_name, {saver.filename_tensor_name: str(tmp_path / "again")})
    assert ckptscope.open(tmp_path / "again").tensors.keys() == ckptscope.open(copy).tensors.keys()


@pytest.mark.parametrize(
    "path, release, named",
    [
        ("2.11/ctc_graph_frozen/frozen.pb", "1.15", "blank_index"),
        ("2.11/ctc_graph_frozen/frozen.pb", "2.5", "blank_index"),
        ("1.14/resize_half_pixel_frozen/frozen.pb", "1.13", "half_pixel_centers"),
        ("2.8/hard_sigmoid_head_h5/model.h5", "2.22", "hard_sigmoid"),
    ],
)
def test_what_would_change_the_numbers_is_refused(path, release, named, tmp_path):
    finding = refusal(COMPAT / path, tmp_path / "old", target_tf=release)
    assert finding.code == "blocker-remains"
    assert named in finding.message


def test_pins_are_no_reason_to_refuse(tmp_path):
    assert "needs-devices" in codes(ckptscope.rewrite(CASES / "gpu_pinned/towers", dry_run=True, target_tf="1.15"))


def test_a_keras_3_model_loads_in_keras_2(tf, tmp_path):
    import tf_keras

    model = keras_3_model(tf)
    model.save(tmp_path / "new.h5")
    loaded = tf_keras.models.load_model(rewritten(tmp_path / "new.h5", tmp_path / "old.h5", target_tf="2.15"))
    values = np.random.RandomState(0).randn(2, 4, 3).astype("float32")
    assert_allclose(loaded(values), model(values), atol=1e-5)


@pytest.mark.parametrize("path", ["1.13/cnn_h5", "2.5/recurrent_h5", "1.12/regressor_h5", "1.8/regressor_h5"])
def test_a_keras_2_model_loads_in_keras_3(tf, path, tmp_path):
    case = json.loads((COMPAT / "expected" / f"{path.replace('/', '_')}.json").read_text())
    copy = rewritten(COMPAT / path / "model.h5", tmp_path / "new.h5", target_tf="2.22", drop="optimizer")
    assert_allclose(tf.keras.models.load_model(copy)(np.array(case["x"], case["dtype"])), case["y"], atol=1e-4)


@pytest.mark.parametrize("release", ["two", "0.9", 1.1])
def test_a_bad_release_is_explained(release):
    with pytest.raises(UsageError, match=r"release|table"):
        ckptscope.rewrite(COMPAT / "2.22/mlp_frozen/frozen.pb", dry_run=True, target_tf=release)
