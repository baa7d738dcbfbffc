"""The output before it is written. Values stay in the input's files; only structure is held and edited here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ckptscope.formats.graph_file import GraphFile
from ckptscope.formats.schema import KERAS_PACKAGE, Message, message_class
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding, Severity
from ckptscope.model.graph import Graph, graphs_of
from ckptscope.model.keras import Config
from ckptscope.model.tensor import Tensor
from ckptscope.storage.files import File
from ckptscope.writers.rewrite.result import Change, Step

KERAS_METADATA = "keras_metadata.pb"


class Refusal(Exception):
    """The rewrite would be unsafe."""

    def __init__(self, code: str, message: str, subjects: Iterable[str] = (), fix: str | None = None) -> None:
        super().__init__(message)
        self.finding = Finding(code, "error", message, tuple(subjects), fix)


@dataclass(frozen=True)
class HeldValues:
    """The source of a tensor that a step computed."""

    path: str
    data: bytes

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        yield self.data


@dataclass
class KerasEdits:
    config: Config | None
    training_config: Config | None
    # New values of HDF5 attributes, by the input's path.
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The new path of an HDF5 group and all that is in it; None leaves it out.
    groups: dict[str, str | None] = field(default_factory=dict)
    ascii_attributes: bool = False


class Draft:
    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact
        # By the name in the output. Each keeps the input's name in `name`. Those of a bare graph are in its nodes.
        self.tensors: dict[str, Tensor] = {} if artifact.kind == "graph_def" else dict(artifact.tensors)
        self.graph_edited = False
        self.omitted: set[File] = set()
        self.changes: list[Change] = []
        self.findings: list[Finding] = []
        self.unchecked: list[str] = []

    @cached_property
    def graph_file(self) -> GraphFile | None:
        """A step that edits it says so with `graph_edited`; otherwise the file is copied as it is."""
        return self.artifact.graphs[0].file.copy() if self.artifact.graphs else None

    @property
    def graphs(self) -> list[Graph]:
        """Fresh views each time, since a view remembers the nodes that it saw."""
        return graphs_of(self.graph_file) if self.graph_file else []

    @cached_property
    def objects(self) -> Message | None:
        """The checkpoint's TrackableObjectGraph."""
        return deepcopy(self.artifact.object_graph.proto) if self.artifact.object_graph else None

    @cached_property
    def keras(self) -> KerasEdits:
        model = self.artifact.keras
        return KerasEdits(deepcopy(model.config), deepcopy(model.training_config)) if model else KerasEdits(None, None)

    @cached_property
    def keras_metadata(self) -> Message | None:
        """A SavedModel's SavedMetadata."""
        for part in self.artifact.parts:
            if part.purpose == "side" and part.file.name == KERAS_METADATA:
                return message_class("SavedMetadata", KERAS_PACKAGE).FromString(part.file.read(0, part.size))
        return None

    @property
    def is_keras_file(self) -> bool:
        return self.artifact.kind.startswith("keras")

    @property
    def tensors_edited(self) -> bool:
        return self.artifact.kind != "graph_def" and self.tensors != self.artifact.tensors

    def set_values(self, name: str, data: bytes, shape: tuple[int, ...]) -> None:
        source = HeldValues(self.artifact.path, data)
        self.tensors[name] = replace(self.tensors[name], shape=shape, pieces=(), source=source)

    def record(self, step: Step, description: str, subjects: Iterable[str] = ()) -> None:
        self.changes.append(Change(step, description, tuple(subjects)))

    def record_graph_edit(self, step: Step, description: str, subjects: Iterable[str]) -> None:
        """Does nothing without subjects."""
        if named := tuple(dict.fromkeys(subjects)):
            self.graph_edited = True
            self.record(step, description, named)

    def tell(
        self, code: str, severity: Severity, message: str, subjects: Iterable[str] = (), fix: str | None = None
    ) -> None:
        self.findings.append(Finding(code, severity, message, tuple(subjects), fix))
