"""Tensors whose values are ranges of bytes in a file, and the files that hold them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from ckptscope.errors import CkptscopeError, DamagedError, TruncatedError
from ckptscope.findings import codes
from ckptscope.formats import impostors
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.limits import MAX_RANK
from ckptscope.model.artifact import Artifact, tensor_spans
from ckptscope.model.part import Part
from ckptscope.model.role import Role
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers.members import named
from ckptscope.readers.parts import add_absent, add_damaged
from ckptscope.storage import paths
from ckptscope.storage.files import File
from ckptscope.storage.views import joined

# From a tensor's stored bytes to what `ValueSource.stream` gives.
Decode = Callable[[File], Iterator[bytes]]
_PACKED_BITS = {"int4": 4, "uint4": 4, "float4_e2m1fn": 4, "int2": 2, "uint2": 2}
_MOST_ELEMENTS = 1 << 62


def is_shape(stored: object) -> bool:
    if not isinstance(stored, list | tuple) or len(stored) > MAX_RANK:
        return False
    return all(type(size) is int and size >= 0 for size in stored) and math.prod(filter(None, stored)) < _MOST_ELEMENTS


def stored_length(dtype: str, shape: Sequence[int]) -> int:
    """Ports pack several values of a sub-byte dtype into each byte."""
    return -(-math.prod(shape) * _PACKED_BITS.get(dtype, 8 * item_size(dtype)) // 8)


def unpacked(chunks: Iterable[bytes], dtype: str, count: int) -> Iterator[bytes]:
    """A byte for each value, as TensorFlow has them."""
    if not (bits := _PACKED_BITS.get(dtype)):
        yield from chunks
        return
    import numpy as np

    for chunk in chunks:
        values = np.frombuffer(chunk, "u1")[:, None] >> np.arange(0, 8, bits, dtype="u1") & (1 << bits) - 1
        yield values.tobytes()[:count]
        count -= min(count, values.size)


class RangeSource:
    """Collects an artifact's tensors and files. `finish` records each file with the first damage that it showed."""

    def __init__(self, artifact: Artifact) -> None:
        self.path, self._artifact = artifact.path, artifact
        self.tensors: dict[str, Tensor] = {}
        self._pieces: dict[str, tuple[Piece, ...]] = {}
        self._decoders: dict[str, Decode] = {}
        self._unreadable: dict[str, CkptscopeError] = {}  # by tensor
        self._files: dict[str, tuple[File, str, Role]] = {}
        self._unusable: dict[str, CkptscopeError] = {}  # by path: files that are absent or stand-ins
        self._damage: dict[str, CkptscopeError] = {}
        self._ends: Counter[str] = Counter()
        self._claimed: set[tuple[Piece, ...]] = set()
        self._repeats: Counter[str] = Counter()
        self._present = {file.path: file for file in artifact.location.files}

    def add_file(self, file: File, holds: str, rest: Role = "container") -> None:
        """`rest` is the role of the bytes that are no tensor's."""
        self._files[file.path] = file, holds, rest

    def companion(self, name: str, holds: str, rest: Role = "unreferenced") -> File:
        """The file that the model names. One that is absent, or outside its folder, is reported and has no bytes."""
        if not paths.stays_inside(name):
            path = f"{self.path} → {name}"
            if path not in self._unusable:
                cause = f"values lie in {name}, outside the model's folder, which is never opened"
                self._unusable[path] = DamagedError(self.path, cause, code=codes.OUTSIDE_PATH)
                self._damage.setdefault(self.path, self._unusable[path])
            return File(path, 0)
        path = paths.join(self._artifact.location.folder, plain_name(name))
        file = self._present.get(path)
        if path not in self._files and path not in self._unusable:
            if file is None:
                self._unusable[path] = add_absent(self._artifact, path, "container", holds, codes.MISSING_SHARD)
            else:
                self.add_file(file, holds, rest)
                if file.size and (error := impostors.placeholder(file)) and error.code != codes.UTF8_ROUND_TRIP:
                    self._unusable[path] = self._damage[path] = error
        return file or File(path, 0)

    def lost(self, error: CkptscopeError) -> File:
        """Stands for bytes that cannot be placed in any file."""
        path = f"{self.path} → ?"
        self._unusable[path] = error
        self._damage.setdefault(self.path, error)
        return File(path, 0)

    def is_usable(self, file: File) -> bool:
        return file.path not in self._unusable

    def note_damage(self, file: File, error: CkptscopeError) -> None:
        self._damage.setdefault(file.path, error)

    def add(
        self, name: str, dtype: str, shape: Sequence[int], pieces: Sequence[Piece], decode: Decode | None = None
    ) -> Tensor:
        """Without `decode`, the pieces are the values. A name that repeats gets a number, as in `w#2`."""
        given, pieces = name, tuple(pieces)
        while name in self.tensors:
            self._repeats[given] += 1
            name = f"{given}#{self._repeats[given] + 1}"
        # Converters store equal tensors once. The bytes count for the first.
        owned = () if pieces in self._claimed else pieces
        self._claimed.add(pieces)
        tensor = self.tensors[name] = Tensor(name, dtype, tuple(shape), owned, self)
        self._pieces[name] = pieces
        for piece in pieces:
            self._ends[piece.file.path] = max(self._ends[piece.file.path], piece.offset + piece.length)
        length, needed = sum(piece.length for piece in pieces), stored_length(dtype, shape)
        if decode:
            self._decoders[name] = decode
        elif tensor.is_numeric and length != needed:
            path = pieces[0].file.path if pieces and pieces[0].file.path in self._files else self.path
            error = DamagedError(path, f"{name} stores {length:,} bytes, and its shape and dtype need {needed:,}")
            self._unreadable[name] = error
            self._damage.setdefault(path, error)
        return tensor

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        if error := self._unreadable.get(tensor.name):
            raise error
        windows = []
        for file, offset, length, *_ in self._pieces[tensor.name]:
            if error := self._unusable.get(file.path):
                raise error
            if offset + length > file.size and length:
                cause = f"cut short: {tensor.name} ends at byte {offset + length:,} of {file.size:,}"
                raise TruncatedError(file.path, cause)
            windows.append(file.window(min(offset, file.size), length))
        stored = windows[0] if len(windows) == 1 else joined(self.path, windows)
        decode = self._decoders.get(tensor.name)
        yield from decode(stored) if decode else unpacked(stored.chunks(), tensor.dtype, tensor.elements)

    def finish(self) -> None:
        artifact = self._artifact
        for path, (file, holds, rest) in self._files.items():
            end, error = self._ends[path], self._damage.get(path)
            if end > file.size and self.is_usable(file) and not isinstance(error, TruncatedError):
                error = TruncatedError(
                    path, f"cut short: it has {file.size:,} of the {end:,} bytes that its tensors need"
                )
            if error:
                add_damaged(artifact, file, "container", holds, error, expected_size=max(end, file.size), rest=rest)
            else:
                artifact.parts.append(Part(file, "container", holds, rest=rest))
        artifact.parts.sort(key=lambda part: part.path != self.path)
        artifact.load_tensors = partial(dict, self.tensors)
        artifact.span_sources.append(lambda: tensor_spans(artifact.tensors.values()))


def plain_name(name: str) -> str:
    """A file's name as a model states it, without any `./`."""
    return "/".join(step for step in name.split("/") if step not in ("", "."))


def named_beside(leader: File, names: Iterable[str]) -> list[File]:
    """Those of the named files that exist, and lie in the leader's folder."""
    inside = dict.fromkeys(plain_name(name) for name in names if paths.stays_inside(name))
    return [file for file in named(paths.parent(leader.path), inside) if file.name != leader.name]
