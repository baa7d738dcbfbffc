"""Two commands that ask the same question of the same tensors give the same answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.weights.streams import aligned
from tests.support import codes

KERNEL = np.arange(24, dtype="float32").reshape(6, 4)


@pytest.fixture
def save(tf, tmp_path):
    def write(name, tensors):
        prefix = str(tmp_path / name)
        tf.raw_ops.SaveV2(
            prefix=prefix,
            tensor_names=list(tensors),
            shape_and_slices=[""] * len(tensors),
            tensors=[tf.constant(values) for values in tensors.values()],
        )
        return prefix

    return write


def test_infinity_in_a_lookup_table_is_no_divergence(save):
    prefix = save("c-1", {"w": KERNEL, "t-keys": [1, 2], "t-values": [0.5, -np.inf]})
    assert codes(ckptscope.verify(prefix)) == {"non-finite-state"}
    assert ckptscope.history(prefix).result.first_non_finite is None
    diverged = save("c-2", {"w": KERNEL - np.inf})
    assert "non-finite" in codes(ckptscope.verify(diverged))
    assert ckptscope.history(diverged).result.first_non_finite == diverged


def test_audit_and_diff_pair_names_that_tensorflow_retired(save):
    old = {"RNN/BasicLSTMCell/Linear/Matrix": KERNEL, "RNN/BasicLSTMCell/Linear/Bias": KERNEL[0]}
    new = {"rnn/basic_lstm_cell/kernel": KERNEL, "rnn/basic_lstm_cell/bias": KERNEL[0]}
    a, b = save("old", old), save("new", new)
    expected = dict(zip(old, new, strict=True))
    assert {rename[0]: rename[1] for rename in ckptscope.audit(a, against=b).result.renames} == expected
    result = ckptscope.diff(a, b).result
    assert {row.name: row.name_b for row in result.tensors} == expected
    assert result.same_values


@pytest.mark.parametrize(
    ("suffixes", "name"), [(["LARSOptimizer"], "LARS"), (["my_opt", "my_opt_1"], "my_opt")], ids=["LARS", "own name"]
)
def test_what_ls_calls_slots_has_an_optimizer_in_info(save, suffixes, name):
    weights = {"dense/kernel": KERNEL, "dense/bias": KERNEL[0]}
    slots = {f"{key}/{suffix}": values for key, values in weights.items() for suffix in suffixes}
    prefix = save("c", weights | slots)
    assert {row.name for row in ckptscope.ls(prefix).result.tensors if row.role == "optimizer"} == set(slots)
    assert ckptscope.info(prefix).result.optimizer == name


def test_two_variables_under_one_weight_of_many_are_no_slots(save):
    tensors = dict.fromkeys(["a", "b", "c", "a/delta", "a/delta_1"], KERNEL)
    assert {row.role for row in ckptscope.ls(save("c", tensors)).result.tensors} == {"weight"}


@given(st.lists(st.integers(0, 9)), st.lists(st.integers(0, 9)), st.integers(1, 9))
def test_streams_pair_up_however_they_are_cut(left, right, most):
    a, b = (np.split(np.arange(sum(sizes)), np.cumsum(sizes, dtype=int)) for sizes in (left, right))
    blocks = list(aligned(a, b, most))
    assert [value for x, _ in blocks for value in x] == list(range(sum(left)))
    assert [value for _, y in blocks for value in y] == list(range(sum(right)))
    assert all(np.array_equal(x, y) for x, y in blocks if len(x) and len(y))
