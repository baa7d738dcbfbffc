import json
import os
import subprocess
import sys

import numpy as np
import pytest

import ckptscope
from tests.support import CASES, FORMATS, SAMPLES, SHARD, codes, copy_checkpoint, truth_rows

GROWTH = CASES / "growth"
EXPECTED = json.loads((GROWTH / "expected.json").read_text())
LARGE = SAMPLES / "growth/large/model.ckpt-200"


def finding(report, code):
    return next(found for found in report.findings if found.code == code)


def save(tf, prefix, **tensors):
    values = [tf.constant(value) for value in tensors.values()]
    tf.raw_ops.SaveV2(
        prefix=str(prefix), tensor_names=list(tensors), shape_and_slices=[""] * len(values), tensors=values
    )
    return prefix


@pytest.mark.parametrize("path", [row["path"] for row in truth_rows(FORMATS)])
def test_every_view_adds_up_to_the_disk(path):
    result = ckptscope.sizes(FORMATS / path, by="file,shard,role,dtype,scope,scope").result
    assert result.total_bytes == sum(os.path.getsize(file.path) for file in result.files)
    for view in (result.files, result.items, result.roles, result.groups):
        assert sum(row.bytes for row in view) == result.total_bytes
    folded = sum(variable.bytes - variable.initializer_bytes for variable in result.variables)
    assert folded == sum(item.bytes for item in result.items if item.kind == "tensor")


def test_growth_is_traced_to_the_vocabulary():
    result = ckptscope.sizes(GROWTH / "large", baseline=GROWTH / "small").result
    assert "The vocabulary went 503 → 1,201 in 6 tensors and 1 constant: all of the growth" in result.summary
    added = {change.name: change.bytes_added for change in result.changes}
    for name, variable in EXPECTED["growth"]["variables"].items():
        assert added[name] == variable["bytes_added"]
    assert sum(added.values()) == sum(cause.bytes_added for cause in result.causes) == result.baseline.bytes_added


def test_one_screen_tells_the_whole_story():
    text = ckptscope.sizes(GROWTH / "large").to_text(width=200)
    assert "the embedding embeddings and the output layer decoder/dense/kernel" in text
    assert "Adam keeps two more copies" in text
    assert "The initial value of embeddings sits in the graph as the constant Const" in text
    assert len(text.splitlines()) <= 40


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"w": np.ones((40, 50), "float64")}, "Float32 → float64 in 1 tensor: all of the growth"),
        ({"w": np.ones((20, 50), "float32")}, "A dimension went 40 → 20 in 1 tensor: all of the loss"),
        ({"w": np.ones((40, 50), "float32"), "w/Adam": np.ones((40, 50), "float32")}, "New optimizer state (w/Adam)"),
        ({"w": np.zeros((40, 50), "float32")}, "as large as the baseline"),
    ],
)
def test_other_causes_of_growth(tf, tmp_path, new, words):
    old = save(tf, tmp_path / "old", w=np.ones((40, 50), "float32"))
    assert words.lower() in ckptscope.sizes(save(tf, tmp_path / "new", **new), baseline=old).result.summary.lower()


def test_two_dimensions_share_a_tensors_growth(tf, tmp_path):
    old, new = (save(tf, tmp_path / f"m{n}", w=np.ones((10 * n, 20 * n), "float32")) for n in (1, 2))
    dimensions = ckptscope.sizes(new, baseline=old).result.dimensions
    assert {(dimension.from_, dimension.to) for dimension in dimensions} == {(10, 20), (20, 40)}
    assert sum(dimension.bytes_added for dimension in dimensions) == 2400


def test_repeated_layers_fold_and_copies_are_found(tf, tmp_path):
    random = np.random.default_rng(0)
    layers = {f"block_{n}/conv1/kernel": random.normal(size=(8, 8)) for n in range(12)}
    zeros = {"a": np.zeros((4, 4)), "b": np.zeros((4, 4))}
    report = ckptscope.sizes(save(tf, tmp_path / "m", tied=layers["block_3/conv1/kernel"], **layers, **zeros))
    assert report.result.variables[0].name == "block_*/conv1/kernel"
    assert report.result.variables[0].repeats == 12
    assert (finding(report, "duplicate-weights").subjects, finding(report, "duplicate-weights").bytes) == (
        ("tied",),
        512,
    )


def test_a_layer_shared_with_a_nested_model_is_stored_twice():
    assert "duplicate-weights" in codes(ckptscope.sizes(FORMATS / "tf222_k2_shared/model.h5"))


def test_data_in_the_graph_and_ops_made_in_a_loop(tf, tmp_path):
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.get_variable("w", [2])
        tf.constant(np.arange(4000.0), name="training_set")
        for _ in range(300):
            weight.assign_add([1.0, 1.0])
        session.run(weight.initializer)
        v1.train.Saver().save(session, str(tmp_path / "m"))
    report = ckptscope.sizes(tmp_path / "m")
    assert finding(report, "large-constant").subjects == ("training_set",)
    assert "AssignAddVariableOp" in finding(report, "repeated-nodes").subjects


def test_unreferenced_bytes_and_leftovers(tmp_path):
    prefix = copy_checkpoint(LARGE, tmp_path / "m")
    with open(f"{prefix}{SHARD}", "ab") as shard:
        shard.write(b"x" * 777)
    (tmp_path / "m_temp").mkdir()
    (tmp_path / "m_temp" / "part-00000-of-00001.index").write_bytes(bytes(55))
    report = ckptscope.sizes(prefix)
    assert finding(report, "unreferenced-bytes").bytes == 777
    assert finding(report, "leftover-files").bytes == 55


def test_an_index_without_its_shard_still_gives_sizes(tmp_path):
    prefix = copy_checkpoint(LARGE, tmp_path / "m")
    os.remove(f"{prefix}{SHARD}")
    report, whole = ckptscope.sizes(prefix), ckptscope.sizes(LARGE).result
    assert report.result.variables == whole.variables
    assert report.result.total_bytes + report.result.missing_bytes == whole.total_bytes
    assert (report.exit_status(), report.findings[0].code) == (1, "missing-shard")


def test_an_unknown_level_is_refused():
    with pytest.raises(ckptscope.UsageError, match="role, scope"):
        ckptscope.sizes(LARGE, by="colour")


def test_a_local_bundle_needs_no_heavy_import():
    program = f"import sys, ckptscope; str(ckptscope.sizes({str(LARGE)!r})); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "h5py", "fsspec", "tensorflow"}.intersection(loaded)
