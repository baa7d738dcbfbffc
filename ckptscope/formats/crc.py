"""CRC32C, as TensorFlow stores it, and the CRC of a zip."""

from __future__ import annotations

from collections.abc import Iterable

from fastcrc import crc32

_MASK_DELTA = 0xA282EAD8


def crc32c(data: bytes | memoryview, running: int = 0) -> int:
    """Releases the GIL."""
    return crc32.iscsi(data, running)


def crc_of_chunks(chunks: Iterable[bytes], running: int = 0) -> int:
    for chunk in chunks:
        running = crc32.iscsi(chunk, running)
    return running


def zip_crc(data: bytes | memoryview, running: int = 0) -> int:
    """The same as `zlib.crc32`, and several times as fast."""
    return crc32.iso_hdlc(data, running)


def mask(crc: int) -> int:
    return (((crc >> 15) | (crc << 17)) + _MASK_DELTA) & 0xFFFFFFFF


def unmask(stored: int) -> int:
    rotated = (stored - _MASK_DELTA) & 0xFFFFFFFF
    return ((rotated >> 17) | (rotated << 15)) & 0xFFFFFFFF


def masked_bytes(crc: int) -> bytes:
    return mask(crc).to_bytes(4, "little")
