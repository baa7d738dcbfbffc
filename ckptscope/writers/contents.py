"""What a writer is given: an artifact, and how the copy differs from it. Values stay in their files until then."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from ckptscope.formats.crc import crc32c
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import Config
from ckptscope.model.part import Part
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.storage.files import File

Attributes = dict[str, dict[str, Any]]  # of HDF5 objects, by path


@dataclass(frozen=True)
class ComputedValues:
    """The source of a tensor that lies in no file."""

    path: str
    compute: Callable[[], Iterable[bytes]]

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        return iter(self.compute())


def computed(tensor: Tensor, compute: Callable[[], Iterable[bytes]], **changes: Any) -> Tensor:
    """`tensor` with other values, and perhaps another `dtype` or `shape`."""
    return replace(tensor, pieces=(), source=ComputedValues(tensor.source.path, compute), **changes)


class Portion(NamedTuple):
    """Values to write: a whole tensor, or with `piece` one of its stored slices."""

    tensor: Tensor
    piece: Piece | None = None


@dataclass
class KerasEdits:
    config: Config | None
    training_config: Config | None
    attributes: Attributes = field(default_factory=dict)  # new values, by the input's path
    # The new path of an HDF5 group and all that is in it; None leaves it out.
    groups: dict[str, str | None] = field(default_factory=dict)
    ascii_attributes: bool = False


class Hdf5Outline(NamedTuple):
    """All of an HDF5 file but its datasets."""

    attributes: Attributes
    links: dict[str, str]


class Contents:
    def __init__(self, artifact: Artifact, tensors: dict[str, Tensor]) -> None:
        self.artifact = artifact
        self.tensors = tensors  # by the name in the output; each keeps the input's name in `name`
        self.omitted: set[File] = set()
        self.replaced: dict[File, Iterable[bytes]] = {}
        self.others: list[File] = []  # in the artifact's folder, but no part of it
        self.checksums: dict[str, int] = {}  # of the values that went into the output
        # For a damaged input, whose files cannot be copied: the slices to write, and what to build HDF5 from.
        self.portions: dict[str, tuple[Portion, ...]] | None = None
        self.outline: Hdf5Outline | None = None

    @cached_property
    def keras(self) -> KerasEdits:
        model = self.artifact.keras
        return KerasEdits(deepcopy(model.config), deepcopy(model.training_config)) if model else KerasEdits(None, None)

    @property
    def tensors_edited(self) -> bool:
        return self.artifact.format.holds_variables and self.tensors != self.artifact.tensors

    @property
    def writes_bundle(self) -> bool:
        """Whether the tensors are written one by one, where a bundle's files could be copied as they are."""
        store = self.artifact.format.store
        return store == "table" or (store == "bundle" and (self.tensors_edited or self.portions is not None))

    def copied_parts(self) -> list[Part]:
        rewritten = ("index", "data", "table") if self.writes_bundle else ()
        return [part for part in self.artifact.parts if part.purpose not in rewritten and part.file not in self.omitted]

    def bytes_of(self, file: File) -> Iterable[bytes]:
        return self.replaced[file] if file in self.replaced else file.chunks()

    def values(self, name: str) -> Iterator[bytes]:
        """A tensor's chunks or strings. Their checksum is kept, for the check of the output."""
        tensor, crc = self.tensors[name], 0
        for chunk in tensor.chunks() if tensor.is_numeric else tensor.strings():
            crc = crc32c(chunk, crc)
            yield chunk
        self.checksums[name] = crc

    def fault_in(self, written: Artifact) -> str | None:
        """What is wrong with the copy, beyond its tensors."""
        return None
