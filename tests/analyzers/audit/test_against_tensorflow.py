"""Seeded pairs of models, one changed in some way. The verdicts must be what the real restore does.

CKPTSCOPE_TEST_PAIRS sets the number of pairs for each loader. Without it, the slow loaders take turns at the changes.
"""

import os
import random

import h5py
import numpy as np
import pytest

import ckptscope

CHANGES = ("none", "insert", "remove", "swap", "resize", "rename", "no_bias", "dropout", "nest", "dtype", "wrap", "tie")
SEEDS = range(int(os.environ.get("CKPTSCOPE_TEST_PAIRS", len(CHANGES))))
WIDTH = 4


def turns(loaders, seeds=SEEDS):
    step = 1 if "CKPTSCOPE_TEST_PAIRS" in os.environ else 3
    return [(loader, seed) for at, loader in enumerate(loaders) for seed in seeds[at % step :: step]]


def specs(seed):
    """Two lists of layers, and the change between them."""
    rng, change = random.Random(seed), CHANGES[seed % len(CHANGES)]
    old = [
        {"name": f"part{n}", "kind": "dense", "units": rng.choice([WIDTH, WIDTH, 6])} for n in range(rng.randint(2, 3))
    ]
    old.insert(rng.randint(0, len(old)), {"name": "norm", "kind": rng.choice(["batch_norm", "layer_norm"])})
    new = [dict(layer) for layer in old]
    at, dense = rng.randrange(len(new)), rng.choice([layer for layer in new if layer["kind"] == "dense"])
    if change in ("insert", "dropout"):
        new.insert(at, {"name": "extra", "kind": "dense" if change == "insert" else "dropout", "units": WIDTH})
    elif change == "remove":
        del new[at]
    elif change == "swap":
        new[at - 1], new[at] = new[at], new[at - 1]
    dense.update(
        {
            "resize": {"units": 9},
            "rename": {"name": "other"},
            "no_bias": {"bias": False},
            "nest": {"nested": True},
            "dtype": {"dtype": "float64"},
        }.get(change, {})
    )
    return old, new, change


def noise(rng, variable):
    dtype = getattr(variable.dtype, "base_dtype", variable.dtype)
    return np.asarray(rng.uniform(10, 10**6, tuple(variable.shape)).astype(np.float32), getattr(dtype, "name", dtype))


def fill(variables, seed):
    rng = np.random.default_rng(seed)
    for variable in variables:
        variable.assign(noise(rng, variable))


def stored(tf, path):
    """The values in a file, read without ckptscope."""
    if not path.endswith(".h5"):
        reader = tf.train.load_checkpoint(path)
        return {key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map() if "OBJECT_GRAPH" not in key}
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None)
    return found


def raises(action, *arguments):
    try:
        action(*arguments)
    except Exception:
        return True
    return False


def compare(result, live, raised, saved, before, after, forced=()):
    assert bool(result.raises) == bool(live.raises) == raised
    sources = {
        key: next(old for old in saved if np.array_equal(saved[old], value))
        for key, value in after.items()
        if not np.array_equal(value, before[key])
    }
    predicted = {row.key: row.source for row in result.variables if row.verdict == "restored" or row.key in forced}
    assert {row.key for row in result.variables} == set(before)
    if raised:
        # The real restore stops somewhere on its way.
        assert sources.items() <= predicted.items()
    else:
        assert predicted == sources
        assert set(result.unused) == set(saved) - set(sources.values()) | set(forced)
    assert set(live.unused) == set(result.unused)
    assert (live.missed_parameters, len(live.errors)) == (result.missed_parameters, len(result.errors))


def check_shift(first, model, change, raised, *results):
    """Whenever weights silently end up in a layer of another name, and only after a change of order, it is said."""
    is_shifted = any(
        np.array_equal(ours, theirs)
        for giver in first.layers
        for taker in model.layers
        if giver.name != taker.name
        for ours in taker.get_weights()
        for theirs in giver.get_weights()
    )
    for result in results:
        said = "shifted-weights" in {cause.code for cause in result.causes}
        # Keras 3 counts layers without weights too, in an object graph.
        moves = change == "dropout" and result.mechanism == "object_graph" and hasattr(model, "get_state_tree")
        # Its optimizer lists the weights by position, and the restore reaches them through that list first.
        moves |= change == "no_bias" and any(row.key.startswith("optimizer/_trainable") for row in result.variables)
        if change not in ("insert", "remove", "swap", "nest") and not moves:
            assert not said
        elif is_shifted and not raised and change != "nest":
            assert said


def graph_variables(tf, spec, scope, rng):
    v1, size = tf.compat.v1, WIDTH
    for layer in spec:
        parts = rng.choice([1, 2, 3])
        with v1.variable_scope(
            "/".join([scope, *["inner"] * layer.get("nested", False), layer["name"]]), use_resource=rng.random() < 0.5
        ):
            if layer["kind"] == "dense":
                dtype, split = layer.get("dtype", "float32"), v1.fixed_size_partitioner(parts) if parts > 1 else None
                v1.get_variable(
                    "kernel", [size, size := layer["units"]], dtype, v1.zeros_initializer(), partitioner=split
                )
                if layer.get("bias", True):
                    v1.get_variable("bias", [size], dtype, v1.zeros_initializer())
            elif layer["kind"] != "dropout":
                v1.get_variable("gamma", [size], initializer=v1.zeros_initializer())


@pytest.mark.parametrize("seed", SEEDS)
def test_by_name(tf, tmp_path, seed):
    v1, rng, (old, new, change) = tf.compat.v1, random.Random(seed), specs(seed)
    for name, spec in (("saved", old), ("model", new)):
        with tf.Graph().as_default() as graph, v1.Session() as session:
            graph_variables(tf, spec, "tower/net" if (change, name) == ("wrap", "model") else "net", rng)
            values, everything = np.random.default_rng([seed, name == "model"]), v1.global_variables()
            session.run(
                [v.initializer for v in everything], {v.initializer.inputs[1]: noise(values, v) for v in everything}
            )
            saver = v1.train.Saver()
            path = saver.save(session, str(tmp_path / name), write_state=False)
            if name == "saved":
                saved = path
                continue
            live = ckptscope.audit(saved, graph).result
            raised = raises(saver.restore, session, saved)
            # One at a time shows what lies behind the first error.
            wholes = {}
            for variable in everything if raised else ():
                wholes.setdefault(variable.op.name.partition("/part_")[0], []).append(variable)
            for parts in wholes.values():
                raises(v1.train.Saver(parts).restore, session, saved)
            after = stored(tf, saver.save(session, str(tmp_path / "after"), write_meta_graph=False, write_state=False))
    report, before = ckptscope.audit(saved, path), stored(tf, path)
    result, forced = report.result, {key for key in after if after[key].shape != before[key].shape}
    compare(result, live, raised, stored(tf, saved), before, after, forced)
    assert set(result.restored) == {key for key in after if not np.array_equal(after[key], before[key])} - forced
    assert {key for f in report.findings if f.code == "wrong-shape-restored" for key in f.subjects} == forced
    (tmp_path / "model.meta").rename(tmp_path / "graph.meta")
    assert set(ckptscope.audit(saved, tmp_path / "graph.meta").result.restored) == set(result.restored)


def keras_layer(keras, layer):
    name, layers = layer["name"], keras.layers
    if layer["kind"] == "dense":
        dense = layers.Dense(
            layer["units"],
            use_bias=layer.get("bias", True),
            dtype=layer.get("dtype"),
            name=name,
            kernel_initializer="zeros",
        )
        return keras.Sequential([dense], name="inner") if layer.get("nested") else dense
    if layer["kind"] == "dropout":
        return layers.Dropout(0.1, name=name, seed=1)
    return (layers.BatchNormalization if layer["kind"] == "batch_norm" else layers.LayerNormalization)(name=name)


def sequential(keras, spec):
    return keras.Sequential([keras.Input((WIDTH,)), *(keras_layer(keras, layer) for layer in spec)], name="net")


def module(tf, spec, tied):
    root, size = tf.Module(), WIDTH
    for layer in spec:
        part = tf.Module()
        if layer["kind"] == "dense":
            part.kernel = tf.Variable(tf.zeros([size, size := layer["units"]], layer.get("dtype", "float32")))
        if layer.get("bias", True):
            part.bias = tf.Variable(tf.zeros([size]))
        setattr(root, layer["name"], [part] if layer.get("nested") else part)
    root.first = tf.Variable(tf.zeros([2]))
    root.second = root.first if tied else tf.Variable(tf.zeros([2]))
    return root


@pytest.mark.parametrize(("library", "seed"), [("module", seed) for seed in SEEDS] + turns(["keras", "tf_keras"]))
def test_by_object_graph(tf, tmp_path, library, seed):
    old, new, change = specs(seed)
    rng, roots = random.Random(seed), []
    tied_side = rng.choice(["saved", "model"])
    for name, spec in (("saved", old), ("model", new)):
        if library == "module":
            model = module(tf, spec, (change, name) == ("tie", tied_side))
        else:
            model = sequential(__import__(library), spec)
        held, variables = {"net" if (change, name) == ("wrap", "model") else "model": model}, list(model.variables)
        if library != "module" and rng.random() < 0.6:
            optimizers = __import__(library).optimizers
            optimizer = (optimizers.legacy if library == "tf_keras" and rng.random() < 0.6 else optimizers).SGD(
                momentum=0.9
            )
            if hasattr(optimizer, "build"):
                optimizer.build(model.trainable_variables)
            else:
                optimizer._create_all_weights(model.trainable_variables)
            held["optimizer"] = optimizer
        roots.append(tf.train.Checkpoint(**held))
        view = tf.train.TrackableView(roots[-1])
        variables = [node for node in view.descendants() if hasattr(node, "assign") and hasattr(node, "shape")]
        variables += list(getattr(held.get("optimizer"), "weights", []))
        fill(variables, [seed, name == "model"])
        roots[-1].write(str(tmp_path / name))
    saved, path, root = str(tmp_path / "saved"), str(tmp_path / "model"), roots[1]
    live = ckptscope.audit(saved, root).result
    raised = raises(lambda: root.read(saved).expect_partial())
    result = ckptscope.audit(saved, path).result
    compare(result, live, raised, stored(tf, saved), stored(tf, path), stored(tf, root.write(str(tmp_path / "after"))))
    assert set(live.restored) == set(result.restored)
    if library != "module":
        check_shift(roots[0].model, model, change, raised, result, live)


HDF5_LOADERS = {
    "order": ("tf_keras", "tf_keras", ".h5", {}),
    "names": ("tf_keras", "tf_keras", ".h5", {"by_name": True}),
    "names_skipping": ("tf_keras", "tf_keras", ".h5", {"by_name": True, "skip_mismatch": True}),
    "order_into_keras_3": ("tf_keras", "keras", ".h5", {"skip_mismatch": True}),
    "paths": ("keras", "keras", ".weights.h5", {}),
    "paths_skipping": ("keras", "keras", ".weights.h5", {"skip_mismatch": True}),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("loader", "seed"),
    turns(HDF5_LOADERS, [seed for seed in SEEDS if CHANGES[seed % len(CHANGES)] not in ("wrap", "tie")]),
)
def test_from_hdf5(tf, tmp_path, loader, seed):
    writer, reader, extension, options = HDF5_LOADERS[loader]
    old, new, change = specs(seed)

    def save(model, library, name):
        path = str(tmp_path / name) + extension
        (model.save if (library, extension) == ("keras", ".h5") else model.save_weights)(path)
        return path

    first, model = sequential(__import__(writer), old), sequential(__import__(reader), new)
    fill(first.variables, [seed, 0]), fill(model.variables, [seed, 1])
    saved, path = save(first, writer, "saved"), save(model, reader, "model")
    live = ckptscope.audit(saved, model, **options).result
    raised = raises(lambda: model.load_weights(saved, **options))
    result = ckptscope.audit(saved, path, **options).result
    compare(result, live, raised, stored(tf, saved), stored(tf, path), stored(tf, save(model, reader, "after")))
    check_shift(first, model, change, raised, result, live)
