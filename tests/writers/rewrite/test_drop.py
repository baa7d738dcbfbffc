import shutil
import warnings
import zipfile
from collections import Counter

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ckptscope
from ckptscope.errors import UsageError
from tests.rewrite_builders import VALUE, contents, nodes, refusal, rewritten, serve_v1, session, values
from tests.support import CASES, FORMATS, codes, truth_rows

TRAINED = [
    row
    for row in truth_rows(FORMATS)
    if row["kind"] != "events" and any(t.get("role") == "optimizer" for t in row.get("tensors", {}).values())
]


@pytest.mark.parametrize("row", TRAINED, ids=lambda row: row["path"])
def test_the_optimizer_goes_and_every_weight_stays(row, tmp_path):
    source = FORMATS / row["path"]
    copy = ckptscope.open(rewritten(source, tmp_path / source.name.replace("?", "_"), drop="optimizer"))
    kept = Counter(tensor.sha256() for tensor in copy.tensors.values() if tensor.is_numeric)
    assert not Counter(t["sha256"] for t in row["tensors"].values() if t["role"] == "weight") - kept
    assert not [name for name in copy.tensors if row["tensors"][name]["role"] == "optimizer"]


@pytest.mark.parametrize(
    "path", ["tf113_ema", "tf115_two_optimizers", "tf115_partitioned", "tf112_v1_plain", "tf112_v1_partitioned"]
)
def test_the_saver_restores_every_variable_and_saves_again(tf, path, tmp_path):
    copy = rewritten(FORMATS / path, tmp_path / "slim", drop="optimizer")
    with session(tf) as running:
        saver = tf.compat.v1.train.import_meta_graph(copy + ".meta", clear_devices=True)
        saver.restore(running, copy)
        assert not len(running.run(tf.compat.v1.report_uninitialized_variables()))
        anew = tf.compat.v1.train.Saver().save(running, str(tmp_path / "anew"), write_meta_graph=False)
    assert values(anew) == values(copy)
    assert values(copy).items() < values(FORMATS / path).items()


def test_a_shard_of_nothing_but_optimizer_state_leaves_the_saver(tf, tmp_path):
    v1 = tf.compat.v1
    with session(tf, device_count={"CPU": 2}) as running:
        weight = v1.get_variable("w", initializer=[1.0, 2.0])
        with tf.device("/cpu:1"):
            v1.get_variable("beta1_power", initializer=0.9, trainable=False)
            v1.get_variable("w/Adam", initializer=[0.0, 0.0], trainable=False)
        running.run(v1.global_variables_initializer())
        prefix = v1.train.Saver(sharded=True).save(running, str(tmp_path / "full"))
    copy = rewritten(prefix, tmp_path / "slim", drop="optimizer")
    with session(tf, device_count={"CPU": 2}) as running:
        saver = v1.train.import_meta_graph(copy + ".meta")
        saver.restore(running, copy)
        again = saver.save(running, str(tmp_path / "again"), write_meta_graph=False)
    assert tf.train.list_variables(again) == [(weight.op.name, [2])]


def test_a_dropped_weight_takes_its_slots_and_stays_in_the_graph(tf, tmp_path):
    v1 = tf.compat.v1
    with session(tf) as running:
        body, head = (v1.get_variable(name, initializer=[1.0, 2.0]) for name in ("body", "head"))
        step = v1.train.AdamOptimizer().minimize(tf.reduce_sum(body * head))
        running.run(v1.global_variables_initializer())
        running.run(step)
        trained, prefix = running.run(body), v1.train.Saver().save(running, str(tmp_path / "full"))
    report = ckptscope.rewrite(prefix, tmp_path / "headless", drop="head")
    assert "variable-not-restored" in codes(report)
    assert set(values(report.result.output)) == {"body", "body/Adam", "body/Adam_1", "beta1_power", "beta2_power"}
    with session(tf) as running:
        saver = v1.train.import_meta_graph(report.result.output + ".meta")
        running.run("init")
        saver.restore(running, report.result.output)
        assert_array_equal(running.run(v1.trainable_variables()), [trained, [1, 2]])
        running.run(step.name)


def bare_model(keras):
    return keras.Sequential([keras.Input((3,)), keras.layers.Dense(4, name="body"), keras.layers.Dense(1, name="head")])


def small_model(keras):
    model = bare_model(keras)
    model.compile("adam", "mse")
    return model


def stepped(tf, model):
    model.optimizer.apply_gradients([(tf.ones_like(weight), weight) for weight in model.trainable_weights])
    return model


def test_keras_3_weights_that_are_keyed_under_the_optimizer_restore(tf, tmp_path):
    model = stepped(tf, small_model(tf.keras))
    prefix = tf.train.Checkpoint(model=model, optimizer=model.optimizer).write(str(tmp_path / "full"))
    assert any(key.startswith("optimizer/_trainable_variables") for key in values(prefix))
    fresh = bare_model(tf.keras)
    tf.train.Checkpoint(model=fresh).read(rewritten(prefix, tmp_path / "slim", drop="optimizer")).assert_consumed()
    for got, want in zip(fresh.get_weights(), model.get_weights(), strict=True):
        assert_array_equal(got, want)


def test_an_optimizer_that_is_the_only_way_to_the_weights_keeps_them(tf, tmp_path):
    model = stepped(tf, small_model(tf.keras))
    prefix = tf.train.Checkpoint(optimizer=model.optimizer).write(str(tmp_path / "full"))
    fresh = stepped(tf, small_model(tf.keras))
    tf.train.Checkpoint(optimizer=fresh.optimizer).read(rewritten(prefix, tmp_path / "slim", drop="optimizer"))
    assert_array_equal(fresh.get_weights()[0], model.get_weights()[0])


@pytest.mark.parametrize("folder", ["tf222_k2_formats", "tf23_v2_formats"])
def test_a_keras_saved_model_loads_in_all_three_loaders(tf, folder, tmp_path):
    import tf_keras

    source = FORMATS / folder / "saved"
    copy = rewritten(source, tmp_path / "slim", drop="optimizer")
    ((name, info),) = ckptscope.open(source).graph.signatures["serving_default"].inputs.items()
    inputs = np.ones([abs(dim.size) for dim in info.tensor_shape.dim], tf.as_dtype(info.dtype).as_numpy_dtype)
    ((key, want),) = serve_v1(tf, source, {name: inputs}).items()
    assert_array_equal(serve_v1(tf, copy, {name: inputs})[key], want)
    # Keras revives the objects that tf.saved_model.load does, and then its own layers.
    model = tf_keras.models.load_model(copy)
    assert model.optimizer is None
    np.testing.assert_allclose(model.signatures["serving_default"](**{name: tf.constant(inputs)})[key], want, 1e-5)
    np.testing.assert_allclose(model(inputs), want, 1e-5)
    assert not (tmp_path / "slim" / "fingerprint.pb").exists()
    with session(tf) as running:
        saver = tf.compat.v1.saved_model.load(running, ["serve"], copy).saver_def
        running.run(saver.save_tensor_name, {saver.filename_tensor_name: str(tmp_path / "again")})
    again = ckptscope.open(tmp_path / "again")
    assert values(again.path) == values(copy)
    assert again.object_graph.proto == ckptscope.open(copy).object_graph.proto


def test_a_variable_that_a_signature_needs_is_refused(tmp_path):
    assert refusal(FORMATS / "tf222_k2_formats/saved", tmp_path / "a", drop="kernel").code == "variable-needed"
    finding = refusal(CASES / "gpu_pinned/nchw", tmp_path / "b", drop="gamma")
    assert (finding.code, finding.subjects) == ("variable-needed", ("gamma",))


@pytest.mark.parametrize(
    "path",
    [
        "tf222_k2_formats/model.h5",
        "tf222_k2_formats/model.keras",
        "tf222_k3_formats/model.keras",
        "tf222_k3_formats/unzipped",
    ],
)
def test_keras_loads_the_model_without_a_word(tf, path, tmp_path):
    import tf_keras

    keras, source = tf_keras if "k2" in path else tf.keras, FORMATS / path
    copy = rewritten(source, tmp_path / source.name, drop="optimizer")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        model = keras.models.load_model(copy)
    assert getattr(model, "optimizer", None) is None
    for got, want in zip(
        model.get_weights(), keras.models.load_model(source, compile=False).get_weights(), strict=True
    ):
        assert_array_equal(got, want, strict=True)


def test_sharded_weights_load(tf, tmp_path):
    model = stepped(tf, small_model(tf.keras))
    model.save_weights(tmp_path / "full.weights.json", max_shard_size=6e-8)
    copy = rewritten(tmp_path / "full.weights.json", tmp_path / "slim.weights.json", drop="optimizer")
    fresh = tf.keras.models.clone_model(model)
    fresh.load_weights(copy)
    assert len(values(copy)) == 4
    assert_array_equal(fresh.get_weights()[2], model.get_weights()[2])


def test_a_dropped_layer_is_skipped_by_name(tf, tmp_path):
    import tf_keras

    model, fresh = small_model(tf_keras), small_model(tf_keras)
    head = fresh.get_weights()[2]
    model.save_weights(tmp_path / "full.h5")
    report = ckptscope.rewrite(tmp_path / "full.h5", tmp_path / "body.h5", drop="head")
    assert codes(report) == {"layers-incomplete"}
    fresh.load_weights(tmp_path / "body.h5", by_name=True)
    assert_array_equal(fresh.get_weights()[0], model.get_weights()[0])
    assert_array_equal(fresh.get_weights()[2], head)


def test_hdf5_keeps_attributes_links_and_filters(tmp_path):
    source = shutil.copyfile(FORMATS / "tf115_keras/model.h5", tmp_path / "full.h5")
    with h5py.File(source, "r+") as file:
        file.attrs["mean"] = np.float16([1, 2])
        file.create_dataset("notes/labels", data=np.arange(500), compression="gzip").attrs["unit"] = "é"
        file["alias"], file["soft"] = file["notes"], h5py.SoftLink("/notes/labels")
    with h5py.File(rewritten(source, tmp_path / "slim.h5", drop="optimizer")) as copy, h5py.File(source) as original:
        assert set(original) - set(copy) == {"optimizer_weights"}
        assert set(original.attrs) - set(copy.attrs) == {"training_config"}
        for name in copy.attrs:
            assert copy.attrs.get_id(name).get_type() == original.attrs.get_id(name).get_type()
            assert_array_equal(copy.attrs[name], original.attrs[name])
        assert (copy["soft"].compression, copy["soft"].attrs["unit"], copy["soft"][499]) == ("gzip", "é", 499)
        assert copy["alias"] == copy["notes"]


def test_a_zip_keeps_its_other_members(tmp_path):
    source = tmp_path / "full.keras"
    with (
        zipfile.ZipFile(FORMATS / "tf222_k3_formats/model.keras") as old,
        zipfile.ZipFile(source, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
        new.writestr("assets/words.txt", "one\ntwo\n")
    with zipfile.ZipFile(rewritten(source, tmp_path / "slim.keras", drop="optimizer")) as copy:
        assert copy.read("assets/words.txt") == b"one\ntwo\n"
    assert sorted(contents(tmp_path)) == ["full.keras", "slim.keras"]


def test_initial_values_go_only_where_a_restore_replaces_them(tf, tmp_path):
    v1, table = tf.compat.v1, np.arange(3000, dtype="float32")
    with session(tf) as running:
        shared = tf.constant(table + 1, name="shared")
        saved = [v1.Variable(tf.constant(table, name="plain"), name="a"), v1.Variable(shared, name="b")]
        unsaved = v1.Variable(tf.constant(table + 2, name="unsaved"), name="c")
        total = tf.add_n([*saved, unsaved, shared])
        running.run(v1.global_variables_initializer())
        want, prefix = running.run(total), v1.train.Saver(saved).save(running, str(tmp_path / "full"))
    report = ckptscope.rewrite(prefix, tmp_path / "lean/lean", drop="initializers")
    assert {f.code: f.subjects for f in report.findings} == {
        "initializers-zeroed": ("plain",),
        "initializer-kept": ("shared", "unsaved"),
    }
    assert report.result.input_bytes - report.result.output_bytes >= table.nbytes
    with session(tf) as running:
        saver = v1.train.import_meta_graph(report.result.output + ".meta")
        running.run("init")
        saver.restore(running, report.result.output)
        assert_array_equal(running.run(total.name), want)


def test_loops_and_conditions_stay_importable(tf, tmp_path):
    copy = rewritten(CASES / "growth/small", tmp_path / "slim", drop=["optimizer", "initializers"])
    assert not [node.name for node in nodes(copy) if node.op == "ApplyAdam"]
    with session(tf) as running:
        tf.compat.v1.train.import_meta_graph(copy + ".meta").restore(running, copy)
        assert tf.compat.v1.get_collection("while_context")
        assert not tf.compat.v1.get_collection("train_op")


def test_a_pattern_must_match_something_and_not_everything(tmp_path):
    with pytest.raises(UsageError, match="nearest names are optimizer"):
        ckptscope.rewrite(FORMATS / "tf112_opt_adam", tmp_path / "a", drop="optimzer")
    assert refusal(FORMATS / "tf112_opt_adam", tmp_path / "a", drop="*").code == "nothing-left"


def test_a_dropped_object_leaves_the_object_graph(tf, tmp_path):
    prefix = tf.train.Checkpoint(a=tf.Variable(1.0), b=tf.Variable(2.0)).write(str(tmp_path / "full"))
    fresh = tf.train.Checkpoint(b=tf.Variable(0.0))
    fresh.read(rewritten(prefix, tmp_path / "b", drop="a" + VALUE)).assert_consumed()
    assert fresh.b.numpy() == 2


def test_the_printed_call_loads_a_copy_that_keras_3_refuses(tf, tmp_path):
    import tf_keras

    model = tf_keras.Sequential([tf_keras.Input((2, 3)), tf_keras.layers.LSTM(2)])
    model.compile("adam", "mse")
    model.train_on_batch(x := np.ones((1, 2, 3)), np.ones((1, 2)))
    model.save(tmp_path / "model.h5")
    (call,) = ckptscope.rewrite(tmp_path / "model.h5", tmp_path / "slim.h5", drop="optimizer").result.load
    assert_array_equal(eval(call, {"keras": tf.keras, "tf_keras": tf_keras})(x), model(x))
