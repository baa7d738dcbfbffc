"""Graphs that TensorFlow builds twice, with one edit in the code."""

import pytest

import ckptscope


def exported(tf, path, build, *arguments):
    with tf.Graph().as_default():
        tf.identity(build(tf, tf.compat.v1.placeholder(tf.float32, [None, 2], "x"), *arguments), "y")
        tf.compat.v1.train.export_meta_graph(str(path))
    return path


def chain(tf, x, shifts):
    for shift in shifts:
        x = tf.tanh(x + shift)
    return x


@pytest.mark.parametrize("position", range(5))
@pytest.mark.parametrize("backwards", [False, True])
def test_an_inserted_op_is_the_one_cause_though_it_moves_later_names(tf, tmp_path, position, backwards):
    shifts = [1.0, 2.0, 3.0, 4.0]
    longer = [*shifts[:position], 9.0, *shifts[position:]]
    paths = [exported(tf, tmp_path / f"{len(s)}.meta", chain, s) for s in (shifts, longer)]
    result = ckptscope.diff(*(paths[::-1] if backwards else paths)).result
    suffix = f"_{position}" if position else ""
    assert {(change.node, change.field) for change in result.graph if change.kind == "cause"} == {
        (name, "node") for name in (f"add{suffix}/y", f"add{suffix}", f"Tanh{suffix}")
    }


def test_a_changed_value_is_still_found_among_moved_names(tf, tmp_path):
    paths = [exported(tf, tmp_path / f"{len(s)}.meta", chain, s) for s in ([1.0, 2.0, 3.0], [9.0, 1.0, 2.0, 5.0])]
    changes = ckptscope.diff(*paths).result.graph
    assert [change.node for change in changes if change.field == "attr:value"] == ["add_2/y"]


def scaled(tf, x, trainable=True, updates=True):
    scale = tf.compat.v1.Variable(2.0, trainable=trainable, name="scale")
    update = scale.assign_add(1.0, name="update", read_value=False)
    if updates:
        tf.compat.v1.add_to_collection("update_ops", update)
    return x * scale


@pytest.mark.parametrize(
    ("edit", "node", "collection"),
    [((False, True), "scale", "trainable_variables"), ((True, False), "update", "update_ops")],
)
def test_a_collection_alone_differs(tf, tmp_path, edit, node, collection):
    a, b = exported(tf, tmp_path / "a.meta", scaled), exported(tf, tmp_path / "b.meta", scaled, *edit)
    report = ckptscope.diff(a, b)
    assert report.exit_status() == 1
    assert f"at {node} (listed in {collection} only in A)" in report.result.summary
    assert [(c.name, c.a, c.b) for c in ckptscope.diff(b, a).result.settings] == [(node, None, collection)]
    assert ckptscope.diff(a, b, scope="y").exit_status() == 0
