"""What a command printed with `--json`, as a shell or an editor saved it."""

from __future__ import annotations

import re
from typing import Any

from ckptscope.errors import DamagedError, LimitError, UnsupportedError
from ckptscope.formats.impostors import HEAD_BYTES
from ckptscope.formats.json_file import parse_object
from ckptscope.formats.sniff import sniff
from ckptscope.storage.files import File

MAX_SAVED_REPORT_BYTES = 128 << 20
_OPENING = re.compile(rb'"(schema|command|reclaimable_bytes)"\s*:')


def is_saved_report(file: File) -> bool:
    """By its first keys, in any Unicode encoding. The rows of `scan --jsonl` count, so that reading can name them."""
    return bool(_OPENING.search(file.head(HEAD_BYTES).replace(b"\0", b""))) and sniff(file) is None


def read_saved_report(file: File, schema: int) -> dict[str, Any]:
    """Only the envelope is checked. Any value inside it can be of any type."""
    if file.size > MAX_SAVED_REPORT_BYTES:
        raise LimitError(file.path, f"a saved report is past the limit of {MAX_SAVED_REPORT_BYTES:,} bytes")
    advice = "it must hold what one ckptscope command printed with --json (not --jsonl), and nothing else"
    try:
        document = parse_object(file.read(0, file.size), file.path, "the saved report")
    except DamagedError as error:
        raise DamagedError(file.path, f"{error.cause}; {advice}") from error
    if not isinstance(document.get("command"), str) or not isinstance(document.get("result"), dict):
        raise DamagedError(file.path, f"has no command or no result; {advice}")
    if document.get("schema") != schema:
        raise UnsupportedError(file.path, f"is not in JSON schema {schema}, the only one that this ckptscope reads")
    return document
