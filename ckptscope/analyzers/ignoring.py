"""Which findings the user has accepted."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from ckptscope.formats.text_file import read_text
from ckptscope.model.finding import Finding
from ckptscope.model.object_graph import readable_key
from ckptscope.storage import paths

_WILDCARD = re.compile(r"[*?[]")
_COMMENT = re.compile(r"(^|\s)#.*")


def _lines(path: str) -> list[str]:
    """Without comments, and without the quotes that a rule needs in a shell."""
    lines = (_COMMENT.sub("", line).strip() for line in read_text(path, "an ignore list").splitlines())
    return [line[1:-1] if line[:1] in "'\"" and line[1:].endswith(line[:1]) else line for line in lines]


def expanded_rules(rules: Iterable[str]) -> Iterator[str]:
    """With each file of rules replaced by its lines."""
    for rule in rules:
        is_list = rule == paths.STANDARD_STREAM or os.path.isfile(paths.from_user(rule))
        yield from filter(None, map(str.strip, _lines(rule) if is_list else [rule]))


class _Rules:
    """Finds the rules that match a name without trying each, since a list may hold thousands."""

    def __init__(self, rules: Sequence[str]) -> None:
        self._whole = set(rules)
        literals = {rule: re.split(r"[*?]", rule.partition("[")[0]) for rule in rules if _WILDCARD.search(rule)}
        uses = Counter(text for texts in literals.values() for text in texts)
        # A pattern is filed under the rarest text that a name must hold to match it.
        self._patterns: dict[str, list[str]] = defaultdict(list)
        for rule, texts in literals.items():
            self._patterns[min(filter(None, texts), key=uses.__getitem__, default="")].append(rule)
        self._lengths = set(map(len, self._patterns))

    def matching(self, name: str) -> set[str]:
        texts = {name[start : start + length] for length in self._lengths for start in range(len(name) - length + 1)}
        patterns = (rule for text in texts for rule in self._patterns.get(text, ()))
        return {rule for rule in patterns if fnmatchcase(name, rule)} | (self._whole & {name})


class Ignoring(NamedTuple):
    standing: tuple[Finding, ...]
    ignored: tuple[Finding, ...]
    unused_rules: tuple[str, ...]


def split_ignored(findings: Iterable[Finding], given: Iterable[str], shown_names: Mapping[str, str]) -> Ignoring:
    """A finding stands while one of its subjects does. `shown_names` are what the tables call the subjects."""
    listed = list(dict.fromkeys(expanded_rules(given)))
    rules, codes, used = _Rules(listed), {rule.lower() for rule in listed}, set()

    @cache
    def is_ignored(subject: str) -> bool:
        names = {subject, readable_key(subject), shown_names.get(subject, subject)}
        used.update(matched := [rule for name in names for rule in rules.matching(name)])
        return bool(matched)

    kept, ignored = [], []
    for finding in findings:
        standing = tuple(subject for subject in finding.subjects if not is_ignored(subject))
        if finding.code in codes or (finding.subjects and not standing):
            ignored.append(finding)
        elif spared := len(finding.subjects) - len(standing):
            message = f"{finding.message} (Ignored: {spared:,} of these {len(finding.subjects):,}.)"
            kept.append(replace(finding, message=message, subjects=standing))
        else:
            kept.append(finding)
    ignored_codes = {finding.code for finding in ignored}
    unused = (rule for rule in listed if rule not in used and rule.lower() not in ignored_codes)
    return Ignoring(tuple(kept), tuple(ignored), tuple(unused))
