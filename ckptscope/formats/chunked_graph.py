"""`saved_model.cpb`: a SavedModel cut into records, the last of which says where in the message each one belongs.

The field numbers are those of TensorFlow's `tools/proto_splitter/chunk.proto`, which no wheel has for Python.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ckptscope.errors import DamagedError, LimitError
from ckptscope.formats import protos, riegeli
from ckptscope.formats.graph_file import HELD_BYTES, GraphFile, marker, without_large_constants
from ckptscope.formats.limits import MAX_GRAPH_BYTES, MAX_SIDE_FILE_BYTES
from ckptscope.formats.wire import VARINT, iter_fields, read_varint
from ckptscope.storage.files import File

_METADATA_CHUNKS, _METADATA_MESSAGE = 2, 3
_CHUNK_INDEX, _CHUNKED_FIELDS = 1, 2
_FIELD_TAGS, _FIELD_MESSAGE = 1, 3
_TAG_FIELD, _TAG_MAP_KEY, _TAG_INDEX = 1, 2, 3


class _ChunkedField(NamedTuple):
    """In this order they are merged: a message before its fields, and elements by their index."""

    tags: list[tuple[int, Any]]
    chunk: int
    message: bytes


def _parsed(message: bytes) -> dict[int, list[Any]]:
    values = defaultdict(list)
    for number, wire_type, _, body, end in iter_fields(message, 0, len(message)):
        values[number].append(read_varint(message, body)[0] if wire_type == VARINT else message[body:end])
    return values


def _tag(stored: bytes) -> tuple[int, Any]:
    [(kind, [value])] = _parsed(stored).items()
    if kind == _TAG_MAP_KEY:
        [[value]] = _parsed(value).values()
    return kind, value.decode() if isinstance(value, bytes) else value


def _chunked_field(stored: bytes) -> _ChunkedField:
    fields = _parsed(stored)
    message = b"".join(fields[_FIELD_MESSAGE])
    return _ChunkedField(list(map(_tag, fields[_FIELD_TAGS])), [0, *_parsed(message)[_CHUNK_INDEX]][-1], message)


class _Merger:
    def __init__(self, records: list[File]) -> None:
        self._records, self._room = records, MAX_GRAPH_BYTES

    def _spend(self, record: File, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise LimitError(
                record.path, f"the graph, its constants apart, is past the limit of {MAX_GRAPH_BYTES:,} bytes"
            )

    def merge(self, target: Any, chunked_message: bytes) -> None:
        fields = _parsed(chunked_message)
        for record in (self._records[index] for index in fields[_CHUNK_INDEX]):
            data = without_large_constants(record, target.DESCRIPTOR.name, record.base)
            self._spend(record, len(data))
            target.MergeFromString(data)
        for field in sorted(map(_chunked_field, fields[_CHUNKED_FIELDS])):
            self._merge_field(target, field)

    def _merge_field(self, target: Any, field: _ChunkedField) -> None:
        for number, (kind, value) in enumerate(field.tags, 1):
            name = target.DESCRIPTOR.fields_by_number[value].name if kind == _TAG_FIELD else None
            if kind == _TAG_INDEX and value == len(target):
                target.add() if hasattr(target, "add") else target.append(b"")
            inner = getattr(target, name) if name else target[value]
            if isinstance(inner, bytes | str) and number == len(field.tags):
                stored = self._scalar(self._records[field.chunk], may_stay=name == "tensor_content")
                setattr(target, name, stored) if name else target.__setitem__(value, stored)
                return
            target = inner
        self.merge(target, field.message)

    def _scalar(self, record: File, *, may_stay: bool) -> bytes:
        if may_stay and record.size >= HELD_BYTES:
            return marker(record.base, record.size)
        self._spend(record, record.size)
        return record.read(0, record.size)


def read_chunked(file: File) -> GraphFile:
    values, records = riegeli.read_records(file)
    root = protos.SavedModel()
    try:
        if records[-1].size > MAX_SIDE_FILE_BYTES:
            raise LimitError(file.path, f"its list of chunks is past the limit of {MAX_SIDE_FILE_BYTES:,} bytes")
        metadata = _parsed(records[-1].read(0, records[-1].size))
        if len(metadata[_METADATA_CHUNKS]) != len(records) - 1:
            raise ValueError
        _Merger(records[:-1]).merge(root, metadata[_METADATA_MESSAGE][-1])
    except (DecodeError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        cause = "its chunks do not fit the list of them, which comes last; it is cut short or damaged"
        raise DamagedError(file.path, cause) from error
    return GraphFile(file, root, is_text=False, records=values)
