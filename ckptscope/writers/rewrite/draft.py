"""The output before it is written. Values stay in the input's files; only structure is held and edited here."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import cached_property

from ckptscope.findings.code import named
from ckptscope.formats.graph_file import GraphFile
from ckptscope.formats.schema import KERAS_PACKAGE, Message, message_class
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding, Severity
from ckptscope.model.graph import Graph, graphs_of
from ckptscope.writers.contents import Contents, computed
from ckptscope.writers.rewrite.result import Change, Origin, Step

KERAS_METADATA = "keras_metadata.pb"


class Refusal(Exception):
    """The rewrite would be unsafe."""

    def __init__(self, code: str, message: str, subjects: Iterable[str] = (), fix: str | None = None) -> None:
        super().__init__(message)
        self.finding = named(code).saying(message, subjects, fix, severity="error")


class Draft(Contents):
    def __init__(self, artifact: Artifact) -> None:
        # The tensors of a bare graph are in its nodes.
        super().__init__(artifact, dict(artifact.tensors) if artifact.format.holds_variables else {})
        self.graph_edited = False
        self.origins: list[Origin] = []
        self.largest_error: float | None = None
        self.after_writing: list[Callable[[], None]] = []  # for what only the values tell; they may refuse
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
    def keras_metadata(self) -> Message | None:
        """A SavedModel's SavedMetadata."""
        for part in self.artifact.parts:
            if part.purpose == "side" and part.file.name == KERAS_METADATA:
                return message_class("SavedMetadata", KERAS_PACKAGE).FromString(part.file.read(0, part.size))
        return None

    @property
    def is_keras_file(self) -> bool:
        return self.artifact.format.keras is not None

    def set_values(self, name: str, data: bytes, shape: tuple[int, ...]) -> None:
        self.tensors[name] = computed(self.tensors[name], lambda: [data], shape=shape)

    def fault_in(self, written: Artifact) -> str | None:
        if not written.is_whole or any(finding.severity == "error" for finding in written.findings):
            return "it does not open whole"
        if self.graph_edited and list(map(_outline, written.graphs)) != list(map(_outline, self.graphs)):
            return "its graph differs"
        if written.format.holds_variables and written.tensors.keys() != self.tensors.keys():
            return "it lists other tensors than planned"
        return None

    def record(self, step: Step, description: str, subjects: Iterable[str] = ()) -> None:
        self.changes.append(Change(step, description, tuple(subjects)))

    def record_graph_edit(self, step: Step, description: str, subjects: Iterable[str]) -> None:
        """Does nothing without subjects."""
        if unique := tuple(dict.fromkeys(subjects)):
            self.graph_edited = True
            self.record(step, description, unique)

    def tell(
        self, code: str, severity: Severity, message: str, subjects: Iterable[str] = (), fix: str | None = None
    ) -> None:
        self.findings.append(named(code).saying(message, subjects, fix, severity=severity))


def _outline(graph: Graph) -> list[tuple[str | None, str, str, str, list[str]]]:
    return [(function, node.name, node.op, node.device, list(node.input)) for function, node in graph.iter_nodes()]
