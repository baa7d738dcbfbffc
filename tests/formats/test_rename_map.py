import codecs
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptscope.errors import CkptscopeError
from ckptscope.formats.rename_map import encode_rename_map, parse_rename_map, read_rename_map

CLEAN = "version 1\n# a comment\ntower/clé -> clé\nb -> c\n"
awkward = st.text(st.sampled_from('ab/ ->→#"\\\n\r\t\x85\ufeffé\udcff'), min_size=1)


@given(st.lists(awkward | st.text(min_size=1), min_size=2, unique=True), st.lists(st.text()))
def test_any_names_survive(names, comments):
    renames = dict(itertools.pairwise(names))
    assert parse_rename_map(encode_rename_map(renames, comments).decode(), "map") == renames


@given(awkward)
def test_any_text_parses_or_is_refused_with_a_cause(text):
    try:
        renames = parse_rename_map(text, "map")
    except CkptscopeError as error:
        assert "line" in error.cause
    else:
        assert all(renames) and all(renames.values())


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        '\n Version: 1\n\n\ttower/clé->clé  # why\nb\u00a0→ "c"\nb -> c'.encode(),
        "tower/clé -> clé\nb -> c".encode(),
    ],
)
def test_as_editors_save_it(tmp_path, data):
    (tmp_path / "map").write_bytes(data)
    assert read_rename_map(str(tmp_path / "map")) == {"tower/clé": "clé", "b": "c"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN.encode("cp1252"), "save it again as UTF-8"),
        (b"version 2\na -> b", "version 2"),
        (b"My renames\na -> b", "line 1 .*start a comment with #"),
        (b"a b -> c", "double quotes"),
        (b"a -> b\na -> c", "line 2 renames a a second time"),
        (b"a -> c\nb -> c", "both a and b"),
        (b"version 1\n", "holds no line"),
    ],
)
def test_refusals_name_the_cause(tmp_path, data, cause):
    (tmp_path / "map").write_bytes(data)
    with pytest.raises(CkptscopeError, match=cause):
        read_rename_map(str(tmp_path / "map"))
