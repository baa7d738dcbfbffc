"""Finds the known messages of messages.txt in an error text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

Details = dict[str, str]  # what a message names, by the fields of its line
_FIELD = re.compile(r"\{(\w+)(?::(\w+))?\}| ?(\.\.\.) ?")
_FORMS = {
    "": r"['\"]?(?P<{}>[^\s'\"]{{1,500}}{lazy})",
    "n": r"(?P<{}>\d{{1,18}})",
    "shape": r"[\[(](?P<{}>(?:[\d, L?]|None){{0,200}})[\])]",
}
# Where no text of the message marks its start or its end, a path cannot hold spaces.
_PATH_BETWEEN, _PATH_AT_EDGE = r"(?P<path>(?:(?!: ).){1,500}?)", r"(?<![^\s'\"])(?P<path>[^\s'\"]{1,500})"
_MOST_MATCHES = 50


@cache
def _templates() -> list[tuple[str, str, str]]:
    """Each line with its symptom, and with its longest literal part, which spares compiling most of them."""
    symptom, found = "", []
    for line in Path(__file__).with_name("messages.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            symptom = line.strip("[]")
        elif line and not line.startswith("#"):
            found.append((symptom, line, max(_FIELD.split(line)[::4], key=len).lower()))
    return found


@cache
def _pattern(template: str) -> re.Pattern[str]:
    parts, done = [], 0
    for field in _FIELD.finditer(template):
        parts.append(re.escape(template[done : field.start()]))
        done = field.end()
        is_last = done == len(template)
        if field[3]:
            parts.append(".{0,300}?")
        elif field[1] == "path":
            parts.append(_PATH_AT_EDGE if is_last or not field.start() else _PATH_BETWEEN)
        else:
            parts.append(_FORMS[field[2] or ""].format(field[1], lazy="" if is_last else "?"))
    return re.compile("".join(parts) + re.escape(template[done:]), re.IGNORECASE)


def _matches(text: str, lowered: str, template: str, literal: str) -> Iterator[Details]:
    """Only the text around the literal part is searched, so a long log costs little."""
    at = lowered.find(literal)
    for _ in range(_MOST_MATCHES):
        if at < 0:
            return
        if match := _pattern(template).search(text, max(0, at - 1000), at + 1500):
            yield {name: value.rstrip(".,;") or value for name, value in match.groupdict().items()}
        at = lowered.find(literal, at + 1000)


def find_symptoms(text: str) -> dict[str, list[Details]]:
    """`text` is on one line, with single spaces."""
    found: dict[str, list[Details]] = {}
    lowered = text.encode("ascii", "replace").decode().lower()  # of the same length
    for symptom, template, literal in _templates():
        for details in _matches(text, lowered, template, literal):
            if details not in found.setdefault(symptom, []):
                found[symptom].append(details)
    return found
