"""The steps that compute values: --average-*, --use-ema, --cast and --take-from."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ckptscope
from ckptscope.errors import UsageError
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.formats.slices import WHOLE_AXIS
from ckptscope.model.tensor import Tensor
from ckptscope.writers import blocks
from ckptscope.writers.contents import ComputedValues
from tests.rewrite_builders import refusal, rewritten, session
from tests.support import FORMATS, SAMPLES, SHARD, codes, copy_checkpoint

X = np.linspace(-1, 1, 12, dtype="float32").reshape(4, 3)


def bundle(prefix, **arrays):
    with BundleWriter(str(prefix)) as writer:
        for name, array in arrays.items():
            writer.add(name.encode(), array.dtype.name, array.shape, [array.tobytes()])
    return prefix


def held(array, cut):
    flat = array.ravel()
    source = ComputedValues("", lambda: (flat[n : n + cut].tobytes() for n in range(0, flat.size, cut)))
    return Tensor("t", array.dtype.name, array.shape, (), source)


def network(keras, units=2, frozen=False):
    """Its layers have one shape, so that only the order tells their weights apart."""
    layers = keras.layers
    hidden = [layers.Dense(3, name="b", trainable=not frozen), layers.BatchNormalization(name="norm")]
    model = keras.Sequential([keras.Input((3,)), layers.Dense(3, name="c"), *hidden, layers.Dense(3, name="a")])
    model.add(layers.Dense(units, name="head"))
    model.set_weights([np.random.rand(*weight.shape) for weight in model.get_weights()])
    return model


@given(st.data(), st.integers(1, 3), st.integers(1, 7), st.integers(1, 7))
def test_the_common_part_is_overlaid_however_the_streams_are_cut(data, rank, cut, block):
    shapes = [data.draw(st.tuples(*[st.integers(0, 4)] * rank)) for _ in range(2)]
    under, over = (
        sign * (1.0 + np.arange(np.prod(shape)).reshape(shape)) for sign, shape in zip((1, -1), shapes, strict=False)
    )
    expected, common = under.copy(), tuple(slice(min(sizes)) for sizes in zip(*shapes, strict=False))
    expected[common] = over[common]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_ELEMENTS", block)
        assert (
            b"".join(blocks.overlaid(held(under, cut), held(over, 8 - cut).arrays(), over.shape)) == expected.tobytes()
        )


@given(st.data(), st.integers(0, 1), st.integers(1, 7), st.integers(1, 7))
def test_new_values_are_cut_into_the_former_slices(data, axis, cut, block):
    whole = np.arange(30.0).reshape(6, 5)
    edges = sorted({0, whole.shape[axis], *data.draw(st.lists(st.integers(1, 4), max_size=3))})
    expected = dict(zip(itertools.pairwise(edges), np.split(whole, edges[1:-1], axis), strict=True))
    boxes = [((a, b - a), (0, WHOLE_AXIS))[:: -1 if axis else 1] for a, b in data.draw(st.permutations(list(expected)))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_ELEMENTS", block)
        found = {box[axis]: b"".join(chunks) for box, chunks in blocks.sliced(held(whole, cut), boxes)}
    assert found == {(a, b - a): part.tobytes() for (a, b), part in expected.items()}


def test_the_mean_is_taken_in_double_precision():
    arrays = [np.full(70_000, value, "float32") for value in (2.0**25, 1, -(2.0**25), 1)]
    found = b"".join(blocks.mean([held(array, 999 + n) for n, array in enumerate(arrays)], "float32"))
    assert_array_equal(np.frombuffer(found, "float32"), np.full(70_000, 0.5, "float32"), strict=True)


def test_the_last_saves_are_averaged_and_counters_come_from_the_newest(tf, tmp_path):
    folder = SAMPLES / "growth/small"
    older, newer = (tf.train.load_checkpoint(folder / f"model.ckpt-{step}") for step in (100, 200))
    last = rewritten(folder, f"{tmp_path}/last/", average_last=2)
    named = rewritten(folder / "model.ckpt-100", tmp_path / "named", average_with=folder / "model.ckpt-200")
    assert tf.train.latest_checkpoint(tmp_path / "last") == last
    for found in map(tf.train.load_checkpoint, (last, named)):
        for name, shape in newer.get_variable_to_shape_map().items():
            pair = [reader.get_tensor(name) for reader in (older, newer)]
            expected = np.mean(pair, 0, "float64").astype("float32") if shape else pair[1]
            assert_array_equal(found.get_tensor(name), expected, strict=True)
    with pytest.raises(UsageError, match=r"has 2 saves up to model\.ckpt-200"):
        ckptscope.rewrite(folder, tmp_path / "more", average_last=3)


def test_other_models_and_damaged_saves_are_not_averaged(tmp_path):
    small, out = SAMPLES / "growth/small", tmp_path / "out"
    assert refusal(small, out, average_with=SAMPLES / "growth/large").code == "sources-differ"
    other = copy_checkpoint(small / "model.ckpt-100", tmp_path / "other")
    piece = ckptscope.open(other).tensors["word_vectors"].pieces[0]
    with open(f"{other}{SHARD}", "r+b") as shard:
        shard.seek(piece.offset + piece.length - 1)
        shard.write(b"?")
    assert refusal(small, out, average_with=other).fix.words[1:3] == ("salvage", str(other))


def test_a_folder_of_keras_files_is_averaged(tf, tmp_path):
    models = [network(tf.keras) for _ in range(3)]
    for epoch, model in zip((8, 9, 10), models, strict=True):
        model.save(tmp_path / f"model.{epoch}-{1 / epoch:.2f}.keras")
    found = tf.keras.models.load_model(rewritten(tmp_path, tmp_path / "out/mean.keras", average_last=2))
    for weight, *saved in zip(*(model.get_weights() for model in (found, *models[1:])), strict=True):
        assert_allclose(weight, np.mean(saved, 0), rtol=1e-6)


def test_the_unchanged_meta_restores_the_shadows_and_then_a_cast(tf, tmp_path):
    v1 = tf.compat.v1
    with session(tf) as running:
        weight = v1.get_variable("w", initializer=X, use_resource=True)
        parts = v1.get_variable("p", (4, 2), partitioner=v1.fixed_size_partitioner(2), use_resource=False)
        update = tf.train.ExponentialMovingAverage(0.5).apply([weight, tf.reduce_sum(weight)])
        running.run(v1.global_variables_initializer())
        running.run(weight.assign(3 * X))
        running.run(update)
        partitioned = running.run(tf.identity(parts, "whole"))
        saved = v1.train.Saver().save(running, str(tmp_path / "model"))
    for cast, kept_as in ((None, "float32"), ("float16", "float16")):
        copy = rewritten(saved, tmp_path / kept_as / "model", use_ema=True, cast=cast)
        assert ckptscope.open(copy).tensors["w"].dtype == kept_as
        with session(tf) as running:
            saver = v1.train.import_meta_graph(copy + ".meta")
            saver.restore(running, copy)
            saver.restore(running, saver.save(running, str(tmp_path / "again")))
            for name, expected in (("w/Read/ReadVariableOp:0", 2 * X), ("whole:0", partitioned)):
                assert_allclose(running.run(name), expected.astype(kept_as), rtol=1e-6)


@pytest.mark.parametrize("form", ["keras 3", "checkpoint", "keras 2 h5"])
def test_keras_weights_take_their_averages(tf, form, tmp_path):
    import tf_keras

    keras = tf_keras if form == "keras 2 h5" else tf.keras
    model = network(keras, frozen=True)
    model.compile(keras.optimizers.Adam(0.1, use_ema=True, ema_momentum=0.5), "mse", run_eagerly=True)
    for _ in range(2):
        model.train_on_batch(X, np.zeros((4, 2)))
    if form == "checkpoint":
        checkpoint = tf.train.Checkpoint(model=model)
        copy = rewritten(checkpoint.write(tmp_path / "in"), tmp_path / "out", use_ema=True)
    else:
        model.save(path := tmp_path / ("in.keras" if form == "keras 3" else "in.h5"))
        copy = rewritten(path, path.with_stem("out"), use_ema=True, drop="optimizer")
    trained = model.get_weights()
    model.optimizer.finalize_variable_values(model.trainable_variables)
    expected = model.get_weights()
    assert not np.allclose(trained[0], expected[0])
    model.set_weights([0 * weight for weight in trained])
    checkpoint.read(copy) if form == "checkpoint" else model.load_weights(copy)
    for found, average in zip(model.get_weights(), expected, strict=True):
        assert_array_equal(found, average)


def test_a_save_without_averages_is_refused(tmp_path):
    assert refusal(SAMPLES / "growth/small", tmp_path / "out", use_ema=True).code == "no-averages"


def test_a_cast_gives_its_largest_error_and_refuses_an_overflow(tmp_path):
    source = bundle(
        tmp_path / "in", w=np.array([0.1, 1000.3, np.nan, np.inf], "float32"), big=np.ones(2, "float32") * 7e4
    )
    finding = refusal(source, tmp_path / "out", cast="float16")
    assert (finding.code, finding.subjects) == ("cast-overflow", ("big",))
    report = ckptscope.rewrite(source, tmp_path / "out", cast="float16", drop="big")
    assert report.result.largest_error == pytest.approx(0.2, abs=1e-4)
    assert refusal(SAMPLES / "keras/model.h5", tmp_path / "b.h5", cast="bfloat16").code == "cannot-cast"


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_cast_keras_file_loads(tf, dtype, tmp_path):
    (model := network(tf.keras)).save(tmp_path / "in.keras")
    copy = rewritten(tmp_path / "in.keras", tmp_path / "out.keras", cast=dtype)
    for path in (copy, rewritten(copy, tmp_path / "back.keras", cast="float32")):
        for found, weight in zip(tf.keras.models.load_model(path).get_weights(), model.get_weights(), strict=True):
            assert_array_equal(found, weight.astype(dtype).astype("float32"))


def test_a_cast_saved_model_runs_in_each_loader(tf, tmp_path):
    import tf_keras

    layers = tf_keras.layers
    model = tf_keras.Sequential(
        [layers.Embedding(5, 3, input_length=2), layers.BatchNormalization(), layers.SimpleRNN(2)]
    )
    model.save(tmp_path / "in")
    model.set_weights([weight.astype("float16") for weight in model.get_weights()])
    words = np.array([[1, 4]], "float32")
    copy = rewritten(tmp_path / "in", tmp_path / "out", cast="float16")
    assert {t.dtype for t in ckptscope.open(copy).tensors.values()} == {"float16", "string"}
    assert_allclose(tf.saved_model.load(copy)(words), model(words), rtol=1e-5)
    assert_allclose(tf_keras.models.load_model(copy)(words), model(words), rtol=1e-5)
    with session(tf) as running:
        signature = tf.compat.v1.saved_model.load(running, ["serve"], copy).signature_def["serving_default"]
        [feed], [fetch] = signature.inputs.values(), signature.outputs.values()
        served = running.run(fetch.name, {feed.name: words})
    assert_allclose(served, model(words), rtol=1e-5)


def test_a_tensorflow_checkpoint_warm_starts_a_keras_3_model_with_a_wider_head(tf, tmp_path):
    import tf_keras

    (old := network(tf_keras)).save_weights(source := str(tmp_path / "old"))
    (new := network(tf.keras, units=5)).save(fresh := tmp_path / "new.keras")
    report = ckptscope.rewrite(fresh, tmp_path / "head.keras", take_from=source)
    assert {row.label for row in report.result.origins if row.origin == "kept"} == {"head/kernel", "head/bias"}
    assert "values-paired-by-order" not in codes(report)
    expected = [*old.get_weights()[:-2], *new.get_weights()[-2:]]
    for overlap in (False, True):
        copy = rewritten(fresh, tmp_path / f"{overlap}.keras", take_from=source, overlap=overlap)
        for found, weight in zip(tf.keras.models.load_model(copy).get_weights(), expected, strict=True):
            assert_array_equal(found, weight)
        expected[-2][:, :2], expected[-1][:2] = old.get_weights()[-2:]


def test_a_rename_map_pairs_and_the_dtype_stays(tf, tmp_path):
    fresh = bundle(tmp_path / "fresh", a=np.zeros(2, "float32"), b=np.zeros(2, "float32"))
    source = bundle(tmp_path / "source", x=np.array([1.0, 2]), y=np.array([3.0, 4]))
    (tmp_path / "map").write_text("y -> a\nx -> b")
    copy = rewritten(fresh, tmp_path / "copy", take_from=source, rename_map=tmp_path / "map")
    assert_array_equal(tf.train.load_variable(copy, "a"), np.array([3, 4], "float32"), strict=True)
    other = bundle(tmp_path / "other", a=np.zeros(3, "float32"))
    assert "--overlap" in refusal(fresh, tmp_path / "out", take_from=other).fix


def test_memory_does_not_follow_the_size_of_a_tensor(tmp_path):
    big = bundle(tmp_path / "big", w=np.zeros((12 << 10, 1 << 10), "float32"))
    wide = bundle(tmp_path / "wide", w=np.ones((8 << 10, 2 << 10), "float16"))
    ckptscope.rewrite(big, cast="float16", take_from=wide, overlap=True, dry_run=True)
    tracemalloc.start()
    rewritten(big, tmp_path / "out", average_with=big, take_from=wide, overlap=True, cast="float16")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 36 << 20


def test_new_tags_are_those_that_tensorflow_finds(tf, tmp_path):
    spelled = rewritten(FORMATS / "tf222_module/saved", tmp_path / "spelled", tags="s,e,r,v")
    with pytest.raises(ValueError, match="tags"):
        tf.saved_model.load(spelled, ["serve"])
    assert tf.saved_model.load(rewritten(spelled, tmp_path / "served", tags="serve"), ["serve"]).signatures


def test_windows_separators_become_slashes(tf, tmp_path):
    import h5py

    (model := network(tf.keras)).save_weights(path := tmp_path / "in.weights.h5")
    with h5py.File(path, "r+") as file:
        for name in list(file["layers"]):
            file.move(f"layers/{name}", f"layers\\{name}")
        del file["layers"]
    (loaded := network(tf.keras)).load_weights(rewritten(path, tmp_path / "out.weights.h5", fix_separators=True))
    assert_array_equal(loaded(X), model(X))
