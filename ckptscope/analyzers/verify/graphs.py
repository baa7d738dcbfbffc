"""What is wrong with graph files, and with a SavedModel's assets and fingerprint."""

from __future__ import annotations

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from ckptscope.analyzers.verify.faults import Fault
from ckptscope.findings import codes
from ckptscope.formats import graph_file, impostors, line_endings, protos
from ckptscope.formats.farmhash import fingerprint64
from ckptscope.formats.fingerprint import has_checksum
from ckptscope.formats.wire import WireError
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.part import Part
from ckptscope.storage.files import File

FINGERPRINT = "fingerprint.pb"
MAX_HASHED_BYTES = 32 << 20  # the hash runs in Python
_MARKUP = (".html", ".htm", ".xml", ".svg", ".xhtml", ".pmml")


def diagnose(part: Part, message: str) -> list[Fault]:
    def parses(file: File) -> bool:
        return bool(graph_file.read_binary(file, message))

    # Graphs have no checksum, and a guess at a spared pair can parse and still be wrong.
    if part.error and (restored := line_endings.restore(part.file, parses, search=False)):
        return [Fault(codes.LINE_ENDINGS, part.path, line_endings.CAUSE, mended=restored)]
    return []


def _parses_as_metadata(file: File) -> bool:
    try:
        return bool(protos.KerasSavedMetadata.FromString(file.read(0, file.size)).nodes)
    except DecodeError:
        return False


def diagnose_companion(part: Part) -> list[Fault]:
    """An asset may be empty, or any text, but not a stand-in for itself."""
    is_metadata = part.error and part.file.name == "keras_metadata.pb"
    if is_metadata and (restored := line_endings.restore(part.file, _parses_as_metadata, search=False)):
        return [Fault(codes.LINE_ENDINGS, part.path, line_endings.CAUSE, mended=restored)]
    error = None if part.error else impostors.placeholder(part.file)
    if error and (
        error.code == codes.GIT_LFS_POINTER
        or (error.code == codes.HTML_PAGE and not part.path.lower().endswith(_MARKUP))
    ):
        return [Fault.from_error(error)]
    return []


def check_references(artifact: Artifact) -> Iterator[Fault]:
    if not artifact.graphs:
        return
    from ckptscope.graphs.flaws import dangling_inputs
    from ckptscope.graphs.index import GraphIndex

    if missing := dict.fromkeys(name for graph in artifact.graphs for name in dangling_inputs(GraphIndex(graph))):
        cause = f"has inputs that name nothing in the graph, so TensorFlow will not load it: {wording.listed(missing)}"
        yield Fault(
            codes.DANGLING_REFERENCE, artifact.graphs[0].file.file.path, cause, advice=codes.DANGLING_INPUT.fix or ""
        )


def _fingerprint(file: File) -> protos.FingerprintDef | None:
    try:
        stored = protos.FingerprintDef.FromString(file.head(impostors.HEAD_BYTES))
    except DecodeError:
        return None
    return stored if stored.ListFields() else None


def check_fingerprint(artifact: Artifact, damaged_paths: set[str]) -> tuple[list[Fault], bool]:
    """The faults, and whether a checksum was there for the graph to be held to."""
    part = next((p for p in artifact.parts if p.purpose == "side" and p.file.name == FINGERPRINT), None)
    if part is None or part.path in damaged_paths:
        return [], False
    if (stored := _fingerprint(part.file)) is None:
        return [Fault(codes.MALFORMED, part.path, "is not a fingerprint", advice=f"Delete {FINGERPRINT}.")], False
    faults, has_checked_graph = [], False
    for other in artifact.parts:
        if other.path in damaged_paths or other.error or other.size > MAX_HASHED_BYTES:
            continue
        if other.purpose == "index" and stored.checkpoint_hash:
            is_same = fingerprint64(other.file.head(other.size)) == stored.checkpoint_hash
            what = "belongs to another export, or was written again later"
        # TensorFlow 2.11, the first to write the file, hashed something else.
        elif other.file.name == "saved_model.pb" and stored.version.producer and stored.saved_model_checksum:
            is_same, has_checked_graph = _graph_matches(other.file, stored.saved_model_checksum), True
            what = "was damaged or edited after the export"
        else:
            continue
        if not is_same:
            advice = f"Get a fresh copy. If the change was meant, delete {FINGERPRINT}: TensorFlow loads without it."
            cause = f"does not match {FINGERPRINT}: it {what}"
            faults.append(Fault(codes.FINGERPRINT_MISMATCH, other.path, cause, advice=advice))
    return faults, has_checked_graph


def _graph_matches(file: File, checksum: int) -> bool:
    try:
        return has_checksum(file.head(file.size), checksum)
    except (WireError, RecursionError):
        return False
