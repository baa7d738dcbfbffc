"""Bytecode to instructions, by the opcode tables that `scripts/lambdas/harvest.py` took from real Pythons."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ckptscope.keras.builder import NoExactFormError

# Keras on Windows turns each backslash byte of the marshalled code into a slash, opcodes too.
_SLASH, _BACKSLASH = b"/\\"


class WrongPythonError(NoExactFormError):
    """The Python that was tried cannot have written this bytecode."""

    def __init__(self) -> None:
        super().__init__("its bytecode is damaged, or from a Python other than 2.7 and 3.5 to 3.13")


@dataclass(frozen=True)
class Python:
    version: tuple[int, ...]
    opcodes: dict[int, str]
    first_with_argument: int
    caches: dict[str, int]  # the empty words that follow an instruction
    comparisons: list[str]
    binary_operators: list[str]


@cache
def _tables() -> Any:
    return json.loads(Path(__file__).with_name("opcodes.json").read_bytes())


@cache
def python_of(version: str) -> Python:
    table = _tables()[version]
    opcodes = {number: name for name, number in table["opcodes"].items()}
    if _BACKSLASH in opcodes:
        opcodes.setdefault(_SLASH, opcodes[_BACKSLASH])
    return Python(
        tuple(map(int, version.split("."))),
        opcodes,
        table["first_with_argument"],
        table["caches"],
        table["comparisons"],
        table["binary_operators"],
    )


def iter_instructions(bytecode: bytes, python: Python) -> Iterator[tuple[str, int]]:
    """Each instruction's name and argument."""
    offset = extension = 0
    while offset < len(bytecode):
        name = python.opcodes.get(bytecode[offset])
        if name is None or name in ("CACHE", "STOP_CODE"):
            raise WrongPythonError
        if python.version >= (3, 6):
            width = 1
        else:
            width = 2 if bytecode[offset] >= python.first_with_argument or name == "UNPACK_SEQUENCE" else 0
        cache_start = offset + 1 + width
        end = cache_start + 2 * python.caches.get(name, 0)
        if end > len(bytecode) or any(bytecode[cache_start:end]) or extension >> 32:
            raise WrongPythonError
        argument = extension | int.from_bytes(bytecode[offset + 1 : cache_start], "little")
        offset = end
        if name == "EXTENDED_ARG":
            extension = argument << (8 * width)
        else:
            extension = 0
            yield name, argument
