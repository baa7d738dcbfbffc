"""What salvage writes loads in TensorFlow and Keras, and each tensor's status is true."""

import shutil

import numpy as np
import pytest

import ckptscope
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from tests import damage as d
from tests.support import COMPAT, FORMATS, SHARD, codes, truth_rows

SERIES = FORMATS / "tf115_series"


@pytest.fixture
def series(tmp_path):
    return d.copy_sample("tf115_series", tmp_path / "run") / "model.ckpt-2"


def statuses(report):
    return {row.name: row.status for row in report.result.tensors}


def test_tensorflow_reads_what_is_left_of_a_cut_shard(tf, series, tmp_path):
    d.change(f"{series}{SHARD}", d.cut(0.5))
    before = {file: file.read_bytes() for file in series.parent.iterdir()}
    report = ckptscope.salvage(series, tmp_path / "out")
    assert (report.result.verified, report.result.lost, d.errors(report)) == (13, 11, {"tensors-lost"})
    saved, original = (
        tf.train.load_checkpoint(str(tmp_path / "out")),
        tf.train.load_checkpoint(f"{SERIES}/model.ckpt-2"),
    )
    assert saved.get_variable_to_shape_map().keys() == {n for n, s in statuses(report).items() if s == "verified"}
    for name in saved.get_variable_to_shape_map():
        np.testing.assert_array_equal(saved.get_tensor(name), original.get_tensor(name), strict=True)
    assert (tmp_path / "out.meta").read_bytes() == (SERIES / "model.ckpt-2.meta").read_bytes()
    assert before == {file: file.read_bytes() for file in series.parent.iterdir()}


def test_a_flipped_bit_is_repaired_only_on_request(series, tmp_path):
    d.change(f"{series}{SHARD}", d.flipped(0.5))
    (damaged,) = ckptscope.verify(series).result.damaged
    assert statuses(ckptscope.salvage(series, tmp_path / "plain"))[damaged.name] == "lost"
    assert damaged.name not in d.values(tmp_path / "plain")
    report = ckptscope.salvage(series, tmp_path / "repaired", repair_bits=True)
    (row,) = [row for row in report.result.tensors if row.status != "verified"]
    assert (row.name, row.status, row.false_repair_chance) == (damaged.name, "repaired", 8 * damaged.length / 2**32)
    assert d.values(tmp_path / "repaired") == d.values(SERIES / "model.ckpt-2")


def test_four_solved_bytes_are_said_to_prove_nothing(series, tmp_path):
    d.change(f"{series}{SHARD}", d.short(4))
    report = ckptscope.salvage(series, tmp_path / "out", repair_bits=True)
    assert [row.false_repair_chance for row in report.result.tensors if row.status == "repaired"] == [1]
    assert d.finding(report, "bits-repaired").severity == "warning"


def test_filled_tensors_are_listed_and_unverified_unless_identical(series, tmp_path):
    d.change(f"{series}{SHARD}", lambda data: data[:8])
    report = ckptscope.salvage(series, tmp_path / "out", fill_from=SERIES / "model.ckpt-1")
    old, new, saved = d.values(SERIES / "model.ckpt-1"), d.values(SERIES / "model.ckpt-2"), d.values(tmp_path / "out")
    assert len(report.result.filled) == 22
    assert saved == {name: (old if name in report.result.filled else new)[name] for name in new}
    assert {n for n, s in statuses(report).items() if s == "repaired"} == {n for n in new if old[n] == new[n]} != set()
    assert not d.errors(report)


def test_a_damaged_donor_tensor_is_not_taken(series, tmp_path):
    for step in "12":
        d.change(f"{series.parent}/model.ckpt-{step}{SHARD}", d.flipped(0.5, 5))
    report = ckptscope.salvage(series, tmp_path / "out", fill_from=series.parent / "model.ckpt-1")
    assert (report.result.lost, report.result.filled) == (1, ())


def test_slices_are_kept_or_filled_one_by_one(tf, tmp_path):
    prefix, whole = (
        d.copy_sample("tf115_sharded", tmp_path / "run") / "model.ckpt-3",
        FORMATS / "tf115_sharded/model.ckpt-3",
    )
    d.change(f"{prefix}.data-00001-of-00004", d.removed)
    ckptscope.salvage(prefix, tmp_path / "slices", keep_slices=True)
    original = ckptscope.open(whole).tensors["rows"]
    kept = ckptscope.open(tmp_path / "slices").tensors["rows"].pieces
    assert 0 < len(kept) < len(original.pieces)
    (start, length), _ = kept[0].box
    spec = f"{original.shape[0]} {original.shape[1]} {start},{length}:-"
    (restored,) = tf.raw_ops.RestoreV2(
        prefix=str(tmp_path / "slices"), tensor_names=["rows"], shape_and_slices=[spec], dtypes=[tf.float32]
    )
    np.testing.assert_array_equal(restored, original.read()[start : start + length])
    report = ckptscope.salvage(prefix, tmp_path / "filled", fill_from=whole)
    assert "slices filled" in next(row.detail for row in report.result.tensors if row.name == "rows")
    assert d.values(tmp_path / "filled") == d.values(whole)


WITH_GRAPH = [
    row["path"]
    for row in truth_rows(FORMATS)
    if (row["kind"] == "bundle" and (FORMATS / f"{row['path']}.meta").exists() and "_opt_" not in row["path"])
    or (FORMATS / row["path"] / "variables/variables.index").exists()
]


@pytest.mark.parametrize("path", [path for path in WITH_GRAPH if "tables" not in path])
def test_a_lost_index_is_rebuilt_from_the_graph(path, tmp_path):
    folder, _, rest = path.partition("/")
    given = d.copy_sample(folder, tmp_path / "run") / rest
    d.change(given / "variables/variables.index" if given.is_dir() else f"{given}.index", d.removed)
    for other in given.parent.glob("*.index"):
        other.unlink()
    report = ckptscope.salvage(given, tmp_path / "out")
    assert d.values(tmp_path / "out") == d.values(FORMATS / path)
    assert set(statuses(report).values()) == {"unverified"}
    assert "proves nothing" in report.unchecked[0]


@pytest.mark.parametrize("sample", ["tf222_k3_manager/ckpt-", "tf23_v2_manager/ckpt-", "tf115_series/model.ckpt-"])
def test_a_lost_index_is_rebuilt_like_a_sibling(sample, tmp_path):
    folder, stem = sample.split("/")
    prefix = d.copy_sample(folder, tmp_path / "run") / f"{stem}2"
    for file in [*prefix.parent.glob(f"{stem}2.index"), *prefix.parent.glob("*.meta")]:
        file.unlink()
    assert d.errors(ckptscope.salvage(prefix, tmp_path / "out")) == {"missing-index", "nothing-to-salvage"}
    result = d.run_salvage_fix(d.finding(ckptscope.verify(prefix), "missing-index"))
    old, new = d.values(FORMATS / f"{sample}1"), d.values(FORMATS / f"{sample}2")
    assert d.values(result["output"]) == new
    assert {row["name"] for row in result["tensors"] if row["status"] == "verified"} == {
        n for n in new if old[n] == new[n]
    }


@pytest.mark.parametrize("folder", ["tf222_aligned", "tf222_max_shard", "derived_big_endian", "tf222_stateful"])
def test_odd_layouts_are_followed(folder, tmp_path):
    like = ckptscope.open(next((FORMATS / folder).glob("*.index"))).path
    prefix = d.copy_sample(folder, tmp_path / "run") / like.rpartition("/")[2]
    d.change(f"{prefix}.index", d.removed)
    assert set(statuses(ckptscope.salvage(prefix, tmp_path / "out", like=like)).values()) == {"verified"}
    assert d.values(tmp_path / "out") == d.values(like)


@pytest.mark.parametrize("how", [d.removed, d.cut(0.5)])
def test_a_layout_that_does_not_fit_is_refused(how, series, tmp_path):
    d.change(f"{series}.index", how)
    report = ckptscope.salvage(series, tmp_path / "out", like=FORMATS / "tf115_partitioned")
    assert "layout-misfit" in d.errors(report)
    assert report.result.output is None
    assert not list(tmp_path.glob("out*"))


def test_a_graph_does_not_tell_the_size_of_a_table(tmp_path):
    prefix = d.copy_sample("tf113_tables_iterator", tmp_path / "run") / "model.ckpt"
    d.change(f"{prefix}.index", d.removed)
    assert "dense_table-keys" in d.finding(ckptscope.salvage(prefix, tmp_path / "out"), "layout-misfit").message


def test_an_early_export_whose_function_saves_in_two_parts(tmp_path):
    original = next(COMPAT.glob("2.1/*_module"))
    d.change(d.copy_sample(original, tmp_path / "saved") / "variables/variables.index", d.removed)
    ckptscope.salvage(tmp_path / "saved", tmp_path / "out")
    assert d.values(tmp_path / "out") == d.values(original)


def test_a_graph_is_no_evidence_for_a_cut_shard(series, tmp_path):
    d.change(f"{series}.index", d.removed)
    d.change(f"{series}{SHARD}", d.short(8))
    assert "layout-misfit" in d.errors(ckptscope.salvage(series, tmp_path / "out"))


def test_surviving_records_still_catch_damage_in_the_data(series, tmp_path):
    d.change(f"{series}.index", d.cut(0.5))
    d.change(f"{series}{SHARD}", d.flipped(1, 5))
    result = ckptscope.salvage(series, tmp_path / "out").result
    assert (result.verified, result.unverified, result.lost) == (12, 11, 1)


def make_module(tf, value):
    module = tf.Module()
    module.first, module.second = tf.Variable(tf.fill([8], value)), tf.Variable(tf.fill([8], value + 1))
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
    module.table.insert(["word"], [value])
    module.named = {"a/b.c": tf.Variable(value + 2)}
    return module


def test_an_object_based_checkpoint_restores_without_a_lost_variable(tf, tmp_path):
    prefix = tf.train.Checkpoint(make_module(tf, 1.5)).write(str(tmp_path / "ckpt"))
    d.change(prefix + SHARD, d.flipped(np.float32(1.5).tobytes() * 8, 5))
    ckptscope.salvage(prefix, tmp_path / "out")
    module = make_module(tf, 7.0)
    status = tf.train.Checkpoint(module).read(str(tmp_path / "out")).expect_partial()
    assert (module.first[0], module.second[0], module.table.lookup(tf.constant("word"))) == (7.0, 2.5, 1.5)
    with pytest.raises(AssertionError):
        status.assert_existing_objects_matched()


def test_a_lost_object_graph_is_rebuilt_from_the_keys(tf, tmp_path):
    prefix = tf.train.Checkpoint(make_module(tf, 1.5)).write(str(tmp_path / "ckpt"))
    d.change(prefix + SHARD, d.short(50))
    assert statuses(ckptscope.salvage(prefix, tmp_path / "out"))[OBJECT_GRAPH_KEY] == "unverified"
    module = make_module(tf, 7.0)
    tf.train.Checkpoint(module).read(str(tmp_path / "out")).assert_consumed()
    assert (module.first[0], module.named["a/b.c"].numpy(), module.table.lookup(tf.constant("word"))) == (1.5, 3.5, 1.5)


def test_slots_keep_their_place_in_a_rebuilt_object_graph(tmp_path):
    prefix = d.copy_sample("tf23_v2_opt_adamax", tmp_path / "run") / "ckpt-1"
    slots = {name: tensor.slot_of for name, tensor in ckptscope.open(prefix).tensors.items()}
    d.change(f"{prefix}{SHARD}", d.short(50))
    ckptscope.salvage(prefix, tmp_path / "out")
    saved = ckptscope.open(tmp_path / "out")
    assert sum(len(node.slots) for node in saved.object_graph.nodes) == sum(map(bool, slots.values())) > 0
    assert {name: tensor.slot_of for name, tensor in saved.tensors.items()} == slots


@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("saved_model.pb", d.crlf),
        ("variables/variables.index", d.removed),
        (f"variables/variables{SHARD}", d.short(50)),
    ],
)
def test_tensorflow_loads_a_salvaged_saved_model(tf, name, how, tmp_path):
    folder = d.copy_sample("tf222_module", tmp_path / "run") / "saved"
    d.change(folder / name, how)
    assert not d.errors(ckptscope.salvage(folder, tmp_path / "out"))
    original = tf.saved_model.load(str(FORMATS / "tf222_module/saved"))
    np.testing.assert_array_equal(tf.saved_model.load(str(tmp_path / "out")).zeta, original.zeta)


def test_a_saved_model_loads_without_a_lost_variable_as_advised(tf, tmp_path):
    folder = d.copy_sample("tf222_module", tmp_path / "run") / "saved"
    d.change(folder / f"variables/variables{SHARD}", d.flipped(1, 5))
    assert "allow_partial_checkpoint" in d.finding(ckptscope.salvage(folder, tmp_path / "out"), "tensors-lost").fix
    loaded = tf.saved_model.load(
        str(tmp_path / "out"), options=tf.saved_model.LoadOptions(allow_partial_checkpoint=True)
    )
    np.testing.assert_array_equal(loaded.alpha, ckptscope.open(folder).find_tensor("alpha").read())


def test_the_variables_outlive_a_lost_graph(tmp_path):
    folder = d.copy_sample("tf222_module", tmp_path / "run") / "saved"
    d.change(folder / "saved_model.pb", d.cut(0.5))
    report = ckptscope.salvage(folder, tmp_path / "out")
    assert (report.result.kind, d.errors(report)) == ("bundle", {"graph-lost"})
    assert d.values(tmp_path / "out") == d.values(FORMATS / "tf222_module/saved")


@pytest.mark.parametrize(
    "name",
    [
        "tf112_v1_dtypes/all.ckpt",
        "tf112_v1_sharded/model.ckpt-3",
        "tf222_dtypes",
        "tf222_slice_specs",
        "derived_snappy",
    ],
)
def test_an_intact_checkpoint_comes_out_the_same(name, tmp_path):
    report = ckptscope.salvage(FORMATS / name, tmp_path / "out")
    assert report.result.summary.endswith("Nothing was damaged.")
    assert d.values(tmp_path / "out") == d.values(FORMATS / name)


def keras_model(keras, depth=4):
    layers = [keras.layers.Dense(48, name=f"dense{number}") for number in range(depth)]
    return keras.Sequential([keras.Input((48,)), *layers])


@pytest.mark.parametrize(("name", "options"), [("m.h5", {"by_name": True}), ("m.weights.h5", {}), ("m.keras", {})])
def test_keras_loads_what_is_left_of_a_cut_file_as_advised(tf, name, options, tmp_path):
    model, path, output = keras_model(tf.keras), tmp_path / name, tmp_path / f"out-{name}"
    (model.save_weights if "weights" in name else model.save)(path)
    shutil.copyfile(path, whole := tmp_path / f"whole-{name}")
    d.change(path, d.cut(0.7))
    report = ckptscope.salvage(path, output)
    assert "skip_mismatch=True" in d.finding(report, "tensors-lost").fix
    fresh = keras_model(tf.keras)
    fresh.load_weights(output, skip_mismatch=True, **options)
    same = [np.array_equal(a.kernel, b.kernel) for a, b in zip(model.layers, fresh.layers, strict=True)]
    assert (same[0], same[-1]) == (True, False)

    assert not d.errors(ckptscope.salvage(path, output, fill_from=whole, force=True))
    fresh = tf.keras.models.load_model(output) if "weights" not in name else fresh
    fresh.load_weights(output)
    for saved, loaded in zip(model.get_weights(), fresh.get_weights(), strict=True):
        np.testing.assert_array_equal(saved, loaded)


@pytest.mark.parametrize("name", ["model.h5", "model.keras"])
def test_keras_loads_a_whole_model_whose_optimizer_was_cut_off(tf, name, tmp_path):
    path = d.copy_sample("tf222_k3_formats", tmp_path / "run") / name
    d.change(path, d.cut(0.95))
    report = ckptscope.salvage(path, tmp_path / name)
    assert d.finding(report, "tensors-lost").severity == "warning"
    models = [
        tf.keras.models.load_model(file, compile=False)
        for file in (tmp_path / name, FORMATS / "tf222_k3_formats" / name)
    ]
    for saved, original in zip(*(model.get_weights() for model in models), strict=True):
        np.testing.assert_array_equal(saved, original)


@pytest.mark.parametrize("name", ["m.h5", "m.keras", "m.weights.h5"])
def test_layers_are_found_where_the_cut_took_their_names(tf, name, tmp_path):
    model, path = keras_model(tf.keras, depth=30), tmp_path / name
    (model.save_weights if "weights" in name else model.save)(path)
    original = d.values(path)
    d.change(path, d.cut(0.4))
    report = ckptscope.salvage(path, tmp_path / f"out-{name}")
    saved = d.values(tmp_path / f"out-{name}")
    assert len(saved) >= 20
    if "weights" in name:  # it has no config to tell each layer's class
        assert saved["lost+found/dense3/vars/0"] == original["layers/dense_3/vars/0"]
        assert set(d.finding(report, "unplaced-tensors").subjects) == saved.keys()
    else:
        assert saved.items() <= original.items()


def test_the_output_never_replaces_an_input(series, tmp_path):
    d.change(f"{series}{SHARD}", d.cut(0.5))
    sibling = series.with_name("model.ckpt-1")
    for output, options in ((series, {}), (sibling, {"fill_from": sibling})):
        with pytest.raises(ckptscope.OutputError, match="inputs are never changed"):
            ckptscope.salvage(series, output, force=True, **options)
    with pytest.raises(ckptscope.OutputError, match="--force"):
        ckptscope.salvage(series, sibling)


def test_a_shard_that_is_borrowed_is_an_input_too(series):
    series.with_name(series.name + SHARD).rename(series.with_name("other" + SHARD))
    with pytest.raises(ckptscope.OutputError, match="inputs are never changed"):
        ckptscope.salvage(series, series.with_name("other"), force=True)


def test_nothing_is_written_where_nothing_survives(series, tmp_path):
    d.change(f"{series}{SHARD}", d.lfs_pointer)
    report = ckptscope.salvage(series, tmp_path / "out")
    assert codes(report) == {"git-lfs-pointer", "nothing-to-salvage"}
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
