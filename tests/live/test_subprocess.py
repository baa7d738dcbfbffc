"""The real load, the capture of tensors and the search for a divergence."""

import shutil
import subprocess
import sys

import fsspec
import h5py
import numpy as np
import pytest

import ckptscope
from ckptscope.analyzers.diff.compare import compare
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.analyzers.diff.values import EXACT
from ckptscope.errors import UnsupportedError, UsageError
from ckptscope.live import divergence
from ckptscope.live.capture import capture
from ckptscope.live.loading import load_in, try_load
from ckptscope.live.process import JobError, start_worker
from ckptscope.live.taps import Probe
from ckptscope.live.trial_finding import trial_finding
from tests.diff_builders import PAIRS, dense_graph, write_pair
from tests.support import CASES, FORMATS, SAMPLES, codes, run, truth_rows

RESTORES = CASES / "restore_pairs"
TRUTH = {row["name"]: row for row in truth_rows(RESTORES)}


def run_both(worker, a, b, arrays=None, *, structure_only=False, scope=()):
    found = compare(ckptscope.open(a), ckptscope.open(b), Scope(scope), EXACT, structure_only)
    return divergence.run_both_in(worker, found, arrays, "inputs.npz")


@pytest.mark.parametrize(
    "path",
    [
        PAIRS / "tf1_base",
        PAIRS / "tf2_base",
        CASES / "growth/small",
        FORMATS / "tf112_v1_plain",
        FORMATS / "tf222_k3_formats/model.keras",
        RESTORES / "name_identical/saved",
    ],
)
def test_loads_each_kind(worker, path):
    trial = load_in(worker, ckptscope.open(path))
    assert (trial.outcome, trial.error, trial_finding(trial).severity) == ("loaded", None, "note")


def test_a_failed_load_gives_tensorflows_cause(worker, tmp_path):
    pinned = dense_graph()
    pinned.node[-1].device = "/job:absent"
    finding = trial_finding(load_in(worker, ckptscope.open(write_pair(tmp_path, pinned, pinned)[0])))
    assert (finding.code, finding.severity) == ("live-failed", "error")
    assert "/job:absent" in finding.message


def test_weights_alone_are_not_called_loaded(worker):
    assert load_in(worker, ckptscope.open(FORMATS / "tf115_keras/weights.h5")).outcome == "not_tried"


@pytest.mark.parametrize(
    "name",
    ["name_identical", "name_shape_changed", "name_scope_changed", "object_attribute_renamed", "object_shape_changed"],
)
def test_a_restore_into_a_stand_in_ends_as_the_real_one_did(worker, name):
    row = TRUTH[name]
    trial = load_in(worker, ckptscope.open(RESTORES / row["saved"]), ckptscope.open(RESTORES / row["model"]))
    assert (trial.outcome == "failed") == bool(row["raises"])
    assert row["raises"] or sorted(trial.not_restored) == row["not_restored"]


def test_an_optimizers_slots_do_not_stop_a_restore(worker):
    saved, model = (ckptscope.open(CASES / "silent_restore" / name) for name in ("cudnn_tf113", "fresh_gru_tf113"))
    trial = load_in(worker, saved, model)
    assert (trial.outcome, len(trial.not_restored)) == ("partial", 6)


def test_restores_into_models(worker):
    def outcome(saved, model):
        return load_in(worker, ckptscope.open(saved), ckptscope.open(model)).outcome

    keras = FORMATS / "tf222_k3_formats"
    assert outcome(PAIRS / "tf1_weights", PAIRS / "tf1_base") == "loaded"
    assert outcome(CASES / "growth/large", CASES / "growth/small") == "failed"
    assert outcome(keras / "model.weights.h5", keras / "model.keras") == "loaded"
    assert outcome(PAIRS / "tf2_again", PAIRS / "tf2_base") == "loaded"
    assert outcome(PAIRS / "keras_base", PAIRS / "tf2_base") == "partial"


@pytest.mark.parametrize(
    ("a", "b", "node", "cause"),
    [
        ("tf1_base", "tf1_weights", "bn1/cond/FusedBatchNorm_1", "weights"),
        ("tf1_base", "tf1_changed", "bn1/cond/FusedBatchNorm_1", "structure"),
        ("tf2_base", "tf2_changed", "bn", "structure"),
        ("keras_base", "keras_changed", "net/rescale/mul", "structure"),
    ],
)
def test_names_the_first_node_that_diverges(worker, a, b, node, cause):
    live = run_both(worker, PAIRS / a, PAIRS / b)
    assert (live.first.node, live.first.explained_by) == (node, cause)
    assert live.outputs


def test_a_second_export_agrees_everywhere(worker):
    live = run_both(worker, PAIRS / "tf2_base", PAIRS / "tf2_again")
    assert (live.first, live.outputs) == (None, {})
    assert live.tensors_compared >= 8


def test_loops_that_could_overlap_their_passes_agree_with_themselves(worker):
    live = run_both(worker, CASES / "growth/small", CASES / "growth/small", scope=["TrainingHelperNextInputs"])
    assert live.first is None
    assert live.tensors_compared >= 3


def test_variables_without_values_cannot_run(worker):
    graph = CASES / "graph_metrics/mlp_training.pb"
    with pytest.raises(UnsupportedError, match="has variables but not their values"):
        run_both(worker, graph, graph)


def test_twins_diverge_by_their_weights_and_on_equal_weights_by_their_structure(worker):
    twins = SAMPLES / "twins/first", SAMPLES / "twins/second"
    first = run_both(worker, *twins).first
    assert (first.node, first.explained_by) == ("net/conv1/Conv2D", "weights")
    first = run_both(worker, *twins, structure_only=True).first
    assert (first.node, first.explained_by) == ("net/bn2/FusedBatchNormV3", "structure")
    assert "inference mode → training mode" in first.explanation
    assert run_both(worker, *twins, scope=["conv2"]).first.node == "net/conv2/Conv2D"


def test_in_a_loop_the_earliest_pass_counts_whatever_the_rounds(worker, tf, tmp_path, monkeypatch):
    def export(ceiling):
        def body(i, y):
            return i + 1, tf.minimum(tf.multiply(y, 2.0, name="double"), ceiling, name="clip")

        def model(x):
            return tf.while_loop(lambda i, y: i < 5, body, (0, x + 0 * tf.random.uniform([])))[1] + tf.random.normal([])

        return tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec([1])).graph.as_graph_def()

    monkeypatch.setattr(divergence, "ROUND_BYTES", 200)
    monkeypatch.setattr(divergence, "_FIRST_ROUND", 2)
    ones = {"x": np.ones(1, "float32")}
    first = run_both(worker, *write_pair(tmp_path, export(100.0), export(5.0)), ones).first
    assert (first.node, first.run, first.values.largest) == ("while/clip", 2, 3.0)
    assert run_both(worker, *write_pair(tmp_path, export(100.0), export(99.0)), ones).outputs == {}


def test_keras_files_are_traced(worker, tmp_path):
    original = FORMATS / "tf222_k3_formats/model.h5"
    copy = shutil.copyfile(original, tmp_path / "b.h5")
    with h5py.File(copy, "r+") as file:
        file["model_weights/dense_1/sequential/dense_1/bias"][0] += 1
    first = run_both(worker, original, copy).first
    assert "dense_1" in first.node
    assert first.explained_by == "weights"


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"imag": np.zeros((1, 6, 6, 3))}, "nearest are image"),
        ({"image": np.zeros((6, 6, 3))}, "add a batch axis"),
        ({"image": np.full((1, 6, 6, 3), "a")}, "takes float32"),
        ({}, "no array named image"),
    ],
)
def test_wrong_inputs_are_explained(worker, arrays, words):
    with pytest.raises(UsageError, match=words):
        run_both(worker, PAIRS / "tf2_base", PAIRS / "tf2_again", arrays)


@pytest.mark.parametrize("content", [b"", b"1,2\n", b"PK\x03\x04 cut", None])
def test_a_file_that_holds_no_arrays_is_refused(tmp_path, content):
    path = tmp_path / "inputs.npz"
    np.savez(path, image=np.array([{}])) if content is None else path.write_bytes(content)
    with pytest.raises(UsageError, match=r"numpy\.savez"):
        ckptscope.diff(PAIRS / "tf2_base", PAIRS / "tf2_again", live=True, inputs=path)


def test_the_whole_job(tmp_path):
    np.savez(tmp_path / "inputs.npz", np.ones((3, 2)))
    pair = write_pair(tmp_path, dense_graph("fc"), dense_graph("fc", scale=1.5))
    report = ckptscope.diff(*pair, live=True, inputs=tmp_path / "inputs.npz")
    assert codes(report) == {"structure-differs", "runs-diverge"}
    assert "First to diverge: y (Mul): 6 of 6 values, by up to 2." in report.to_text()


def test_captures_what_flows_into_a_function(tf, tmp_path):
    artifact = ckptscope.open(PAIRS / "tf2_base")
    function, node = next((name, node) for name, node in artifact.graph.iter_nodes() if node.name == "bn")
    handle = artifact.graph.functions[function].signature.input_arg[1].name
    probes = {"x": Probe(function, node.input[0]), "handle": Probe(function, handle)}
    image = np.random.default_rng(0).random((1, 6, 6, 3), "float32")
    np.savez(tmp_path / "in.npz", image=image)
    output = str(tmp_path / "out.npz")
    saved = capture(artifact, artifact.graph, probes, ["StatefulPartitionedCall"], tmp_path / "in.npz", output)
    expected = tf.nn.conv2d(image, artifact.find_tensor("kernel").read(), 1, "SAME")
    np.testing.assert_allclose(np.load(output)["x"], expected, atol=1e-5)
    assert list(saved.skipped) == ["handle"]


def test_a_python_without_tensorflow(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(UsageError, match=r"cannot import TensorFlow .*--python"):
        try_load(ckptscope.open(PAIRS / "tf1_base"), python=tmp_path)
    with pytest.raises(UsageError, match="no Python interpreter"):
        try_load(ckptscope.open(PAIRS / "tf1_base"), python=tmp_path / "absent")


def test_the_time_limit():
    with pytest.raises(JobError, match=r"did not finish in 0\.01 s"):
        try_load(ckptscope.open(PAIRS / "tf1_base"), timeout=0.01)


def test_a_url_never_reaches_tensorflow():
    fsspec.filesystem("memory").pipe("/live/graph.pb", dense_graph().SerializeToString())
    with pytest.raises(UsageError, match="needs local files"):
        try_load(ckptscope.open("memory://live/graph.pb"))
    with pytest.raises(UsageError, match="needs local files"):
        ckptscope.diff(PAIRS / "tf1_base", "memory://live/graph.pb", live=True)


def test_a_checkpoint_alone_cannot_run():
    with pytest.raises(UnsupportedError, match="nothing to run"):
        ckptscope.diff(RESTORES / "name_identical/saved", RESTORES / "name_identical/model", live=True)


def test_python_without_live_runs_nothing():
    done = run("diff", PAIRS / "tf1_base", PAIRS / "tf1_again", "--python", sys.executable)
    assert done.returncode == 2
    assert "--python needs --live" in done.stderr


def test_a_crash_is_an_outcome():
    with start_worker() as worker:
        worker._process.kill()
        assert trial_finding(load_in(worker, ckptscope.open(PAIRS / "tf1_base"))).code == "live-crashed"
