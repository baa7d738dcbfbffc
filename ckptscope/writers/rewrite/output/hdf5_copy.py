"""An HDF5 file copied object by object, with a draft's edits. Deleting in place would free no room.

The library runs in this process here, and only on a file whose every object and value the guarded reader has read.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ckptscope.errors import DamagedError
from ckptscope.storage.files import File
from ckptscope.storage.paged import PagedStream
from ckptscope.writers.rewrite.draft import Draft, HeldValues
from ckptscope.writers.rewrite.output.copying import Meter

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


def copy_hdf5(draft: Draft, file: File, path: Path, meter: Meter) -> None:
    with path.open("w+b", buffering=0) as stream:
        sink = _Sink(stream)
        try:
            with h5py.File(PagedStream(file.read, file.size), "r") as source, h5py.File(sink, "w") as target:
                _Copier(draft, target, meter).copy_group(source, "", "")
        except (OSError, RuntimeError, KeyError, ValueError, TypeError) as error:
            raise sink.error or DamagedError(file.path, f"the HDF5 library cannot copy it: {error}") from error
        if sink.error:
            raise sink.error


class _Copier:
    def __init__(self, draft: Draft, target: h5py.File, meter: Meter) -> None:
        self._edits, self._target, self._meter = draft.keras, target, meter
        self._tensors = {tensor.name: (name, tensor) for name, tensor in draft.tensors.items()}
        self._attributes = {**draft.keras.attributes, "": {**draft.keras.attributes.get("", {}), **_configs(draft)}}
        self._known = draft.artifact.tensors
        self._first_names: dict[int, str | None] = {}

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
        if old in self._known and old not in self._tensors:
            return None
        name, tensor = self._tensors.get(old, (beside, None))
        if tensor is not None and isinstance(tensor.source, HeldValues):
            self._copy_attributes(dataset, self._target.create_dataset(name, data=tensor.read()), old)
        else:
            self._target.copy(dataset, name)
        self._meter.advance(tensor.nbytes if tensor else 0)
        return name

    def _copy_attributes(self, source: Any, target: Any, path: str) -> None:
        edits = self._attributes.get(path, {})
        for key in source.attrs:
            dtype = source.attrs.get_id(key).dtype
            value = edits[key] if key in edits else source.attrs[key]
            if value is None:
                continue
            text = h5py.check_string_dtype(dtype)
            if key in edits or (text and text.length is None and self._edits.ascii_attributes):
                # Old Keras expects bytes, which h5py 2 returns for ASCII and not for UTF-8.
                is_kept = text and text.length is None and not self._edits.ascii_attributes
                dtype, value = dtype if is_kept else _ASCII, _encoded(value)
            target.attrs.create(key, value, dtype=dtype)


def _encoded(value: Any) -> Any:
    if isinstance(value, list | np.ndarray):
        return np.array([_encoded(item) for item in value], dtype=object)
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


def _configs(draft: Draft) -> dict[str, str | None]:
    """The root's attributes that changed. None removes one."""
    model, edits = draft.artifact.keras, draft.keras
    assert model
    pairs = {
        "model_config": (model.config, edits.config),
        "training_config": (model.training_config, edits.training_config),
    }
    return {key: None if new is None else json.dumps(new) for key, (old, new) in pairs.items() if new != old}
