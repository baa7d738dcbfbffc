import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptscope.formats.slices import iter_blocks, slice_key


@pytest.mark.parametrize(("number", "code"), [(-1, "7f"), (0, "80"), (63, "bf"), (64, "c040"), (8500, "e02134")])
def test_ordered_codes_are_tensorflows(number, code):
    assert slice_key(b"w", [(0, number)]).hex() == "00770001010180" + code


@given(st.integers(-1, 2**62), st.integers(-1, 2**62))
def test_keys_sort_as_their_numbers_do(a, b):
    assert (slice_key(b"w", [(a, 1)]) < slice_key(b"w", [(b, 1)])) == (a < b)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(1, 50))
def test_blocks_cover_a_tensor_in_order(shape, most):
    values = np.arange(np.prod(shape)).reshape(shape)
    runs = [values[tuple(slice(start, start + n) for start, n in box)].ravel() for box in iter_blocks(shape, most)]
    assert max(map(len, runs)) <= most
    assert np.concatenate(runs).tolist() == values.ravel().tolist()
