"""Small tensors are compared many at once, with the result that each pair gives alone."""

import tempfile

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import ckptscope
from ckptscope.errors import ChecksumError
from ckptscope.formats.bundle_writer import BundleWriter
from ckptscope.model.progress import silent
from ckptscope.weights.comparison import value_gap, value_gaps
from ckptscope.weights.gap import Tolerance
from ckptscope.weights.small_pairs import small_gaps
from tests.support import SHARD

VALUES = st.lists(st.sampled_from([0.0, -0.0, 1.0, 1.01, -2.0, 3e38, -3e38, np.inf, np.nan]), min_size=4, max_size=4)


def saved(prefix, arrays):
    with BundleWriter(prefix) as writer:
        for number, array in arrays:
            writer.add(b"t%02d" % number, array.dtype.name, array.shape, [array.tobytes()])
    return ckptscope.open(prefix).tensors.values()


@given(
    st.lists(st.tuples(VALUES, VALUES, st.sampled_from(["f4", "f8"]), st.sampled_from([4, (2, 2)])), min_size=1),
    st.sampled_from([Tolerance(), Tolerance(atol=1.0), Tolerance(rtol=0.1)]),
)
def test_a_batch_gives_the_gaps_of_its_pairs(rows, tolerance):
    ours, theirs = ([(n, np.array(r[side], r[2]).reshape(r[3])) for n, r in enumerate(rows)] for side in (0, 1))
    with tempfile.TemporaryDirectory() as folder:
        pairs = list(zip(saved(f"{folder}/a", ours), saved(f"{folder}/b", theirs[::-1]), strict=True))
        assert dict(value_gaps(pairs, tolerance, silent)) == {pair: value_gap(*pair, tolerance) for pair in pairs}


def test_a_damaged_tensor_is_left_to_raise_its_error(tmp_path):
    arrays = list(enumerate(np.ones((3, 2), "f4")))
    saved(f"{tmp_path}/a", arrays)
    shard = tmp_path / f"a{SHARD}"
    shard.write_bytes(b"?" + shard.read_bytes()[1:])
    pairs = [(tensor, tensor) for tensor in ckptscope.open(tmp_path / "a").tensors.values()]
    assert small_gaps(pairs, Tolerance()) == dict.fromkeys(pairs[1:])
    assert isinstance(dict(value_gaps(pairs, Tolerance(), silent))[pairs[0]], ChecksumError)
