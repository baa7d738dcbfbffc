"""Records as JSON Lines."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ckptscope.render.as_json import SCHEMA, dumps, plain


def json_lines(records: Iterable[object]) -> Iterator[bytes]:
    """One object a line, in ASCII. Lines get split up and filtered, so each states the schema's version."""
    return (dumps({"schema": SCHEMA, **plain(record)}).encode() + b"\n" for record in records)
