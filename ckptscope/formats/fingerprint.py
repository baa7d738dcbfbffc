"""The hashes that a SavedModel's `fingerprint.pb` holds, computed again."""

from __future__ import annotations

from functools import cache

from ckptscope.formats.farmhash import fingerprint64
from ckptscope.formats.schema import Message, message_class
from ckptscope.formats.wire import BYTES, iter_fields


@cache
def _nested(descriptor: Message) -> dict[int, tuple[Message, bool]]:
    """The message fields by number, each with its type and whether it is a map."""
    types = {field.number: field.message_type for field in descriptor.fields if field.message_type}
    return {number: (inner, inner.GetOptions().map_entry) for number, inner in types.items()}


def _map_key(entry: bytes) -> bytes:
    key = next(iter_fields(entry, 0, len(entry)), None)
    if key is None:
        return b""
    # Reversed, varints of one length compare as their numbers do.
    stored = entry[key.body : key.end]
    return stored if key.wire_type == BYTES else bytes([len(stored)]) + stored[::-1]


def _with_sorted_maps(data: bytes, descriptor: Message, known: dict[tuple[Message, bytes], bytes]) -> bytes:
    """TensorFlow hashes in C++, which orders map entries by key. Python, which writes the file, has another order."""
    if not (nested := _nested(descriptor)):
        return data
    if (done := known.get((descriptor, data))) is not None:
        return done
    parts = []
    for field in iter_fields(data, 0, len(data)):
        body, key = data[field.body : field.end], b""
        if field.wire_type == BYTES and field.number in nested:
            inner, is_map = nested[field.number]
            body = _with_sorted_maps(body, inner, known)
            key = _map_key(body) if is_map else b""
        parts.append((field.number, key, data[field.start : field.body] + body))
    parts.sort(key=lambda part: part[:2])
    done = known[descriptor, data] = b"".join([part[2] for part in parts])
    return done


def has_checksum(stored: bytes, checksum: int) -> bool:
    """Whether a well-formed `saved_model.pb` has this `saved_model_checksum`. Some builds hash it as it is stored."""
    ordered = _with_sorted_maps(stored, message_class("SavedModel").DESCRIPTOR, {})
    return any(fingerprint64(form) == checksum for form in (ordered, stored))
