import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import ckptscope
from ckptscope.errors import UsageError
from tests.rewrite_builders import VALUE, refusal, rewritten, session, values
from tests.support import FORMATS

PATHS = st.lists(st.sampled_from(["a", "b", "c"]), max_size=2).map(tuple)


def tree(tf, variables):
    root = tf.train.Checkpoint()
    for path, variable in variables.items():
        holder = root
        for name in path[:-1]:
            if not hasattr(holder, name):
                setattr(holder, name, tf.Module())
            holder = getattr(holder, name)
        setattr(holder, path[-1], variable)
    return root


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(*[st.tuples(PATHS, st.sampled_from("vw"))] * 2),
        min_size=1,
        max_size=5,
        unique_by=(lambda m: m[0], lambda m: m[1]),
    )
)
def test_tensorflow_finds_each_variable_at_its_new_path(tf, tmp_path_factory, moves):
    folder = tmp_path_factory.mktemp("moves")
    moves = [((*old, old_leaf), (*new, new_leaf)) for (old, old_leaf), (new, new_leaf) in moves]
    saved = tree(tf, {old: tf.Variable(float(n)) for n, (old, _) in enumerate(moves)}).write(str(folder / "old"))
    renames = {"/".join(old) + VALUE: "/".join(new) + VALUE for old, new in moves}
    fresh = {new: tf.Variable(-1.0) for _, new in moves}
    tree(tf, fresh).read(rewritten(saved, folder / "new", rename=renames)).assert_consumed()
    assert [variable.numpy() for variable in fresh.values()] == list(range(len(moves)))


def test_slots_follow_their_weight_and_their_optimizer(tf, tmp_path):
    def trained(weight_path, optimizer_name, gradient):
        weight, optimizer = tf.Variable([1.0, 2.0]), tf.compat.v1.train.MomentumOptimizer(0.1, 0.9)
        optimizer.apply_gradients([(tf.constant(gradient), weight)])
        return tree(tf, {weight_path: weight, (optimizer_name,): optimizer}), optimizer.get_slot(weight, "momentum")

    saved = trained(("model", "w"), "optimizer", [3.0, 4.0])[0].write(str(tmp_path / "old"))
    copy = rewritten(saved, tmp_path / "new", rename=["^model/=net/encoder/", "SLOT/optimizer/=SLOT/opt/"])
    root, slot = trained(("net", "encoder", "w"), "opt", [0.0, 0.0])
    root.read(copy).assert_consumed()
    assert_array_equal(slot, [3, 4])


def test_a_table_moves_whole_or_not_at_all(tf, tmp_path):
    old, new = (tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1) for _ in range(2))
    old.insert(["word"], tf.constant([7], tf.int64))
    saved = tf.train.Checkpoint(words=old).write(str(tmp_path / "old"))
    tf.train.Checkpoint(vocabulary=new).read(rewritten(saved, tmp_path / "new", rename="^words=vocabulary"))
    assert new.lookup("word").numpy() == 7
    assert refusal(saved, tmp_path / "half", rename="^words(.*-keys)=other\\1").code == "cannot-rename"


def test_the_saver_of_a_sliced_checkpoint_reads_the_new_keys(tf, tmp_path):
    source = FORMATS / "tf115_partitioned"
    copy = rewritten(source, tmp_path / "new", rename="^=tower/")
    assert values(copy) == {"tower/" + name: digest for name, digest in values(source).items()}
    with session(tf) as running:
        tf.compat.v1.train.import_meta_graph(copy + ".meta").restore(running, copy)
        again = tf.compat.v1.train.Saver().save(running, str(tmp_path / "again"), write_meta_graph=False)
    assert values(again) == values(source)


@pytest.mark.parametrize(
    "path", ["tf222_dtypes", "tf222_max_shard", "tf113_tables_iterator", "tf112_v1_dtypes", "derived_big_endian/model"]
)
def test_every_dtype_and_slice_survives(path, tmp_path):
    source = ckptscope.open(FORMATS / path)
    copy = ckptscope.open(rewritten(source.path, tmp_path / "new", rename="^=x/"))
    for name, tensor in source.tensors.items():
        if tensor.purpose != "object_graph":
            read = type(tensor).chunks if tensor.is_numeric else type(tensor).strings
            assert b"|".join(read(copy.tensors["x/" + name])) == b"|".join(read(tensor))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_map_swaps_keys_and_slots_follow(encoding, newline, tmp_path):
    before = values(FORMATS / "tf112_opt_adam")
    first, second = [name for name in before if name + "/Adam" in before][:2]
    (tmp_path / "map").write_bytes(f"{first} -> {second}{newline}{newline} {second} -> {first} ".encode(encoding))
    after = values(rewritten(FORMATS / "tf112_opt_adam", tmp_path / "new", rename_map=tmp_path / "map"))
    assert (after[first], after[second + "/Adam_1"]) == (before[second], before[first + "/Adam_1"])


def test_collisions_are_refused(tmp_path):
    finding = refusal(FORMATS / "tf112_opt_adam", tmp_path / "new", rename="Adam_1$=Adam")
    assert finding.code == "name-collision"
    assert {name.rpartition("/")[2] for name in finding.subjects} == {"Adam", "Adam_1"}


@pytest.mark.parametrize(
    "rule, cause",
    [("nothing=x", "matches no"), ("(=x", "not a regular"), ("Adam=\\2", "not a regular"), ("Adam", "OLD=NEW")],
)
def test_a_bad_rule_is_explained(rule, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        ckptscope.rewrite(FORMATS / "tf112_opt_adam", tmp_path / "new", rename=rule)


def test_hdf5_layers_are_renamed_in_the_lists_and_the_config(tf, tmp_path):
    import tf_keras

    inputs = tf_keras.Input((3,))
    model = tf_keras.Model(inputs, tf_keras.layers.Dense(1, name="head")(tf_keras.layers.Dense(2, name="body")(inputs)))
    model.compile("sgd", {"head": "mse"})
    model.save(tmp_path / "old.h5")
    loaded = tf_keras.models.load_model(
        rewritten(tmp_path / "old.h5", tmp_path / "new.h5", rename=["head=out", "body=trunk"])
    )
    assert [layer.name for layer in loaded.layers[1:]] == ["trunk", "out"]
    assert list(loaded.loss) == ["out"]
    assert_array_equal(loaded(np.ones((1, 3))), model(np.ones((1, 3))))
    assert refusal(tmp_path / "old.h5", tmp_path / "split.h5", rename="head/head/bias=x/bias").code == "cannot-rename"


def test_positional_weights_follow_a_renamed_attribute(tf, tmp_path):
    def holding(name):
        model = tf.keras.Model()
        setattr(model, name, tf.keras.layers.Dense(2))
        getattr(model, name).build((1, 3))
        model.built = True
        return model

    old, new = holding("encoder"), holding("backbone")
    old.save_weights(tmp_path / "old.weights.h5")
    new.load_weights(rewritten(tmp_path / "old.weights.h5", tmp_path / "new.weights.h5", rename="^encoder/=backbone/"))
    assert_array_equal(new.get_weights()[0], old.get_weights()[0])


@pytest.mark.parametrize(
    "path, rule", [("tf222_k3_formats/model.keras", "dense=x"), ("tf222_k2_formats/saved", "kernel=w")]
)
def test_paths_that_the_file_itself_relies_on_cannot_change(path, rule, tmp_path):
    assert refusal(FORMATS / path, tmp_path / "new", rename=rule).code == "cannot-rename"
