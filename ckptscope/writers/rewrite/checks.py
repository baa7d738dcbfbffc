"""Damaged input is refused, and output is read again before it is published."""

from __future__ import annotations

import zlib
from collections.abc import Iterable

from ckptscope.errors import ChecksumError, CkptscopeError, DamagedError
from ckptscope.formats.crc import crc_of_chunks
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.slices import resolve
from ckptscope.formats.zip_archive import iter_member, read_members
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import Graph
from ckptscope.model.location import Location
from ckptscope.model.tensor import Tensor
from ckptscope.readers.bundle import BundleSource
from ckptscope.readers.opening import open_path
from ckptscope.readers.sliced import volume
from ckptscope.writers.rewrite.draft import Draft, HeldValues, Refusal
from ckptscope.writers.rewrite.output.artifacts import writes_bundle
from ckptscope.writers.rewrite.output.copying import Meter

_UNSALVAGEABLE = ("graph_def", "meta_graph")


def damaged_input(location: Location, cause: str, subjects: Iterable[str]) -> Refusal:
    fix = wording.command("salvage", location.path, "-o", wording.output_beside(location.path, "salvaged"))
    message = f"The input is damaged, and a copy would hide that. {cause.rstrip('.')}."
    return Refusal("damaged-input", message, subjects, None if location.kind in _UNSALVAGEABLE else fix)


def _fits(tensor: Tensor) -> bool:
    width, pieces = item_size(tensor.dtype), tensor.pieces
    if len(pieces) == 1 and pieces[0].box is None:
        return not width or pieces[0].length == tensor.nbytes
    counts = {piece.box: volume(resolve(piece.box, tensor.shape)) for piece in pieces}
    is_tiled = len(counts) == len(pieces) and sum(counts.values()) == tensor.elements
    return is_tiled and all(not width or piece.length == counts[piece.box] * width for piece in pieces)


def require_whole(artifact: Artifact) -> None:
    """What opening has shown. Values are checked as they are read."""
    if errors := [part.error for part in artifact.parts if part.error]:
        files = [error.file for error in errors]
        if errors[0].code == "git-lfs-pointer":
            raise Refusal("damaged-input", f"{errors[0]}.", files, "git lfs pull")
        raise damaged_input(artifact.location, str(errors[0]), files)
    if artifact.bundle_header and (misfits := [t.name for t in artifact.tensors.values() if not _fits(t)]):
        cause = f"The stored size of {wording.listed(misfits)} does not fit the shape"
        raise damaged_input(artifact.location, cause, misfits)
    for finding in artifact.findings:
        if finding.code == "outside-path":
            raise Refusal("cannot-copy", f"A copy would be incomplete. {finding.message}", finding.subjects)
        if finding.severity == "error":
            raise damaged_input(artifact.location, finding.message, finding.subjects)


def read_values(tensor: Tensor, meter: Meter) -> int:
    """Raises if the values are damaged. Returns a checksum of them where the format stores none."""
    if isinstance(source := tensor.source, BundleSource):
        for piece in tensor.pieces:
            for chunk in source.stream_piece(tensor, piece):
                meter.advance(len(chunk))
        return 0
    if tensor.is_numeric or tensor.dtype == "string":
        return crc_of_chunks(meter.counting(tensor.chunks() if tensor.is_numeric else tensor.strings()))
    return 0


def _check_zip(artifact: Artifact) -> None:
    file = artifact.location.files[0]
    for member in read_members(file) if artifact.kind == "keras_zip" else ():
        crc = 0
        for chunk in iter_member(member):
            crc = zlib.crc32(chunk, crc)
        if crc != member.crc:
            raise ChecksumError(file.path, f"the member {member.name} does not match its checksum")


def check_input(draft: Draft, meter: Meter) -> dict[str, int]:
    """Reads the values that writing will not, dropped ones too. Returns the checksums that the output must have."""
    _check_zip(draft.artifact)
    if draft.artifact.kind == "graph_def":
        return {}
    streamed = set(draft.tensors.values()) if writes_bundle(draft) else set()
    sums = {t: read_values(t, meter) for t in draft.artifact.tensors.values() if t not in streamed}
    if not draft.is_keras_file:
        return {}
    return {n: read_values(t, meter) if isinstance(t.source, HeldValues) else sums[t] for n, t in draft.tensors.items()}


def _outline(graph: Graph) -> list[tuple[str | None, str, str, str, list[str]]]:
    return [(function, node.name, node.op, node.device, list(node.input)) for function, node in graph.iter_nodes()]


def check_output(draft: Draft, path: str, sums: dict[str, int], meter: Meter) -> None:
    def require(holds: object, cause: str) -> None:
        if not holds:
            raise DamagedError("", cause)

    try:
        written = open_path(path)
        require(written.is_whole and all(f.severity != "error" for f in written.findings), "it does not open whole")
        _check_zip(written)
        if draft.graph_edited:
            require(list(map(_outline, written.graphs)) == list(map(_outline, draft.graphs)), "its graph differs")
        if written.kind != "graph_def":
            require(written.tensors.keys() == draft.tensors.keys(), "it lists other tensors than planned")
            for name, planned in draft.tensors.items():
                tensor = written.tensors[name]
                require((tensor.dtype, tensor.shape) == (planned.dtype, planned.shape), f"{name} changed its type")
                require(read_values(tensor, meter) == sums.get(name, 0), f"the values of {name} differ")
    except CkptscopeError as error:
        message = f"The copy was not published, because reading it again failed: {error.cause}."
        raise Refusal("output-not-verified", message, fix="Check the disk, and run the command again.") from error
