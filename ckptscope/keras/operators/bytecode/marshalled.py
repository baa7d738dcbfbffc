"""A bounded reader of marshalled code objects, as CPython 2.7 and 3.5 to 3.13 write them (`Python/marshal.c`)."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any

from ckptscope.keras.builder import NoExactFormError

MAX_BYTES = 1 << 17
MAX_DEPTH = 32
# A reference counts as all that it stands for, or a few bytes could stand for an endless constant.
MAX_OBJECTS = 100_000
_MAX_LONG_DIGITS = 128
_IS_REFERENCED = 0x80
_SINGLETONS = {"N": None, "T": True, "F": False, ".": Ellipsis}


@dataclass(frozen=True)
class Layout:
    """The fields of a code object that differ between Pythons."""

    pythons: tuple[str, ...]
    integers: tuple[str, ...]
    objects: tuple[str, ...]
    tables: int = 1  # of lines and exceptions, at the end


_OLD_OBJECTS = ("code", "constants", "names", "locals", "free", "cells", "file", "name")
_LAYOUTS = (
    Layout(("2.7",), ("arguments", "count", "stack", "flags"), _OLD_OBJECTS),
    Layout(("3.5", "3.6", "3.7"), ("arguments", "keywords", "count", "stack", "flags"), _OLD_OBJECTS),
    Layout(("3.8", "3.9", "3.10"), ("arguments", "positional", "keywords", "count", "stack", "flags"), _OLD_OBJECTS),
    Layout(
        ("3.11", "3.12", "3.13"),
        ("arguments", "positional", "keywords", "stack", "flags"),
        ("code", "constants", "names", "locals", "kinds", "file", "name", "qualified_name"),
        tables=2,
    ),
)
_FREE_KIND = 0x80


@dataclass(frozen=True)
class Code:
    pythons: tuple[str, ...]  # those that write this layout
    name: str
    file: str
    line: int
    flags: int
    argument_count: int
    keyword_only_count: int
    bytecode: bytes
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    local_names: tuple[str, ...]
    cell_names: tuple[str, ...]  # as LOAD_DEREF counts them
    free_names: tuple[str, ...]  # in the order of the closure's values


class _MalformedError(Exception):
    pass


def read_code(data: bytes) -> Code:
    """The code object that `data` holds. The Python is not stored, so exactly one layout must fit."""
    if len(data) > MAX_BYTES:
        raise NoExactFormError(f"its bytecode is larger than the limit of {MAX_BYTES:,} bytes")
    fitting = []
    for layout in _LAYOUTS:
        reader = _Reader(data, layout)
        try:
            code = reader.object(0)
        except _MalformedError:
            continue
        if isinstance(code, Code) and reader.offset == len(data):
            fitting.append(code)
    if len(fitting) != 1:
        raise NoExactFormError("its bytecode is damaged, or from a Python other than 2.7 and 3.5 to 3.13")
    return fitting[0]


class _Reader:
    def __init__(self, data: bytes, layout: Layout) -> None:
        self.data, self.layout = data, layout
        self.offset = self.objects = 0
        self.is_python_2 = layout.pythons == ("2.7",)
        self.references: list[tuple[Any, int] | None] = []
        self.interned: list[bytes] = []

    def take(self, length: int) -> bytes:
        if not 0 <= length <= len(self.data) - self.offset:
            raise _MalformedError
        self.offset += length
        return self.data[self.offset - length : self.offset]

    def number(self, form: str = "<i") -> Any:
        return struct.unpack(form, self.take(struct.calcsize(form)))[0]

    def object(self, depth: int) -> Any:
        before = self.objects
        self.objects += 1
        if depth > MAX_DEPTH or self.objects > MAX_OBJECTS:
            raise _MalformedError
        tag = self.number("B")
        if not tag & _IS_REFERENCED:
            return self.body(chr(tag), depth)
        if self.is_python_2:
            raise _MalformedError
        slot = len(self.references)
        self.references.append(None)
        value = self.body(chr(tag & ~_IS_REFERENCED), depth)
        self.references[slot] = (value, self.objects - before)
        return value

    def body(self, kind: str, depth: int) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind in "iIg":
            return self.number({"i": "<i", "I": "<q", "g": "<d"}[kind])
        if kind == "y":
            return complex(self.number("<d"), self.number("<d"))
        if kind == "l":
            return self.long()
        if kind in "stuaAzZ":
            return self.string(kind)
        if kind in "()>":
            count = self.number("B" if kind == ")" else "<I")
            return tuple(self.object(depth + 1) for _ in range(count))
        if kind == "R":
            return _entry(self.interned, self.number())
        if kind == "r":
            value, objects = _entry(self.references, self.number())
            self.objects += objects
            return value
        if kind == "c":
            return self.code(depth)
        raise _MalformedError

    def long(self) -> int:
        count = self.number()
        if abs(count) > _MAX_LONG_DIGITS:
            raise _MalformedError
        size: int = sum(self.number("<H") << (15 * place) for place in range(abs(count)))
        return -size if count < 0 else size

    def string(self, kind: str) -> bytes | str:
        raw = self.take(self.number("B" if kind in "zZ" else "<i"))
        if kind == "t" and self.is_python_2:
            self.interned.append(raw)
            return raw
        return raw if kind == "s" else raw.decode("utf-8", "replace")

    def code(self, depth: int) -> Code:
        counts = {field: self.number("<I") for field in self.layout.integers}
        fields = {field: self.object(depth + 1) for field in self.layout.objects}
        line = self.number()
        tables = [self.object(depth + 1) for _ in range(self.layout.tables)]
        kinds = fields.get("kinds", b"")
        if not all(isinstance(part, bytes) for part in (fields["code"], kinds, *tables)):
            raise _MalformedError
        if not isinstance(fields["constants"], tuple):
            raise _MalformedError
        local_names = self.texts(fields["locals"])
        if "kinds" in fields:
            cell_names = local_names
            free_names = tuple(name for name, kind in zip(local_names, kinds, strict=False) if kind & _FREE_KIND)
        else:
            free_names = self.texts(fields["free"])
            cell_names = self.texts(fields["cells"]) + free_names
        if counts["arguments"] + counts.get("keywords", 0) > len(local_names):
            raise _MalformedError
        name, file = self.texts((fields["name"], fields["file"]))
        return Code(
            pythons=self.layout.pythons,
            name=name,
            file=file,
            line=line,
            flags=counts["flags"],
            argument_count=counts["arguments"],
            keyword_only_count=counts.get("keywords", 0),
            bytecode=fields["code"],
            constants=self.as_text(fields["constants"]),
            names=self.texts(fields["names"]),
            local_names=local_names,
            cell_names=cell_names,
            free_names=free_names,
        )

    def as_text(self, value: Any) -> Any:
        """Python 2 keeps text as bytes."""
        if isinstance(value, tuple):
            return tuple(map(self.as_text, value))
        return value.decode("utf-8", "replace") if self.is_python_2 and isinstance(value, bytes) else value

    def texts(self, value: Any) -> tuple[str, ...]:
        texts = self.as_text(value)
        if not isinstance(texts, tuple) or not all(isinstance(text, str) for text in texts):
            raise _MalformedError
        return texts


def _entry(table: list[Any], index: int) -> Any:
    if not 0 <= index < len(table) or table[index] is None:
        raise _MalformedError
    return table[index]
