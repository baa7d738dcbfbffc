"""The process in which the HDF5 library reads. `hdf5` starts it, and serves its requests for bytes."""

from __future__ import annotations

import faulthandler
import io
import math
import os
import pickle
import sys
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache
from typing import Any

import h5py
import numpy as np
from h5py import h5a, h5d, h5g, h5l, h5o, h5t

from ckptscope.formats.dtypes import NUMBERS, item_size
from ckptscope.formats.hdf5 import ATTRIBUTE_MARK, ORPHANAGE, Dataset, Tree
from ckptscope.formats.limits import HDF5_STEP_SECONDS, MAX_CONFIG_DEPTH, MAX_HDF5_OBJECTS
from ckptscope.formats.slices import Box
from ckptscope.storage.paged import PagedStream

_MEMORY_BYTES = 900 << 20
_WATCH_SECONDS = 0.05  # setting the timer starts a thread, which takes longer than reading a member


class _OverLimit(BaseException):
    """Passes the handlers that skip one broken object."""


def _watch() -> None:
    """Ends the process unless it is called again soon. The timer runs in C, so it works while the library spins."""
    faulthandler.dump_traceback_later(HDF5_STEP_SECONDS, exit=True)


def _exchange(kind: str, answer: Any) -> Any:
    faulthandler.cancel_dump_traceback_later()
    pickle.dump((kind, answer), sys.stdout.buffer)
    sys.stdout.buffer.flush()
    reply = pickle.load(sys.stdin.buffer)
    _watch()
    return reply


def _open(size: int, padded_size: int) -> h5py.File:
    def read(offset: int, length: int) -> bytes:
        there = max(0, min(length, size - offset))
        return bytes(_exchange("read", (offset, there)) if there else b"").ljust(length, b"\0")

    return h5py.File(PagedStream(read, padded_size), "r")


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    return value if isinstance(value, str | int | float) else None


@lru_cache(maxsize=64)
def _dtype(stored: np.dtype[Any], is_string: bool, declared: str) -> str:
    if stored.kind in "OSU":
        return "string" if is_string else "opaque"
    # Keras stores bfloat16 and its like as opaque bytes, and names the dtype in an attribute.
    if stored.kind == "V" and item_size(declared) == stored.itemsize:
        return declared
    return str(stored.name) if stored.name in NUMBERS else "opaque"


# The walk uses h5py's low-level objects, since its high-level ones cost several times as much for each member.
def _describe(name: str, dataset: h5d.DatasetID, tree: Tree) -> Dataset:
    stored, sizes = dataset.dtype, dataset.shape
    dtype = _dtype(stored, bool(h5py.check_string_dtype(stored)), str(tree.attributes.get(name, {}).get("dtype")))
    shape, extents = (0,) if sizes is None else tuple(sizes), []
    creation = dataset.get_create_plist()
    layout, is_external = creation.get_layout(), creation.get_external_count() > 0
    if is_external or layout == h5d.VIRTUAL:
        tree.outside[name] = os.fsdecode(creation.get_external(0)[0]) if is_external else "a virtual dataset"
        return Dataset(name, dtype, shape, (), is_plain=False, big_endian=False, is_external=True)
    if layout == h5d.CHUNKED:
        dataset.chunk_iter(lambda chunk: extents.append((chunk.byte_offset, chunk.size)))
    elif (offset := dataset.get_offset()) is not None:
        extents.append((offset, dataset.get_storage_size()))
    is_plain = layout != h5d.CHUNKED and [length for _, length in extents] == [math.prod(shape) * item_size(dtype)]
    return Dataset(name, dtype, shape, tuple(extents), is_plain, stored.byteorder == ">", is_external=False)


def _address(member: Any) -> int:
    """`h5o.get_info` would also measure a group's list of names, and fail where that is lost."""
    low, high = h5g.get_objinfo(member).objno
    return int(low | high << 32)


def _attribute(member: Any, key: bytes) -> Any:
    attribute = h5a.open(member, key)
    shape, dtype = attribute.shape, attribute.dtype
    if shape is None:
        return None
    values = np.zeros(shape, dtype)
    attribute.read(values, h5t.py_create(dtype))
    return _plain(values)


def _attributes(path: str, member: Any, tree: Tree) -> dict[str, Any]:
    """Strings lie apart from their object, so one can be lost alone."""
    found: dict[str, Any] = {}
    keys: list[bytes] = []
    if h5a.get_num_attrs(member):
        h5a.iterate(member, keys.append)
    for key in keys:
        try:
            found[_plain(key)] = _attribute(member, key)
        except Exception as error:
            tree.broken[f"{path}{ATTRIBUTE_MARK}{_plain(key)}"] = str(error)
    return found


def _visit(path: str, group: h5g.GroupID, name: bytes, tree: Tree, seen: dict[Any, str]) -> h5g.GroupID | None:
    """Records one member of `group`, and returns it if it is a group not seen before."""
    link = group.links.get_info(name)
    if link.type != h5l.TYPE_HARD:
        target = group.links.get_val(name)
        if link.type == h5l.TYPE_EXTERNAL:
            tree.outside[path], target = os.fsdecode(target[0]), target[1]
        tree.links[path] = _plain(target)
        return None
    member = h5o.open(group, name)
    if (first := seen.setdefault(link.u, path)) != path:  # a hard link holds its object's address
        tree.links[path] = "/" + first
        return None
    attributes, is_group = _attributes(path, member, tree), isinstance(member, h5g.GroupID)
    if attributes or is_group:
        tree.attributes[path] = attributes
    if isinstance(member, h5d.DatasetID):
        tree.datasets.append(_describe(path, member, tree))
    return member if is_group else None


def _names(path: str, group: h5g.GroupID, tree: Tree) -> list[bytes]:
    names: list[bytes] = []
    try:
        group.links.iterate(names.append)
    except Exception as error:
        tree.broken[path] = str(error)
        # Layers are told apart by their order among the orphans, which takes all of them being orphans.
        if any(key.startswith("layer_names") for key in tree.attributes.get(path, ())):
            return []
    return names


def _walk(top: str, start: h5g.GroupID, tree: Tree, seen: dict[Any, str]) -> None:
    pending, watched = deque([(top, start, 0)]), time.monotonic()
    while pending:
        parent, group, depth = pending.popleft()
        if depth > MAX_CONFIG_DEPTH or len(seen) > MAX_HDF5_OBJECTS:
            raise _OverLimit(f"holds more than {MAX_HDF5_OBJECTS:,} objects or {MAX_CONFIG_DEPTH} levels of them")
        for name in _names(parent, group, tree):
            if (now := time.monotonic()) > watched + _WATCH_SECONDS:
                watched = now
                _watch()
            path = f"{parent}/{_plain(name)}" if parent else _plain(name)
            try:
                if (child := _visit(path, group, name, tree, seen)) is not None:
                    pending.append((path, child, depth + 1))
            except Exception as error:
                tree.broken[path] = str(error)


def _references(addresses: list[int]) -> Any:
    """h5py opens no object by its address, but a stored reference is just that."""
    with h5py.File(io.BytesIO(), "w") as scratch:
        stored = scratch.create_dataset("addresses", (len(addresses),), h5py.ref_dtype)
        stored.id.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array(addresses, "u8"), h5py.h5t.STD_REF_OBJ)
        return stored[:]


def _adopt(root: h5py.File, addresses: list[int], tree: Tree, seen: dict[Any, str]) -> None:
    """Walks the groups that look like a layer's and were not reached from the root."""
    for address, reference in zip(addresses, _references(addresses), strict=True):
        _watch()
        with suppress(Exception):
            group = None if address in seen else root[reference]
            if isinstance(group, h5py.Group) and ("weight_names" in group.attrs or group.id.links.exists(b"vars")):
                path = seen[address] = f"{ORPHANAGE}/{address}"
                tree.attributes[path] = _attributes(path, group.id, tree)
                _walk(path, group.id, tree, seen)
    # Without a path, the library cannot be asked for values.
    tree.datasets[:] = [found for found in tree.datasets if found.is_plain or not found.name.startswith(ORPHANAGE)]


def _tree(size: int, padded_size: int, addresses: list[int]) -> Tree:
    with _open(size, padded_size) as root:
        tree, top = Tree([], {}, {}, {}, {}), h5g.open(root.id, b"/")
        tree.attributes[""] = _attributes("", top, tree)
        seen = {_address(top): ""}
        _walk("", top, tree, seen)
        if addresses:
            _adopt(root, addresses, tree, seen)
    tree.datasets.sort()
    return tree


def _values(size: int, padded_size: int, dataset: Dataset, box: Box) -> list[bytes]:
    with _open(size, padded_size) as root:
        values = np.asarray(root[dataset.name][tuple(slice(start, start + length) for start, length in box)])
    if dataset.dtype == "string":
        return [bytes(value) for value in values.reshape(-1)]
    return [(values.byteswap() if values.dtype.byteorder == ">" else values).tobytes()]


def serve() -> None:
    # A damaged length can ask for any amount of memory. Not every system can cap it.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    job, size, arguments = pickle.load(sys.stdin.buffer)
    _watch()
    while True:
        try:
            outcome = "done", _tree(size, *arguments) if job == "tree" else _values(size, *arguments)
        except _OverLimit as error:
            job, size, arguments = _exchange("limit", str(error))
        except Exception as error:
            job, size, arguments = _exchange("failed", str(error) or type(error).__name__)
        else:
            job, size, arguments = _exchange(*outcome)
