"""What follows from a CRC being linear: joining the checksums of two ranges, and finding small damage.

A CRC is a polynomial modulo the generator, stored with x^0 in the highest bit. Changing the bit that lies d bits
before the end changes the CRC by x^(32+d), whatever the data. That change is the syndrome.
"""

from __future__ import annotations

from functools import cache, lru_cache

CASTAGNOLI = 0x82F63B78  # TensorFlow's
ZLIB = 0xEDB88320  # zip's
# Past this, two bits share a syndrome under Castagnoli's polynomial.
MAX_LOCATABLE_BYTES = (256 << 20) - 1
MAX_SOLVABLE_BYTES = 4
_ONE = 1 << 31
_BABY_STEPS = 1 << 16


def _multiply(a: int, b: int, generator: int) -> int:
    product = 0
    while a:
        if a & _ONE:
            product ^= b
        a = a << 1 & 0xFFFFFFFF
        b = b >> 1 ^ (generator if b & 1 else 0)
    return product


@lru_cache(256)
def _power(exponent: int, generator: int) -> int:
    """x to this power, which may be negative."""
    result, base = _ONE, _ONE >> 1 if exponent >= 0 else (generator ^ _ONE) << 1 | 1
    for digit in reversed(f"{abs(exponent):b}"):
        if digit == "1":
            result = _multiply(result, base, generator)
        base = _multiply(base, base, generator)
    return result


def combine(first: int, second: int, second_length: int) -> int:
    """The CRC32C of two ranges together, from that of each."""
    return _multiply(first, _power(8 * second_length, CASTAGNOLI), CASTAGNOLI) ^ second


@cache
def _near_syndromes(generator: int) -> dict[int, int]:
    distances, value = {}, generator
    for distance in range(_BABY_STEPS):
        distances[value] = distance
        value = value >> 1 ^ (generator if value & 1 else 0)
    return distances


def locate_flip(syndrome: int, length: int, generator: int = CASTAGNOLI) -> tuple[int, int] | None:
    """The offset and the mask of the one bit in `length` bytes that gives this syndrome, by baby and giant steps."""
    if length > MAX_LOCATABLE_BYTES:
        return None
    near, back = _near_syndromes(generator), _power(-_BABY_STEPS, generator)
    for passed in range(0, 8 * length, _BABY_STEPS):
        if (rest := near.get(syndrome)) is not None:
            distance = passed + rest
            return (length - 1 - distance // 8, 0x80 >> distance % 8) if distance < 8 * length else None
        syndrome = _multiply(syndrome, back, generator)
    return None


def solve_tail(syndrome: int, count: int) -> bytes | None:
    """The last `count` bytes of a range, from the CRC32C syndrome that zeros in their place give."""
    value = _multiply(syndrome, _power(-8 * count, CASTAGNOLI), CASTAGNOLI)
    return None if value >> 8 * count else value.to_bytes(count, "little")


def chance_of_imitation(candidates: int) -> float:
    """How often unrelated damage passes for one of so many repairs."""
    return min(1.0, candidates / 2**32)
