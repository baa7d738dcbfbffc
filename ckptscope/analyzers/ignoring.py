"""Which findings the user has accepted."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from ckptscope.formats.text_file import read_text
from ckptscope.model.finding import Finding
from ckptscope.model.object_graph import readable_key

_COMMENT = re.compile(r"(^|\s)#.*")


def _lines(path: str) -> list[str]:
    """Without comments, and without the quotes that a rule needs in a shell."""
    lines = (_COMMENT.sub("", line).strip() for line in read_text(path, "an ignore list").splitlines())
    return [line[1:-1] if line[:1] in "'\"" and line[1:].endswith(line[:1]) else line for line in lines]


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
        elif spared := len(finding.subjects) - len(standing):
            message = f"{finding.message} (Ignored: {spared:,} of these {len(finding.subjects):,}.)"
            kept.append(replace(finding, message=message, subjects=standing))
        else:
            kept.append(finding)
    return tuple(kept), tuple(ignored)
