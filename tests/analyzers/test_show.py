import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import ckptscope
from ckptscope.analyzers.show.selection import Selection
from ckptscope.weights.statistics import histogram, statistics
from tests.support import FORMATS, SAMPLES, codes

LARGE = SAMPLES / "growth/large/model.ckpt-200"
TENSOR = ckptscope.open(SAMPLES / "keras/model.h5").find_tensor("sequential/conv1d/kernel")
bounds = st.none() | st.integers(-20, 20)
terms = st.integers(-3, 2) | st.builds(slice, bounds, bounds, st.none() | st.integers(1, 4))


def spelled(term):
    return str(term) if isinstance(term, int) else f"{term.start}:{term.stop}:{term.step}".replace("None", "")


@given(st.lists(terms, max_size=3), st.integers(1, 9))
def test_a_selection_is_numpys(index, chunks):
    values = TENSOR.read()
    selection = Selection(TENSOR, ", ".join(map(spelled, index)))
    picked = np.concatenate(list(selection.pick(np.array_split(values.ravel(), chunks))))
    np.testing.assert_array_equal(picked.reshape(selection.shape), values[tuple(index)], strict=True)


@given(arrays.arrays("float32", st.integers(2, 200), elements=st.floats(-1e6, 1e6, width=32)), st.integers(1, 5))
def test_statistics_are_numpys(values, chunks):
    exact, pieces = values.astype("float64"), np.array_split(values, chunks)
    found = statistics(pieces)
    assert found[:4] == pytest.approx((exact.min(), exact.max(), exact.mean(), exact.std()), abs=1e-6)
    bins = histogram(pieces, found.min, found.max, 7)
    assert [each.elements for each in bins[:-1]] == [((exact >= b.low) & (exact < b.high)).sum() for b in bins[:-1]]
    assert sum(each.elements for each in bins) == values.size


def test_values_of_a_slice():
    shown = ckptscope.show(LARGE, "word_vectors", slice="[3, :2]").result
    assert list(shown.values) == ckptscope.open(LARGE).tensors["word_vectors"].read()[3, :2].tolist()


@pytest.mark.parametrize("path", ["tf112_dtypes/all", "tf222_dtypes/all", "tf222_stateful/ckpt-1"])
def test_every_dtype_shows(path):
    for name, tensor in ckptscope.open(FORMATS / path).tensors.items():
        report = ckptscope.show(FORMATS / path, name)
        assert len(report.result.values) + report.result.values_omitted == tensor.elements
        assert tensor.dtype in report.to_text()
        assert report.to_json()


def test_numbers_that_are_not_finite():
    report = ckptscope.show(FORMATS / "tf112_dtypes/all", "nonfinite")
    assert codes(report) == {"non-finite"}
    assert report.to_dict()["result"]["values"][:3] == ["nan", "inf", "-inf"]


@pytest.mark.parametrize("index", ["a", "0,0,0", "2000", "::0", "::-1", "1:2:3:4"])
def test_a_bad_index_is_refused(index):
    with pytest.raises(ckptscope.UsageError, match="2000×16"):
        ckptscope.show(LARGE, "word_vectors", slice=index)


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(ckptscope.UsageError, match="word_vectors"):
        ckptscope.show(LARGE, "word_vector")
