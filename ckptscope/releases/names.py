"""Release numbers, as people type them and as files store them."""

import re
from typing import NamedTuple

# 1.12, 1.12.0, v1.12, r1.12, 1.13.0-rc1, 2.16.0rc0, 2.3.0-tf, 2.9.0-dev20220101, 2.15.0+nv23, 0.12.head, 2.4.x
_VERSION = re.compile(
    r"[vr]?(\d{1,4})\.(\d{1,4})(?:\.(?:\d+|x|\*|head))?(?:(?:[-+.]|rc|a|b|dev)[\w.+-]*)?", re.I | re.A
)


class Release(NamedTuple):
    """A minor release of TensorFlow or Keras. Releases sort by number, and print as `1.12`."""

    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"

    @classmethod
    def parse(cls, text: str) -> "Release":
        """The release of a version such as `1.12`, `v1.12.0` or `1.13.0-rc1`. Raises ValueError for anything else."""
        release = cls.of(text)
        if release is None:
            raise ValueError(f"{text!r} is not a release; write it like 1.12, 1.12.0, v1.12 or 1.13.0-rc1")
        return release

    @classmethod
    def of(cls, stored: str | None) -> "Release | None":
        """The release of a version string from a file, or None if there is none or it makes no sense."""
        match = _VERSION.fullmatch((stored or "").strip())
        return cls(int(match[1]), int(match[2])) if match else None
