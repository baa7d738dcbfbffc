"""The numbers that TensorFlow and Keras put into names."""

from __future__ import annotations

import re
from collections.abc import Collection
from itertools import repeat

_COUNTER = re.compile(r"_?\d+(?![a-z\d])")
_SUFFIX = re.compile(r"_\d+(?=/|$)")
_DIGITS = re.compile(r"(\d+)")


def natural(name: str) -> str:
    """A sort key that puts `dense/bias` before `dense_2/bias`, and that before `dense_10/bias`."""
    parts = _DIGITS.split(name)
    parts[1::2] = map(str.zfill, parts[1::2], repeat(20))
    return "".join(parts)


def natural_keys(names: Collection[str]) -> list[str]:
    """`natural` of each, in one call, which is several times faster."""
    keys = natural("\0".join(names)).split("\0")
    return keys if len(keys) == len(names) else list(map(natural, names))


def unnumbered(name: str) -> str:
    """`dense/kernel` for `dense_3/kernel` and for `dense3/kernel`. The 2 of `conv2d` stays."""
    return _COUNTER.sub("", name)


def without_suffixes(name: str) -> str:
    """Without only the `_1`, `_2` that TensorFlow adds to keep names apart."""
    return _SUFFIX.sub("", name)
