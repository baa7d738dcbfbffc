import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptscope.storage import paths
from ckptscope.storage.ranges import BLOCK_BYTES, RecentRanges
from ckptscope.storage.spool import Spool
from tests.servers import contents
from tests.support import FORMATS


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:hush@host/a.h5?sig=hush: is empty", "https://***@host/a.h5?***: is empty"),
        ("s3://KEY:hu/sh+@bucket/a", "s3://***@bucket/a"),
        ("https://token@host/a and https://me:p@ss@other/b", "https://***@host/a and https://***@other/b"),
        ("'https://host/m-?????-of-00002?hush' -o x", "'https://host/m-?????-of-00002?***' -o x"),
        ("HTTPS://host/a?hush", "HTTPS://host/a?***"),
        ("zip://a@b/c::https://me:hush@host/a.zip?s=1", "zip://a@b/c::https://***@host/a.zip?***"),
        ("s3://bucket/a?X-Amz-Signature=hush", "s3://bucket/a?***"),
        ("https://host:8443/org/model@2/m-?????-of-00002", None),
        ("s3://bucket/run@2/m-?????-of-00002", None),
        ("runs/me:you@home?x=1", None),
    ],
)
def test_secrets_go_and_names_stay(text, shown):
    assert paths.redact(text) == (shown or text)


@given(
    st.sampled_from(
        ["s3://b", "s3://b/x/", "https://h:1/x?a=b/c", "zip://::a.zip", "tar://x::s3://b/a", ".", "/", "x/"]
    ),
    st.lists(st.text("ab [*é.", min_size=1, max_size=3).filter(lambda name: name.strip(".")), min_size=1, max_size=3),
)
def test_joining_and_taking_apart_agree(root, names):
    path = paths.join(root, *names)
    assert (paths.basename(path), paths.relative(path, root)) == (names[-1], "/".join(names))
    assert paths.join(paths.parent(path), names[-1]) == path


def test_what_lies_on_disk():
    given = ["a", "file:///a", "zip://m::tar://n::a.tar", "zip://m::s3://b/a.zip", "https://h/a"]
    assert list(map(paths.on_disk, given)) == ["a", "/a", "a.tar", None, None]
    assert contents(f"file://{FORMATS}/tf222_module/saved") == contents(FORMATS / "tf222_module/saved")


def test_an_encoded_climb_does_not_stay_inside():
    assert [paths.stays_inside(name) for name in ("%2e%2E/a", "a%2f..%2f..", "100%.txt")] == [False, False, True]


DATA = bytes(range(251)) * (BLOCK_BYTES // 100)
RANGES = st.lists(st.tuples(st.integers(BLOCK_BYTES - 999, BLOCK_BYTES + 99), st.integers(1, 99)), min_size=25)


@given(RANGES)
def test_kept_and_spooled_ranges_are_the_right_ones(ranges):
    recent = RecentRanges(lambda _, offset, length, version: DATA[offset : offset + length])
    spool = Spool(DATA[start : start + 99_999] for start in range(0, len(DATA), 99_999))
    for offset, length in ranges:
        assert recent.read("", offset, length) == spool.read(offset, length) == DATA[offset : offset + length]
