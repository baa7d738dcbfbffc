"""Damage for the fuzzers. Some of it repairs the checksums, so that it reaches the code behind them."""

import io
import json
import struct
import zipfile
from pathlib import Path

from google.protobuf.message import DecodeError

from ckptscope.errors import CkptscopeError
from ckptscope.formats import bundle, table
from ckptscope.formats.bundle_writer import encode_index
from ckptscope.formats.crc import crc32c, masked_bytes
from ckptscope.formats.schema import message_class
from ckptscope.formats.sniff import Content, sniff
from ckptscope.formats.wire import varint
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY
from ckptscope.storage.files import find_file

NUMBERS = (0, 1, -1, 2, 3, 7, 64, 255, 2**31 - 1, -(2**31), 10**12, 2**63 - 1)
JSON_VALUES = (None, True, -1, 10**12, 1e308, "", "Dense", [], [[]], [None], {}, {"config": None}, {"class_name": 7})


def as_table(block):
    """A table whose one data block is `block`, with right checksums."""
    stored = bytearray()

    def append(contents):
        handle = varint(len(stored)) + varint(len(contents))
        stored.extend(contents + b"\0" + masked_bytes(crc32c(contents + b"\0")))
        return handle

    data, restarts = append(block), struct.pack("<II", 0, 1)
    handles = append(restarts) + append(bytes([0, 1, len(data)]) + b"\xff" + data + restarts)
    return bytes(stored) + handles.ljust(40, b"\0") + table.MAGIC


def as_records(*payloads):
    """TFRecords with right checksums."""
    headers = (struct.pack("<Q", len(payload)) for payload in payloads)
    return b"".join(
        h + masked_bytes(crc32c(h)) + p + masked_bytes(crc32c(p)) for h, p in zip(headers, payloads, strict=True)
    )


def first_block(path):
    file = find_file(str(path))
    return table.read_block(file, table.data_handles(file)[0])


def mutate_bytes(data, random):
    data = bytearray(data or b"\0")
    for _ in range(random.choice([1, 1, 2, 8])):
        at, length = random.randrange(len(data) or 1), random.choice([1, 1, 4, 64])
        choice = random.random()
        if choice < 0.7:
            data[at : at + length] = random.choice([random.randbytes(length), bytes(length), b"\xff" * length])
        elif choice < 0.9:
            data[at : at + length] = random.choice([b"", data[at : at + length] * 2])
        else:
            del data[at:]
    return bytes(data)


def _places(message):
    for field, value in message.ListFields():
        yield message, field
        if field.message_type and field.message_type.GetOptions().map_entry:
            children = [value[key] for key in sorted(value)]
        else:
            children = ([value] if hasattr(value, "ListFields") else value) if field.message_type else []
        for child in children:
            if hasattr(child, "ListFields"):
                yield from _places(child)


def mutate_message(message, random):
    """Changes a few fields, so that the message still parses but may make no sense."""
    places = list(_places(message))
    words = [value for holder, field in places if isinstance(value := getattr(holder, field.name), str)] or [""]
    for holder, field in random.sample(places, min(len(places), random.choice([1, 3, 20]))):
        value = getattr(holder, field.name)
        try:
            if field.message_type or random.random() < 0.2:
                holder.ClearField(field.name)
            elif isinstance(value, str | bytes | int | float):
                setattr(holder, field.name, _other(value, words, random))
            elif len(value):
                at = random.randrange(len(value))
                value[at] = _other(value[at], words, random)
        except (TypeError, ValueError):
            continue  # the field cannot hold that number
    return message.SerializeToString()


def _other(value, words, random):
    if isinstance(value, str):
        return random.choice([random.choice(words), random.choice(words), value + ":9", "^" + value, "../" + value])
    return mutate_bytes(value, random) if isinstance(value, bytes) else type(value)(random.choice(NUMBERS))


def mutate_json(text, random):
    document = json.loads(text)
    places, pending = [], [document]
    while pending:
        holder = pending.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                pending.append(holder[key])
    for holder, key in random.sample(places, min(len(places), random.choice([1, 3, 10]))):
        holder[key] = random.choice(JSON_VALUES)
    return json.dumps(document)


def _mutate_object_graph(path, random):
    """Appends a changed object graph to the first shard, and points the index to it."""
    index = bundle.read_index(find_file(str(path)))
    entry = next(entry for entry in index.entries if entry.key == OBJECT_GRAPH_KEY.encode())
    shard = Path(str(path).removesuffix(".index") + bundle.shard_suffix(entry.shard, index.header.shards))
    (stored,) = bundle.iter_elements(find_file(str(shard)).window(entry.offset, entry.size), "string", 1, None)
    changed, crc = bundle.encode_strings(
        [mutate_message(message_class("TrackableObjectGraph").FromString(stored), random)]
    )
    moved = entry._replace(offset=shard.stat().st_size, size=len(changed), crc=crc)
    shard.write_bytes(shard.read_bytes() + changed)
    return encode_index(index.header, [moved if other is entry else other for other in index.entries])


def _mutate_records(path, message, random):
    block = first_block(path)
    records = {key: block[start:end] for key, start, end in table.iter_entries(block)}
    key = random.choice(sorted(records))
    name = "BundleHeaderProto" if message == "BundleEntryProto" and not key else message
    records[key] = mutate_message(message_class(name).FromString(records[key]), random)
    return table.encode_table(records.items())


def _mutate_zip(path, random):
    changed = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(changed, "w") as copy:
        chosen = random.choice(source.namelist())
        for name in source.namelist():
            mutate = mutate_json if name.endswith(".json") else mutate_bytes
            copy.writestr(name, mutate(source.read(name), random) if name == chosen else source.read(name))
    return changed.getvalue()


def _mutate_hdf5(path, random):
    import h5py

    with h5py.File(path, "r+") as file:
        holders = [file]
        file.visititems(lambda name, holder: holders.append(holder))
        holder = random.choice([file, random.choice(holders)])
        name = random.choice(sorted(holder.attrs) or ["name"])
        if name.endswith("_config"):
            holder.attrs[name] = mutate_json(holder.attrs[name], random)
        elif holder is not file and random.random() < 0.5:
            del file[holder.name]
        else:
            holder.attrs[name] = random.choice([7, 1.5, "x", ["x", "x"], [1, 2], "../x"])
    return path.read_bytes()


def _behind_checksums(path, random):
    content = sniff(find_file(str(path)))
    if content is Content.BUNDLE_INDEX and OBJECT_GRAPH_KEY.encode()[1:] in path.read_bytes() and random.random() < 0.6:
        return _mutate_object_graph(path, random)
    if content in (Content.BUNDLE_INDEX, Content.V1_CHECKPOINT):
        return _mutate_records(
            path, "BundleEntryProto" if content is Content.BUNDLE_INDEX else "SavedTensorSlices", random
        )
    if content in (Content.GRAPH_DEF, Content.META_GRAPH, Content.SAVED_MODEL):
        return mutate_message(message_class(content.value).FromString(path.read_bytes()), random)
    if path.suffix == ".json":
        return mutate_json(path.read_text(), random).encode()
    mutate = {Content.KERAS_ZIP: _mutate_zip, Content.HDF5: _mutate_hdf5}.get(content)
    return mutate and mutate(path, random)


def damage(path, random):
    """Changes the file at `path`, or removes it."""
    choice, changed = random.random(), None
    if choice < 0.04:
        path.unlink()
        return
    if choice < 0.75:
        try:
            changed = _behind_checksums(path, random)
        except (DecodeError, CkptscopeError):
            changed = None  # a text graph
    path.write_bytes(changed or mutate_bytes(path.read_bytes(), random))
