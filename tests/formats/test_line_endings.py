from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from ckptscope.formats import line_endings
from ckptscope.storage.views import in_memory

DATA = st.lists(st.sampled_from([b"\r", b"\n", b"\r\n", b"x"]), max_size=30).map(b"".join)


@given(DATA, st.integers(1, 9), st.integers(0, 30), st.integers(0, 30))
def test_any_range_reads_as_before_the_conversion(data, page, start, end):
    data += b"\n"
    with mock.patch.object(line_endings, "_PAGE_BYTES", page):
        plain = line_endings.undone(in_memory("file", data.replace(b"\n", b"\r\n")))
    assert plain.size == len(data)
    assert plain.read(min(start, plain.size), len(data[start:end])) == data[start:end]


@given(DATA)
def test_a_bare_line_feed_shows_that_nothing_was_converted(data):
    assert line_endings.undone(in_memory("file", b"x\n" + data)) is None
