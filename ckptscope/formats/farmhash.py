"""FarmHash's Fingerprint64, the hash in a SavedModel's `fingerprint.pb`."""

from __future__ import annotations

import struct

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_WORD = (1 << 64) - 1
_BLOCK = struct.Struct("<8Q")


def _rotate(value: int, shift: int) -> int:
    value &= _WORD
    return (value >> shift | value << 64 - shift) & _WORD


def _mix(value: int) -> int:
    value &= _WORD
    return value ^ value >> 47


def _join(u: int, v: int, factor: int) -> int:
    return _mix((v ^ _mix((u ^ v) * factor)) * factor) * factor & _WORD


def _weak(w: int, x: int, y: int, z: int, a: int, b: int) -> tuple[int, int]:
    a += w
    b = _rotate(b + a + z, 21) + a
    a += x + y
    return a + z & _WORD, b + _rotate(a, 44) & _WORD


def _short(data: bytes) -> int:
    def word(start: int, width: int = 8) -> int:
        return int.from_bytes(data[start:][:width], "little")

    size = len(data)
    factor = _K2 + 2 * size
    if size > 16:
        a, b = word(0) * (_K2 if size > 32 else _K1), word(8)
        c, d = word(-8) * factor, word(-16) * _K2
        y = _rotate(a + b, 43) + _rotate(c, 30) + d
        z = _join(y, a + _rotate(b + _K2, 18) + c, factor)
        if size <= 32:
            return z
        e, f, g, h = word(16) * factor, word(24), (y + word(-32)) * factor, (z + word(-24)) * factor
        return _join(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)
    if size >= 8:
        a, b = word(0) + _K2, word(-8)
        return _join(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if size >= 4:
        return _join(size + (word(0, 4) << 3), word(-4, 4), factor)
    if not size:
        return _K2
    return _mix((data[0] + (data[size >> 1] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2 & _WORD


def fingerprint64(data: bytes) -> int:
    if len(data) <= 64:
        return _short(data)
    y = 81 * _K1 + 113
    z = _mix(y * _K2 + 113) * _K2
    x = 81 * _K2 + _BLOCK.unpack_from(data)[0]
    v = w = (0, 0)
    factor, weight = _K1, 1
    # The last block is the last 64 bytes, which may overlap the block before.
    last = len(data) - 64
    for start in (*range(0, last, 64), last):
        s = _BLOCK.unpack_from(data, start)
        if start == last:
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            first = w[0] + (len(data) - 1 & 63)
            v, w = (v[0] + first, v[1]), (v[0] + 2 * first, w[1])
        x = _rotate(x + y + v[0] + s[1], 37) * factor ^ w[1] * weight
        y = _rotate(y + v[1] + s[6], 42) * factor + v[0] * weight + s[5]
        z = _rotate(z + w[0], 33) * factor
        v, w = _weak(s[0], s[1], s[2], s[3], v[1] * factor, x + w[0]), _weak(s[4], s[5], s[6], s[7], z + w[1], y + s[2])
        x, z = z, x
    return _join(_join(v[0], w[0], factor) + _mix(y) * _K0 + z, _join(v[1], w[1], factor) + x, factor)
