"""Event files with exactly the records that a test needs."""

import struct

from ckptscope.formats.crc import crc32c, masked_bytes
from ckptscope.formats.protos import Event


def framed(payload):
    length = struct.pack("<Q", len(payload))
    return length + masked_bytes(crc32c(length)) + payload + masked_bytes(crc32c(payload))


def event(**fields):
    return framed(Event(**fields).SerializeToString())


def scalar(tag, step, value, time=1.0):
    return event(wall_time=time, step=step, summary={"value": [{"tag": tag, "simple_value": value}]})


def write_events(path, began_at, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(event(wall_time=began_at, file_version="brain.Event:2") + b"".join(records))
    return path
