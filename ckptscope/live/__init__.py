"""The only code that touches TensorFlow."""

import os
import re

DEFAULT_TIMEOUT = 300.0  # seconds


def names_function(against: object) -> bool:
    """Whether it reads `module:function` or `file.py:function`, and is no path."""
    return (
        isinstance(against, str) and bool(re.fullmatch(r"([\w.]+|.+\.py):\w+", against)) and not os.path.exists(against)
    )
