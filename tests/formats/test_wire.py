import pytest
from google.protobuf import wrappers_pb2
from hypothesis import given
from hypothesis import strategies as st

from ckptscope.formats import crc, wire


@given(st.integers(1, 2**64 - 1))
def test_varints_agree_with_protobuf(number):
    reference = wrappers_pb2.UInt64Value(value=number).SerializeToString()
    assert wire.varint(number) == reference[1:]
    assert wire.read_varint(reference, 1) == (number, len(reference))


@given(st.lists(st.tuples(st.integers(1, 2**28), st.binary(max_size=200))))
def test_fields_are_found_where_they_were_written(fields):
    data = b"".join(wire.field_header(number, len(body)) + body for number, body in fields)
    assert [(field.number, data[field.body : field.end]) for field in wire.iter_fields(data, 0, len(data))] == fields


@given(st.binary(min_size=1, max_size=200), st.data())
def test_a_cut_field_says_so(body, data):
    encoded = wire.field_header(300, len(body)) + body
    cut = encoded[: data.draw(st.integers(1, len(encoded) - 1))]
    with pytest.raises(wire.WireError) as raised:
        list(wire.iter_fields(cut, 0, len(cut)))
    assert raised.value.cut


def test_the_checksum_is_castagnolis():
    assert crc.crc32c(b"123456789") == 0xE3069283
    assert crc.mask(crc.crc32c(b"")) == 0xA282EAD8


@given(st.lists(st.binary(max_size=50)))
def test_checksums_run_across_chunks_and_unmask(chunks):
    assert crc.unmask(crc.mask(crc.crc_of_chunks(chunks))) == crc.crc32c(b"".join(chunks))
