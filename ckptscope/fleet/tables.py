"""The artifacts of a scan as JSON Lines or CSV."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import fields

from ckptscope.analyzers.scan_result import ROLE_LABELS, Scan, ScannedArtifact
from ckptscope.errors import OutputError, UsageError
from ckptscope.render.as_csv import Cell, csv_bytes
from ckptscope.render.as_json_lines import json_lines
from ckptscope.storage import paths
from ckptscope.storage.files import find_file
from ckptscope.storage.output import Output

_OWN_TABLE = re.compile(rb'(\xef\xbb\xbf)?("?path"?[,;]"?kind|\{"schema": \d+, "path")')
_PLAIN_FIELDS = [field.name for field in fields(ScannedArtifact) if field.name not in ("roles", "codes", "errors")]
_HEADERS = [*_PLAIN_FIELDS, *(f"{role}_bytes" for role in ROLE_LABELS), "codes", "errors"]


def as_json_lines(scan: Scan) -> Iterator[bytes]:
    return json_lines(scan.artifacts)


def as_csv(scan: Scan) -> Iterator[bytes]:
    yield csv_bytes(_HEADERS, map(_cells, scan.artifacts))


def _cells(row: ScannedArtifact) -> list[Cell]:
    plain = [getattr(row, name) for name in _PLAIN_FIELDS]
    return [*plain, *(row.roles.get(role, 0) for role in ROLE_LABELS), " ".join(row.codes), " | ".join(row.errors)]


def outputs_for(names: Sequence[str], resume: str | None, root: str, force: bool) -> list[Output]:
    """A table may lie under the root, but replaces no input."""
    written = [*names, *([] if resume is None else [resume])]
    if not all(written) or len(set(map(os.path.realpath, written))) < len(written) or resume == paths.STANDARD_STREAM:
        raise UsageError("", "--jsonl, --csv and --resume each need a file name of their own")
    home = paths.on_disk(root)
    outputs = [Output(name, [home] if home and os.path.isfile(home) else [], force) for name in names]
    for name in names:
        if (
            name != paths.STANDARD_STREAM
            and (old := find_file(name))
            and old.size
            and not _OWN_TABLE.match(old.head(64))
        ):
            raise OutputError(name, "exists and is not a table that scan wrote, so even --force leaves it alone")
    return outputs
