"""Causes must be named where the evidence is there, and only there."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ckptscope.analyzers.audit.loaders.choose import plan_restore
from ckptscope.analyzers.audit.rename_fix import rename_fix
from ckptscope.errors import LimitError
from tests.audit_builders import by_name, causes, dense, hdf5, in_order


def renames(saved, model):
    return {one.from_: one.to for cause in causes(by_name(saved), by_name(model)) for one in cause.renames}


def gru(bias, units=4):
    return {"gru/kernel": (3, 3 * units), "gru/recurrent_kernel": (units, 3 * units), "gru/bias": bias}


def test_equal_layers_under_a_new_scope_keep_their_identity():
    old = dense("enc/dense", "enc/dense_1", "dec/dense", "dec/dense_1")
    assert renames(old, {f"tower/{key}": shape for key, shape in old.items()}) == {k: f"tower/{k}" for k in old}


def test_numbers_that_moved_on_are_paired_in_order():
    found = renames(dense("dense", "dense_1", "dense_2"), dense("dense_9", "dense_10", "dense_11"))
    assert [found[f"dense{n}/kernel"] for n in ("", "_1", "_2")] == [f"dense_{n}/kernel" for n in (9, 10, 11)]


@pytest.mark.parametrize(
    ("saved", "model"),
    [
        (dense("net/head", shape=(4, 3)), dense("model/head", shape=(4, 5))),
        (dense("old", shape=(4, 3)), dense("new", shape=(8, 3))),  # only the biases agree
        (dense("a", "b"), dense("c", "d")),  # either could be either
    ],
)
def test_no_pairing_without_evidence(saved, model):
    assert renames(saved, model) == {}


names = st.lists(st.sampled_from(["a", "a_1", "b", "kernel", "weights", "Linear", ""]), min_size=1, max_size=3).map(
    "/".join
)
variables = st.dictionaries(names, st.sampled_from([(), (2,), (2, 3), (0, 3)]), max_size=6)


@given(variables, variables)
@example({"": ()}, {"": (2,)})
def test_proposed_renames_agree_in_shape_and_never_collide(saved, model):
    found = renames(saved, model)
    assert all(saved[old] == model[new] and old not in model and new not in saved for old, new in found.items())
    assert len(set(found.values())) == len(found)


def test_a_prefix_rule_is_not_offered_where_it_would_take_more():
    saved = by_name(dense("net/a") | dense("net/b", shape=(2, 2)))
    plan = plan_restore(saved, model := by_name(dense("new/a") | dense("net/b", shape=(2, 2))))
    assert "--rename net/a/kernel=new/a/kernel" in rename_fix(plan, causes(saved, model)[0].renames, None)


@pytest.mark.parametrize(
    ("saved", "model", "code", "said"),
    [
        (gru((12,)), gru((24,), 8), "dimension-changed", "4 in the checkpoint and 8"),
        (gru((12,)), gru((2, 12)), "gru-reset-after", "saved with reset_after=False"),
        (gru((24,)), gru((12,)), "cudnn-layout", "trained with CuDNNGRU"),
        (gru((12,)), gru((24,)), "cudnn-layout", "the model has CuDNNGRU"),
        ({"w": (3, 7)}, {"w": (7, 3)}, "shapes-differ", "order of axes"),
        ({"v": (3,), "w": (10,)}, {"v": (5,), "w": (13,)}, "shapes-differ", "no one size"),
        (
            {"RNN/MultiRNNCell/Cell0/BasicLSTMCell/Linear/Matrix": (9, 20)},
            {"rnn/multi_rnn_cell/cell_0/basic_lstm_cell/kernel": (9, 20)},
            "historical-rename",
            "between releases",
        ),
        ({"net/w": (3, 7)}, {"net/matrix": (3, 7)}, "variable-renamed", "checkpoint's w is the model's matrix"),
    ],
)
def test_the_cause(saved, model, code, said):
    [cause] = causes(by_name(saved), by_name(model))
    assert cause.code == code and said in cause.headline


def test_one_more_layer_is_not_a_second_build():
    assert causes(by_name(dense("dense", "dense_1")), by_name(dense("dense", "dense_1", "dense_2"))) == []


def test_swapped_layers_load_without_an_error_and_are_caught():
    [cause] = causes(hdf5(dense("query", "key")), hdf5(dense("key", "query")))
    assert (cause.code, cause.severity) == ("shifted-weights", "warning")
    assert "of query go into key" in cause.detail


def test_a_removed_layer_shifts_the_next_although_nothing_is_missed():
    [cause] = causes(in_order("first", "second"), in_order("second"))
    assert cause.headline.startswith("The model lacks 1 layer of the checkpoint (first), which shifts")


def test_a_layer_at_the_end_shifts_nothing():
    [cause] = causes(in_order("dense"), in_order("dense", "dense_1"))
    assert cause.code == "layer-added" and "the files cannot tell" in cause.detail


def test_layers_that_share_a_vast_object_are_refused(monkeypatch):
    monkeypatch.setattr("ckptscope.analyzers.audit.layers.MAX_LAYER_OBJECTS", 3)
    with pytest.raises(LimitError):
        plan_restore(hdf5(dense("a", "b")), in_order("a", "b"))


def test_numbers_from_an_earlier_build_are_no_shift():
    assert causes(hdf5(dense("dense_1", "dense_2", "dense_3")), hdf5(dense("dense", "dense_1", "dense_2"))) == []


@pytest.mark.parametrize(
    ("bias", "version", "loads"), [((2, 12), "2.15.0", True), ((12,), "2.15.0", False), ((2, 12), "3.5.0", False)]
)
def test_only_keras_2_converts_cudnn_and_only_with_reset_after(bias, version, loads):
    assert (plan_restore(hdf5(gru((24,))), hdf5(gru(bias), version)).raises is None) == loads
