"""Which format a file has, from its content. A cut file is still recognised by how it starts."""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import Enum

from ckptscope.formats import table
from ckptscope.formats.crc import crc32c, masked_bytes
from ckptscope.formats.impostors import HEAD_BYTES
from ckptscope.formats.wire import BYTES, Field, WireError, read_field, read_varint
from ckptscope.storage.files import File
from ckptscope.storage.paged import Buffer, PagedBytes


class Content(Enum):
    BUNDLE_INDEX = "bundle index"
    V1_CHECKPOINT = "V1 checkpoint"
    HDF5 = "HDF5"
    KERAS_ZIP = "Keras zip"
    OTHER_ZIP = "zip"
    SHARD_LIST = "shard list"
    EVENTS = "events"
    DATA_SET = "TFRecord data set"
    STATE = "state file"
    GRAPH_DEF = "GraphDef"
    META_GRAPH = "MetaGraphDef"
    SAVED_MODEL = "SavedModel"


CHUNKED_SIGNATURE = bytes.fromhex("83af70d10d884a3f")  # of any Riegeli file
_TEXT_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*\n)*([A-Za-z_]+)\s*[:{<]")
_TEXT_FIELDS = {
    b"node": Content.GRAPH_DEF,
    b"library": Content.GRAPH_DEF,
    b"versions": Content.GRAPH_DEF,
    b"meta_info_def": Content.META_GRAPH,
    b"graph_def": Content.META_GRAPH,
    b"saved_model_schema_version": Content.SAVED_MODEL,
    b"meta_graphs": Content.SAVED_MODEL,
    b"model_checkpoint_path": Content.STATE,
    b"all_model_checkpoint_paths": Content.STATE,
}
_FOREIGN_SHARD = re.compile(rb'\.(?:safetensors|bin|msgpack)"')
_OP_NAME = re.compile(rb"[A-Za-z_][\w>.\-]*")
_KERAS_MEMBER = re.compile(rb"metadata\.json|config\.json|model\.weights\.(?:h5|npz)")
_ZIP_RECORD = re.compile(rb"PK\x01\x02.{24}(..).{16}", re.DOTALL)  # of the directory, up to the member's name
_OTHER_MODEL = re.compile(rb"^(?!__MACOSX/).*\.(?:index|pb|pbtxt|meta|h5|hdf5|keras|ckpt)$")


def text_content(head: bytes) -> Content | None:
    match = _TEXT_OPENING.match(head)
    return _TEXT_FIELDS.get(match[1]) if match else None


def sniff(file: File, head: bytes | None = None) -> Content | None:
    head = head or file.head(HEAD_BYTES)
    # The signature holds line endings so that their conversion shows; it is HDF5 all the same.
    if head.startswith(b"\x89HDF"):
        return Content.HDF5
    if head.startswith(b"PK\x03\x04"):
        return Content.KERAS_ZIP if _is_keras_zip(file, head) else Content.OTHER_ZIP
    if len(head) >= 12 and head[8:12] == masked_bytes(crc32c(head[:8])):
        # A data set has the same framing. An event opens with its time or its version, and an example with neither.
        is_events = head[12:13] == b"\x09" or b"brain.Event:" in head[:64] or "tfevents" in file.name
        return Content.EVENTS if is_events else Content.DATA_SET
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and b'"weight_map"' in head:
        # Hugging Face lists the shards of any framework under the same key.
        return None if _FOREIGN_SHARD.search(head) else Content.SHARD_LIST
    return text_content(head) or _table_content(file, head) or _graph_content(PagedBytes(file.read, file.size))


def _is_keras_zip(file: File, head: bytes) -> bool:
    """A model's folder that someone zipped counts too, but not an archive that holds a model among other things."""
    if _KERAS_MEMBER.match(head, 30):
        return True
    tail = file.read(max(0, file.size - HEAD_BYTES), min(file.size, HEAD_BYTES))
    names = [tail[at.end() : at.end() + int.from_bytes(at[1], "little")] for at in _ZIP_RECORD.finditer(tail)]
    weights = [name for name in names if name.rpartition(b"/")[2] == b"model.weights.h5"]
    return len(weights) == 1 and (
        file.name.endswith(".keras") or not any(map(_OTHER_MODEL.search, {*names} - {*weights}))
    )


def _table_content(file: File, head: bytes) -> Content | None:
    """Both tables open with the empty key. Its value starts 08 in a bundle and 0a in V1."""
    try:
        if head.startswith(b"\0\0"):
            value = read_varint(head, 2)[1]
            if head[value] == 0x08 and head[2] < 0x20:
                return Content.BUNDLE_INDEX
            if head[value] == 0x0A or head[value : value + 2] == b"\r\n":
                return Content.V1_CHECKPOINT
    except (WireError, IndexError):
        return None
    if not table.has_footer(file):
        return None
    # A Snappy block, or a damaged first entry. Snappy keeps the first few bytes literal.
    is_bundle = re.search(rb"\0\0[\x02-\x1f][\x08\x1a]", head[:16]) or file.name.endswith(".index")
    return Content.BUNDLE_INDEX if is_bundle else Content.V1_CHECKPOINT


def _nested(data: Buffer, start: int, number: int) -> Field | None:
    """The field at `start`, if it has this number and holds bytes."""
    try:
        field = read_field(data, start)
    except WireError:
        return None
    return field if (field.number, field.wire_type) == (number, BYTES) else None


def _holds(data: Buffer, start: int, number: int, test: Callable[[Buffer, int], bool]) -> bool:
    field = _nested(data, start, number)
    return field is not None and field.end > field.body and test(data, field.body)


def _is_op_name(data: Buffer, start: int, number: int) -> bool:
    field = _nested(data, start, number)
    return bool(field and field.end - field.body < 1024 and _OP_NAME.fullmatch(data[field.body : field.end]))


def _is_node(data: Buffer, start: int) -> bool:
    name = _nested(data, start, 1)
    return name is not None and _is_op_name(data, name.end, 2)


def _is_op_list(data: Buffer, start: int) -> bool:
    return _holds(data, start, 1, lambda data, start: _is_op_name(data, start, 1))


def _is_graph(data: Buffer, start: int) -> bool:
    return _holds(data, start, 1, _is_node) or _holds(data, start, 2, lambda d, s: _holds(d, s, 1, _is_op_list))


def _is_meta_graph(data: Buffer, start: int) -> bool:
    info = _nested(data, start, 1)
    if info is None:
        return _holds(data, start, 2, lambda data, start: _holds(data, start, 1, _is_node))
    if _is_node(data, info.body):
        return False
    return _holds(data, info.body, 2, _is_op_list) or _holds(data, info.end, 2, _is_graph)


def _graph_content(data: Buffer) -> Content | None:
    """Parsing proves little, since these messages all parse as one another. Their first fields tell them apart."""
    if data[:3] == b"\x08\x01\x12" or _holds(data, 0, 2, _is_meta_graph):
        return Content.SAVED_MODEL
    if _is_meta_graph(data, 0):
        return Content.META_GRAPH
    return Content.GRAPH_DEF if _is_graph(data, 0) else None
