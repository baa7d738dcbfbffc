"""Text from a file stays text."""

from __future__ import annotations

import re

from ckptscope.storage.paths import redact

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """`text` on one line, with control characters spelled as escapes and the secrets of URLs left out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], redact(text))


def shortened(text: str, width: int) -> str:
    """`text` without its middle, since names differ at both ends."""
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return text[:head] + "…" + text[head + 1 - width :]
