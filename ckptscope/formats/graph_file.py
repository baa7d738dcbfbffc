"""A GraphDef, MetaGraphDef or SavedModel, binary or text.

Memory must not follow the size of a constant, so the large ones stay in the file. Their `tensor_content` holds a
short marker instead, which `GraphFile.held_content` resolves and `GraphFile.encode` expands again.
"""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from google.protobuf.message import DecodeError

from ckptscope.errors import DamagedError, LimitError, TruncatedError, UnsupportedError
from ckptscope.formats import protos
from ckptscope.formats.limits import MAX_GRAPH_BYTES, MAX_TEXT_GRAPH_BYTES
from ckptscope.formats.schema import pool
from ckptscope.formats.text_graph import Lines
from ckptscope.formats.wire import BYTES, WireError, field_header, iter_fields
from ckptscope.storage.files import File
from ckptscope.storage.paged import Buffer, PagedBytes

HELD_BYTES = 64 << 10
_READ_WHOLE_BYTES = 8 << 20
# Random, so that no file can hold a marker of its own.
_MARK = os.urandom(16)
_MARKER = struct.Struct("<16sQQ")

# The field numbers that lead from each message to a constant's tensor_content, which is None.
_Route = dict[int, Any]
_NODE: _Route = {5: {2: {8: {4: None}}}}
_GRAPH: _Route = {1: _NODE, 2: {1: {3: _NODE}}}
_ROUTES: dict[str, _Route] = {
    "NodeDef": _NODE,
    "FunctionDef": {3: _NODE},
    "FunctionDefLibrary": _GRAPH[2],
    "GraphDef": _GRAPH,
    "MetaGraphDef": {2: _GRAPH},
    "SavedModel": {2: {2: _GRAPH}},
}

_Part = bytes | File


@dataclass(frozen=True)
class GraphFile:
    file: File
    root: Any  # a GraphDef, a MetaGraphDef or a SavedModel
    is_text: bool
    skipped_fields: bool = False  # the text has fields that the schema lacks, and `root` does not keep them
    records: File | None = None  # of a chunked file, end to end; its markers lead there

    def held_content(self, tensor: protos.TensorProto) -> File | None:
        """Where a TensorProto's `tensor_content` really lies, if it was left in the file."""
        content = tensor.tensor_content
        return self._resolve(content) if len(content) == _MARKER.size and content.startswith(_MARK) else None

    def _resolve(self, marker: bytes) -> File:
        return (self.records or self.file).window(*_MARKER.unpack(marker)[1:])

    def copy(self) -> GraphFile:
        """One whose `root` may be edited and then encoded."""
        root = type(self.root)()
        root.CopyFrom(self.root)
        return replace(self, root=root)

    def encode(self) -> Iterator[bytes]:
        """`root` as a file of the same form, in chunks, with every large constant back in its place."""
        if self.records:
            raise UnsupportedError(self.file.path, "is a chunked graph, which can be read but not rewritten")
        if self.is_text:
            from google.protobuf import text_format

            yield text_format.MessageToString(self.root, descriptor_pool=pool()).encode()
            return
        data: bytes = self.root.SerializeToString(deterministic=True)
        parts = _rebuild(
            data,
            (0, len(data)),
            _ROUTES[self.root.DESCRIPTOR.name],
            concerns=lambda start, end: data.find(_MARK, start, end) >= 0,
            convert=lambda start, end: self._resolve(data[start:end]),
            keep=lambda start, end: data[start:end],
        )
        for part in parts:
            yield from part.chunks() if isinstance(part, File) else [part]


def _length(parts: list[_Part]) -> int:
    return sum(part.size if isinstance(part, File) else len(part) for part in parts)


def _rebuild(
    data: Buffer,
    extent: tuple[int, int],
    route: _Route,
    *,
    concerns: Callable[[int, int], bool],
    convert: Callable[[int, int], _Part],
    keep: Callable[[int, int], _Part],
) -> list[_Part]:
    """A message with the contents at the end of `route` converted, and the lengths around them corrected."""
    parts: list[_Part] = []
    kept_from, end = extent
    for field in iter_fields(data, *extent):
        if field.wire_type == BYTES and field.number in route and concerns(field.body, field.end):
            onward, body = route[field.number], (field.body, field.end)
            inner = (
                [convert(*body)]
                if onward is None
                else _rebuild(data, body, onward, concerns=concerns, convert=convert, keep=keep)
            )
            parts += [keep(kept_from, field.start), field_header(field.number, _length(inner)), *inner]
            kept_from = field.end
    return [*parts, keep(kept_from, end)]


def marker(offset: int, length: int) -> bytes:
    return _MARKER.pack(_MARK, offset, length)


def without_large_constants(file: File, message: str, base: int = 0) -> bytes:
    """A message with markers in their place, which count from `base`."""
    parts = _rebuild(
        PagedBytes(file.read, file.size),
        (0, file.size),
        _ROUTES.get(message, {}),
        concerns=lambda start, end: end - start >= HELD_BYTES,
        convert=lambda start, end: marker(base + start, end - start),
        keep=lambda start, end: file.window(start, end - start),
    )
    if _length(parts) > MAX_GRAPH_BYTES:
        raise LimitError(file.path, f"the graph, its constants apart, is past the limit of {MAX_GRAPH_BYTES:,} bytes")
    return b"".join(part.read(0, part.size) if isinstance(part, File) else part for part in parts)


def read_binary(file: File, message: str) -> GraphFile:
    try:
        data = file.read(0, file.size) if file.size <= _READ_WHOLE_BYTES else without_large_constants(file, message)
        try:
            return GraphFile(file, getattr(protos, message).FromString(data), is_text=False)
        except DecodeError as error:
            # The library gives no place and no cause. A scan of the outer fields tells whether the file is cut.
            for _ in iter_fields(data, 0, len(data)):
                pass
            raise DamagedError(file.path, f"not a well-formed {message}, or nested too deeply") from error
    except WireError as error:
        if error.cut:
            raise TruncatedError(file.path, f"cut short: {file.size:,} bytes are there and {error}") from error
        raise DamagedError(file.path, f"not a well-formed {message}: {error}", error.offset) from error


def read_text(file: File, message: str) -> GraphFile:
    from google.protobuf import text_format

    if file.size > MAX_TEXT_GRAPH_BYTES:
        raise LimitError(file.path, f"a text graph is past the limit of {MAX_TEXT_GRAPH_BYTES:,} bytes")

    def parse(lines: Lines, *, skip_unknown: bool) -> GraphFile:
        root = getattr(protos, message)()
        text_format.MergeLines(lines, root, descriptor_pool=pool(), allow_unknown_field=skip_unknown)
        return GraphFile(file, root, is_text=True, skipped_fields=skip_unknown)

    text = file.read(0, file.size)
    try:
        try:
            return parse(lines := Lines(text), skip_unknown=False)
        except text_format.ParseError as error:
            if "has no field named" not in str(error):
                raise
        return parse(lines := Lines(text), skip_unknown=True)
    except UnicodeDecodeError as error:
        raise DamagedError(file.path, "a text graph must be UTF-8, and this is not", error.start) from error
    except RecursionError as error:
        raise LimitError(file.path, "the text graph is nested too deeply") from error
    except (text_format.ParseError, ValueError, TypeError) as error:
        if text.count(b"{") > text.count(b"}"):
            raise TruncatedError(file.path, "cut short: the text ends inside a block", file.size) from error
        cause = re.sub(r"^\d+", lambda line: str(int(line[0]) - lines.added), str(error)[:200])
        raise DamagedError(file.path, f"not a well-formed text {message}: line {cause}") from error
