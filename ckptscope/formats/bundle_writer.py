"""Writes a bundle as a stream. Point it at a staged path (`storage.output.staged`) to publish atomically."""

from __future__ import annotations

import math
from collections.abc import Iterable
from types import TracebackType

from ckptscope.formats.bundle import Entry, Header, encode_strings, shard_suffix
from ckptscope.formats.crc import crc32c, mask
from ckptscope.formats.dtypes import NUMBERS, Shape, item_size
from ckptscope.formats.schema import message_class
from ckptscope.formats.slices import Box, fill_slice_proto, resolve, slice_key
from ckptscope.formats.table import encode_table


def encode_index(header: Header, entries: Iterable[Entry]) -> bytes:
    proto = message_class("BundleHeaderProto")(num_shards=header.shards, endianness=int(header.big_endian))
    proto.version.producer, proto.version.min_consumer = header.producer, header.min_consumer
    return encode_table([(b"", proto.SerializeToString()), *((e.key, _encode_entry(e)) for e in entries)])


def _encode_entry(entry: Entry) -> bytes:
    proto = message_class("BundleEntryProto")(
        dtype=NUMBERS.get(entry.dtype) or int(entry.dtype.removeprefix("dtype")),
        shard_id=entry.shard,
        offset=entry.offset,
        size=entry.size,
        crc32c=entry.crc,
    )
    proto.shape.SetInParent()
    for size in entry.shape:
        proto.shape.dim.add(size=-1 if size is None else size)
    for box in entry.slices:
        fill_slice_proto(proto.slices.add(), box)
    encoded: bytes = proto.SerializeToString()
    return encoded


def _sizes(box: Box | None, shape: Shape) -> tuple[int, ...]:
    return tuple([length for _, length in resolve(box, shape)])


class BundleWriter:
    """One shard, in the order of the calls, then the index when the `with` block ends without an exception.

    `shape` is always the whole tensor's. To store a slice, pass its `box`, once for each slice.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._entries: dict[bytes, Entry] = {}
        self._shard = open(prefix + shard_suffix(0, 1), "wb")  # noqa: SIM115

    def add(self, key: bytes, dtype: str, shape: Shape, chunks: Iterable[bytes], box: Box | None = None) -> None:
        """A numeric tensor, from little-endian C-order bytes. If `chunks` raises, nothing of it stays."""
        self._append(key, dtype, shape, chunks, None, box)

    def add_strings(self, key: bytes, shape: Shape, elements: Iterable[bytes], box: Box | None = None) -> None:
        strings, sizes = list(elements), _sizes(box, shape)
        if len(strings) != math.prod(sizes):
            raise ValueError(f"{len(strings)} strings do not make a tensor of shape {sizes}")
        stored, crc = encode_strings(strings)
        self._append(key, "string", shape, [stored], crc, box)

    def add_stored(
        self, key: bytes, dtype: str, shape: Shape, chunks: Iterable[bytes], crc: int, box: Box | None = None
    ) -> None:
        """Bytes of any dtype as a little-endian bundle stored them, with the masked checksum that they had there."""
        self._append(key, dtype, shape, chunks, crc, box)

    def _append(
        self, key: bytes, dtype: str, shape: Shape, chunks: Iterable[bytes], crc: int | None, box: Box | None
    ) -> None:
        sizes = _sizes(box, shape)
        if sizes == shape and 0 not in sizes:
            box = None  # TensorFlow looks for a slice that covers everything under the plain key
        stored_key = key if box is None else slice_key(key, box)
        if not key or stored_key in self._entries or (key in self._entries and not self._entries[key].slices):
            raise ValueError(f"the key {key!r} is empty or was written already")
        offset, running = self._shard.tell(), 0
        try:
            for chunk in chunks:
                self._shard.write(chunk)
                if crc is None:
                    running = crc32c(chunk, running)
            size = self._shard.tell() - offset
            if item_size(dtype) and size != math.prod(sizes) * item_size(dtype):
                raise ValueError(f"{size} bytes do not make a {dtype} tensor of shape {sizes}")
        except Exception:
            self._shard.truncate(self._shard.seek(offset))
            raise
        stored_crc = mask(running) if crc is None else crc
        self._entries[stored_key] = Entry(stored_key, dtype, sizes, 0, offset, size, stored_crc)
        if box is not None:
            whole = self._entries.get(key) or Entry(key, dtype, shape, 0, 0, 0, 0)
            self._entries[key] = whole._replace(slices=(*whole.slices, box))

    def __enter__(self) -> BundleWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._shard.close()
        if kind is None:
            with open(self._prefix + ".index", "wb") as index:
                index.write(encode_index(Header(1), self._entries.values()))
