"""Which findings the user has accepted."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from ckptscope.errors import UsageError
from ckptscope.formats.limits import MAX_SIDE_FILE_BYTES
from ckptscope.model.finding import Finding
from ckptscope.model.object_graph import readable_key


def _lines(path: str) -> list[str]:
    try:
        if os.path.getsize(path) > MAX_SIDE_FILE_BYTES:
            raise UsageError(path, f"an ignore list is past the limit of {MAX_SIDE_FILE_BYTES:,} bytes")
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(path, "an ignore list must be UTF-8 text; save it again as UTF-8") from error
    except OSError as error:
        raise UsageError(path, f"the ignore list cannot be read: {error.strerror}") from error
    return [line for line in text.splitlines() if not line.lstrip().startswith("#")]


def _expanded(rules: Iterable[str]) -> Iterator[str]:
    for rule in rules:
        yield from filter(None, map(str.strip, _lines(rule) if os.path.isfile(rule) else [rule]))


def split_ignored(findings: Iterable[Finding], rules: Iterable[str]) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """The findings that stand and the ignored ones. A finding stands while one of its subjects does."""
    patterns = list(_expanded(rules))
    codes = {pattern.lower() for pattern in patterns}

    def matches(subject: str) -> bool:
        return any(p == name or fnmatchcase(name, p) for name in (subject, readable_key(subject)) for p in patterns)

    kept, ignored = [], []
    for finding in findings:
        standing = tuple(subject for subject in finding.subjects if not matches(subject))
        if finding.code in codes or (finding.subjects and not standing):
            ignored.append(finding)
        else:
            kept.append(replace(finding, subjects=standing))
    return tuple(kept), tuple(ignored)
