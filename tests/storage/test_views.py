from hypothesis import given
from hypothesis import strategies as st

from ckptscope.storage.views import Patch, in_memory, joined, patched

PATCHES = st.lists(st.builds(Patch, st.integers(0, 30), st.binary(min_size=1, max_size=4)), max_size=3)


@given(st.lists(st.binary(max_size=8), max_size=4), PATCHES, st.integers(0, 30), st.integers(1, 9))
def test_a_window_of_patched_parts(parts, patches, start, step):
    expected = bytearray(b"".join(parts))
    for offset, data in patches:
        expected = expected.ljust(offset, b"\0")
        expected[offset : offset + len(data)] = data
    file = patched(joined("file", [in_memory("part", part) for part in parts]), patches)
    start = min(start, file.size)
    assert b"".join(file.window(start, file.size - start).chunks(step=step)) == expected[start:]
