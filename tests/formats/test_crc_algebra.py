import zlib

from hypothesis import given
from hypothesis import strategies as st

from ckptscope.formats import crc_algebra
from ckptscope.formats.crc import crc32c

DATA = st.binary(min_size=4, max_size=64)


@given(st.binary(), st.binary())
def test_combine(first, second):
    assert crc_algebra.combine(crc32c(first), crc32c(second), len(second)) == crc32c(first + second)


@given(DATA, st.integers(0, 200_000), st.integers(0, 3), st.integers(0, 7))
def test_a_flip_is_located(head, tail, offset, bit):
    data = bytearray(head + bytes(tail))
    before = crc32c(bytes(data)), zlib.crc32(data)
    data[offset] ^= 1 << bit
    assert crc_algebra.locate_flip(before[0] ^ crc32c(bytes(data)), len(data)) == (offset, 1 << bit)
    assert crc_algebra.locate_flip(before[1] ^ zlib.crc32(data), len(data), crc_algebra.ZLIB) == (offset, 1 << bit)
    assert crc_algebra.locate_flip(before[0] ^ crc32c(bytes(data)), len(data) - offset - 1) is None


def test_a_flip_is_located_up_to_the_limit_only():
    longest = crc_algebra.MAX_LOCATABLE_BYTES
    syndrome = crc_algebra.combine(crc32c(b"\0") ^ crc32c(b"\1"), 0, longest - 1)
    assert crc_algebra.locate_flip(syndrome, longest) == (0, 1)
    assert crc_algebra.locate_flip(syndrome, longest + 1) is None


@given(DATA, st.integers(1, 4))
def test_lost_bytes_are_solved_for(data, count):
    assert crc_algebra.solve_tail(crc32c(data) ^ crc32c(data[:-count] + bytes(count)), count) == data[-count:]


def test_damage_elsewhere_is_not_solved_as_one_lost_byte():
    assert crc_algebra.solve_tail(crc32c(b"weights") ^ crc32c(b"Weight\0"), 1) is None
