"""Where each nested message of a graph file lies, in binary and in text alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ckptscope.formats.graph_file import GraphFile
from ckptscope.formats.text_graph import string_end
from ckptscope.formats.wire import BYTES, WireError, iter_fields
from ckptscope.storage.paged import Buffer, PagedBytes

_TEXT_TOKEN = re.compile(
    rb""" "[^"\\\n]*" | \#[^\n]* | (?P<quote>["'])
        | (?:\b(?P<name>\w+)\s*(?::\s*)?)?(?P<open>[{<]) | (?P<close>[}>]) """,
    re.VERBOSE,
)


class Region(NamedTuple):
    """A field that holds a message. Regions of a repeated field come in the order of the parsed list."""

    field: str
    start: int
    end: int
    children: Callable[[], Iterator[Region]]

    def find(self, *fields: str) -> Iterator[Region]:
        """The regions at the end of a path of field names."""
        for child in self.children():
            if child.field == fields[0]:
                yield from child.find(*fields[1:]) if fields[1:] else [child]


def outline(graph_file: GraphFile) -> Region:
    file = graph_file.file
    if graph_file.is_text:
        return Region("", 0, file.size, partial(_text_children, file.read(0, file.size), 0, file.size))
    data = PagedBytes(file.read, file.size)
    return Region("", 0, file.size, partial(_binary_children, data, 0, file.size, graph_file.root.DESCRIPTOR))


def _binary_children(data: Buffer, start: int, end: int, descriptor: Any) -> Iterator[Region]:
    known = descriptor.fields_by_number
    try:
        for number, wire_type, first, body, last in iter_fields(data, start, end):
            if wire_type == BYTES and (field := known.get(number)) and field.message_type:
                yield Region(field.name, first, last, partial(_binary_children, data, body, last, field.message_type))
    except WireError:
        # The library accepted the file, so this is an obsolete group; its bytes keep their parent's label.
        return


def _text_children(text: bytes, position: int, end: int) -> Iterator[Region]:
    depth, name, start, body = 0, "node", 0, 0
    while token := _TEXT_TOKEN.search(text, position, end):
        position = string_end(text, token.start()) if token["quote"] else token.end()
        if token["open"]:
            if not depth:
                # In `node: [{...}, {...}]` only the list is named.
                name, start, body = token["name"].decode() if token["name"] else name, token.start(), position
            depth += 1
        elif token["close"] and depth and not (depth := depth - 1):
            yield Region(name, start, position, partial(_text_children, text, body, token.start()))
