"""Everything that one save wrote: a checkpoint, a SavedModel, a graph or a Keras file."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ckptscope.errors import UsageError
from ckptscope.formats.bundle import Header
from ckptscope.model import wording
from ckptscope.model.byte_map import ByteMap, Span, tile
from ckptscope.model.finding import Finding
from ckptscope.model.format import Format
from ckptscope.model.graph import Graph
from ckptscope.model.keras import KerasModel
from ckptscope.model.location import Kind, Location
from ckptscope.model.object_graph import ObjectGraph, readable_key
from ckptscope.model.part import Part
from ckptscope.model.port import PortModel
from ckptscope.model.tensor import Tensor


@dataclass(eq=False, repr=False)
class Artifact:
    """It may be partial: `parts` and `findings` say what is absent or damaged, and the rest stays usable.

    It holds no open file, and no values but the object graph's.
    """

    location: Location
    parts: list[Part] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    graphs: list[Graph] = field(default_factory=list)
    object_graph: ObjectGraph | None = None
    keras: KerasModel | None = None
    port: PortModel | None = None
    bundle_header: Header | None = None
    # Readers fill these in, so that a job pays only for what it uses.
    load_tensors: Callable[[], dict[str, Tensor]] = dict
    span_sources: list[Callable[[], Iterable[Span]]] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"Artifact({self.kind}, {self.path!r})"

    @property
    def format(self) -> Format:
        return self.location.format

    @property
    def kind(self) -> Kind:
        return self.location.kind

    @property
    def path(self) -> str:
        return self.location.path

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """By name, with roles. Those of a bare GraphDef are its constants."""
        return self.load_tensors()

    @property
    def graph(self) -> Graph | None:
        """The graph for serving, else the first one."""
        return next((g for g in self.graphs if "serve" in g.tags), self.graphs[0] if self.graphs else None)

    @property
    def producer(self) -> str | None:
        """The version string of the TensorFlow, or in a Keras file of the Keras, that wrote it."""
        if self.graphs:
            return self.graphs[0].tensorflow_version
        return self.keras.version if self.keras else None

    @property
    def is_whole(self) -> bool:
        """Whether no part is known to be absent or damaged. Only `verify` reads the values."""
        return all(part.state == "present" for part in self.parts)

    @cached_property
    def byte_map(self) -> ByteMap:
        return tile(self.parts, itertools.chain.from_iterable(source() for source in self.span_sources))

    def require_unchanged(self) -> None:
        """Raises `ChangedError` if a file was replaced or removed since it was found."""
        for file in {file.path: file for file in (*self.location.files, *(part.file for part in self.parts))}.values():
            file.require_unchanged()

    def find_tensor(self, name: str) -> Tensor:
        """The tensor with this name or readable name. A wrong name raises with the nearest ones."""
        if tensor := self.tensors.get(name) or self.tensors.get(name.removesuffix(":0")):
            return tensor

        for tensor in self.tensors.values():
            if name in (tensor.label, readable_key(tensor.name)):
                return tensor
        close = wording.nearest(name, (tensor.label for tensor in self.tensors.values()))
        hint = f"the nearest are {wording.listed(close)}" if close else f"{wording.command('ls', self.path)} lists them"
        raise UsageError(self.path, f"has no tensor named {name}; {hint}")


def tensor_spans(tensors: Iterable[Tensor]) -> Iterator[Span]:
    new = tuple.__new__
    for tensor in tensors:
        for file, offset, length, _, _ in tensor.pieces:
            yield new(Span, (file[0], file[2] + offset, length, tensor.name, tensor.verdict[0], "tensor"))
