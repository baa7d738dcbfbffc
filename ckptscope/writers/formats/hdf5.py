"""An HDF5 file, copied object by object with edits or built anew. Deleting in place would free no room.

The library runs in this process here, and reads only a file whose every object and value the guarded reader has read.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ckptscope.errors import DamagedError
from ckptscope.formats.dtypes import numpy_dtype
from ckptscope.model.tensor import Tensor
from ckptscope.storage.files import File
from ckptscope.storage.paged import PagedStream
from ckptscope.writers.contents import ComputedValues, Contents, Hdf5Outline
from ckptscope.writers.meter import Meter

_MOST_ATTRIBUTE_BYTES = 64_000
# Old Keras expects bytes, which h5py 2 returns for ASCII and not for UTF-8.
_ASCII = h5py.string_dtype("ascii")


class _Sink:
    """Holds back a failure to write until the library has closed the file, since it does not recover from one."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, data: Any) -> int:
        view = memoryview(data).cast("B")
        try:
            while view and not self.error:
                view = view[self._stream.write(view) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int) -> None:
        try:
            self._stream.truncate(size)
        except OSError as error:
            self.error = self.error or error


def write_hdf5(contents: Contents, source: File | None, path: Path, meter: Meter) -> None:
    """From `contents.outline` if there is one, else from `source`, which is copied as it is if nothing was edited."""
    if source and not contents.outline and not contents.tensors_edited and not _is_edited(contents):
        meter.write(path, source.chunks())
        return
    reserved = _write_structure(contents, source, path, meter)
    with path.open("r+b") as values:
        for name, offset in reserved.items():
            values.seek(offset)
            values.writelines(meter.counting(contents.values(name)))


def stream_hdf5(contents: Contents, scratch: Path, meter: Meter) -> tuple[int, Iterator[bytes]]:
    """The size and the bytes of `contents.outline`, for a zip. `scratch` holds no values, so they are written once."""
    reserved = _write_structure(contents, None, scratch, meter)
    structure = File(str(scratch), scratch.stat().st_size)

    def chunks() -> Iterator[bytes]:
        position = 0
        for name, offset in sorted(reserved.items(), key=lambda item: item[1]):
            yield from structure.chunks(position, offset - position)
            yield from meter.counting(contents.values(name))
            position = offset + contents.tensors[name].nbytes
        yield from structure.chunks(position, structure.size - position)
        scratch.unlink()

    return structure.size, chunks()


def _write_structure(contents: Contents, source: File | None, path: Path, meter: Meter) -> dict[str, int]:
    """Returns where the values of each new dataset belong."""
    with path.open("w+b", buffering=0) as stream:
        sink = _Sink(stream)
        try:
            with h5py.File(sink, "w") as target:
                builder = _Builder(contents, target, meter)
                if contents.outline:
                    builder.build(contents.outline)
                elif source:
                    with h5py.File(PagedStream(source.read, source.size), "r") as root:
                        builder.copy_group(root, "", "")
        except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
            cause = f"the HDF5 library cannot make a file of it: {error}"
            raise sink.error or DamagedError(contents.artifact.path, cause) from error
        if sink.error:
            raise sink.error
    return builder.reserved


class _Builder:
    def __init__(self, contents: Contents, target: h5py.File, meter: Meter) -> None:
        self._contents, self._edits, self._target, self._meter = contents, contents.keras, target, meter
        self._tensors = {tensor.name: (name, tensor) for name, tensor in contents.tensors.items()}
        self._attributes = {**self._edits.attributes, "": {**self._edits.attributes.get("", {}), **_configs(contents)}}
        self._first_names: dict[int, str | None] = {}
        self.reserved: dict[str, int] = {}  # where the values of a tensor go, once the library has closed the file

    def build(self, outline: Hdf5Outline) -> None:
        root, tensors = self._target, self._contents.tensors
        for name, tensor in tensors.items():
            self._create_dataset(name, tensor)
        for name, own in outline.attributes.items():
            holder = root[name] if name in tensors else root.require_group(name or "/")
            holder.attrs.update({key: _storable(value) for key, value in own.items() if value is not None})
        for name, first in outline.links.items():
            if name not in root and first in root:
                root[name] = root[first]

    def _create_dataset(self, name: str, tensor: Tensor) -> h5py.Dataset:
        if not tensor.is_numeric:
            return self._target.create_dataset(name, data=tensor.read(), dtype=_ASCII)
        dtype = numpy_dtype(tensor.dtype)
        # Keras stores the narrow floats as opaque bytes, with the dtype in an attribute.
        stored = dtype if dtype.type.__module__ == "numpy" else np.dtype(f"V{dtype.itemsize}")
        if tensor.shape and tensor.elements:
            settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            settings.set_fill_time(h5py.h5d.FILL_TIME_NEVER)
            dataset = self._target.create_dataset(name, tensor.shape, stored, dcpl=settings)
            self.reserved[name] = dataset.id.get_offset()
        else:  # h5py drops those settings for a scalar
            values = np.frombuffer(b"".join(self._contents.values(name)), stored)
            values = values.reshape([size or 0 for size in tensor.shape])
            dataset = self._target.create_dataset(name, data=values)
        if stored != dtype:
            dataset.attrs["dtype"] = tensor.dtype
        return dataset

    def copy_group(self, source: h5py.Group, old: str, new: str) -> None:
        """Breadth first, as the reader goes, so that both agree on the first name of an object that has several."""
        self._first_names[h5py.h5o.get_info(source.id).addr] = "/"
        pending, second_names = [(source, old, new)], []
        for group, old, new in pending:
            # A group that only led to datasets appears again where one of them still needs it.
            if group.attrs or not len(group) or not old:
                self._copy_attributes(group, self._target.require_group(new or "/"), old)
            for name in group:
                before = f"{old}/{name}".lstrip("/")
                if (after := self._edits.groups.get(before, f"{new}/{name}".lstrip("/"))) is None:
                    continue
                if isinstance(link := group.get(name, getlink=True), h5py.SoftLink | h5py.ExternalLink):
                    self._target[after] = link
                elif (address := h5py.h5o.get_info((member := group[name]).id).addr) in self._first_names:
                    second_names.append((after, self._first_names[address]))
                elif isinstance(member, h5py.Group):
                    self._first_names[address] = after
                    pending.append((member, before, after))
                else:
                    self._first_names[address] = self._copy_dataset(member, before, after)
        for name, first in second_names:
            if first and first in self._target:
                self._target[name] = self._target[first]

    def _copy_dataset(self, dataset: h5py.Dataset, old: str, beside: str) -> str | None:
        if old in self._contents.artifact.tensors and old not in self._tensors:
            return None
        name, tensor = self._tensors.get(old, (beside, None))
        if tensor is not None and isinstance(tensor.source, ComputedValues):
            self._copy_attributes(dataset, self._create_dataset(name, tensor), old, but="dtype")
        else:
            self._target.copy(dataset, name)
            self._meter.advance(tensor.nbytes if tensor else 0)
        return name

    def _copy_attributes(self, source: Any, target: Any, path: str, but: str = "") -> None:
        edits = self._attributes.get(path, {})
        for key in source.attrs:
            dtype = source.attrs.get_id(key).dtype
            value = edits[key] if key in edits else source.attrs[key]
            if value is None or key == but:
                continue
            text = h5py.check_string_dtype(dtype)
            if key in edits or (text and text.length is None and self._edits.ascii_attributes):
                is_kept = text and text.length is None and not self._edits.ascii_attributes
                dtype, value = dtype if is_kept else _ASCII, _encoded(value)
            target.attrs.create(key, value, dtype=dtype)


def _encoded(value: Any) -> Any:
    if isinstance(value, list | np.ndarray):
        return np.array([_encoded(item) for item in value], dtype=object)
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


def _storable(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind != "U":
        return array
    # Standalone Keras 2.2 takes a list of names only at a fixed width.
    if array.ndim and (fixed := _encoded(array).astype("S")).nbytes <= _MOST_ATTRIBUTE_BYTES:
        return fixed
    texts = [_encoded(text).replace(b"\0", b"") for text in array.reshape(-1).tolist()]
    return np.array(texts, _ASCII).reshape(array.shape)


def _is_edited(contents: Contents) -> bool:
    edits = contents.keras
    return bool(edits.attributes or edits.groups or edits.ascii_attributes or _configs(contents))


def _configs(contents: Contents) -> dict[str, str | None]:
    """The root's attributes that changed. None removes one."""
    model, edits = contents.artifact.keras, contents.keras
    if not model:
        return {}
    pairs = {
        "model_config": (model.config, edits.config),
        "training_config": (model.training_config, edits.training_config),
    }
    return {key: None if new is None else json.dumps(new) for key, (old, new) in pairs.items() if new != old}
