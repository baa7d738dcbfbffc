import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptscope.errors import DamagedError
from ckptscope.formats import table
from ckptscope.storage.files import File, find_file
from tests.support import FORMATS

records = st.dictionaries(
    st.binary(min_size=1, max_size=40), st.binary(min_size=1, max_size=300), min_size=1, max_size=60
)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "table"

    def store(data):
        path.write_bytes(data)
        return File(str(path), len(data))

    return store


def entries(file):
    blocks = [table.read_block(file, handle) for handle in table.data_handles(file)]
    return [(key, block[start:end]) for block in blocks for key, start, end in table.iter_entries(block)]


@given(records)
def test_a_table_gives_back_its_entries_in_order(stored, written):
    assert entries(stored(table.encode_table(written.items()))) == sorted(written.items())


@given(records, st.data())
def test_a_flipped_bit_never_changes_an_entry_silently(stored, written, data):
    encoded = bytearray(table.encode_table(written.items()))
    encoded[data.draw(st.integers(0, len(encoded) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    try:
        found = entries(stored(encoded))
    except DamagedError:
        return
    assert found == sorted(written.items())


@given(records, st.data())
def test_a_scan_of_a_cut_table_finds_the_first_entries(stored, written, data):
    encoded = table.encode_table(written.items())
    kept = encoded[: data.draw(st.integers(0, len(encoded)))]
    intact = [(key, kept[a:b]) for block in table.scan_blocks(stored(kept)) for key, a, b in block.entries]
    assert intact[: len(written)] == sorted(written.items())[: len(intact)]


def test_large_tables_have_several_blocks(stored):
    written = [(b"%06d" % number, bytes(200)) for number in range(4000)]
    file = stored(table.encode_table(written))
    assert len(table.data_handles(file)) > 2
    assert entries(file) == written


def test_tensorflows_blocks_are_encoded_again_byte_for_byte(stored):
    original = find_file(str(FORMATS / "tf113_ema" / "model.ckpt.index"))
    again = stored(table.encode_table(entries(original)))
    assert table.read_block(again, *table.data_handles(again)) == table.read_block(
        original, *table.data_handles(original)
    )
