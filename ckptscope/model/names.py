"""The numbers that TensorFlow and Keras put into names."""

from __future__ import annotations

import re

_COUNTER = re.compile(r"_?\d+(?![a-z\d])")
_SUFFIX = re.compile(r"_\d+(?=/|$)")
_DIGITS = re.compile(r"(\d+)")


def natural(name: str) -> str:
    """A sort key that puts `dense/bias` before `dense_2/bias`, and that before `dense_10/bias`."""
    parts = _DIGITS.split(name)
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return "".join(parts)


def unnumbered(name: str) -> str:
    """`dense/kernel` for `dense_3/kernel` and for `dense3/kernel`. The 2 of `conv2d` stays."""
    return _COUNTER.sub("", name)


def without_suffixes(name: str) -> str:
    """Without only the `_1`, `_2` that TensorFlow adds to keep names apart."""
    return _SUFFIX.sub("", name)
