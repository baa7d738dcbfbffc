"""Damaged input is refused, and output is read again before it is published."""

from __future__ import annotations

import zlib
from collections import deque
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
from ckptscope.readers.sliced import covers, volume
from ckptscope.writers.rewrite.draft import Draft, HeldValues, Refusal
from ckptscope.writers.rewrite.output.artifacts import writes_bundle
from ckptscope.writers.rewrite.output.copying import Meter
from ckptscope.writers.rewrite.output.stored import StoredBytes, stored_order

_UNSALVAGEABLE = ("graph_def", "meta_graph")


def damaged_input(location: Location, cause: str, subjects: Iterable[str]) -> Refusal:
    fix = wording.command("salvage", location.path, "-o", wording.output_beside(location.path, "salvaged"))
    message = f"The input is damaged, and a copy would hide that. {cause.rstrip('.')}."
    return Refusal("damaged-input", message, subjects, None if location.kind in _UNSALVAGEABLE else fix)


def _fits(tensor: Tensor) -> bool:
    width, pieces = item_size(tensor.dtype), tensor.pieces
    if len(pieces) == 1 and pieces[0].box is None:
        return not width or pieces[0].length == tensor.nbytes
    return covers(tensor) and all(p.length == volume(resolve(p.box, tensor.shape)) * width for p in pieces if width)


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


def read_values(tensors: Iterable[Tensor], meter: Meter) -> dict[str, int]:
    """Raises if any is damaged. Returns a checksum for each one whose format stores none."""
    sums = {}
    with StoredBytes(meter) as stored:
        for tensor in sorted(tensors, key=stored_order):
            if isinstance(tensor.source, BundleSource):
                for piece in tensor.pieces:
                    deque(stored.chunks(tensor, piece), maxlen=0)
            elif tensor.is_numeric or tensor.dtype == "string":
                chunks = tensor.chunks() if tensor.is_numeric else tensor.strings()
                sums[tensor.name] = crc_of_chunks(meter.counting(chunks))
    return sums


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
    sums = read_values((tensor for tensor in draft.artifact.tensors.values() if tensor not in streamed), meter)
    if not draft.is_keras_file:
        return {}
    sums |= read_values((tensor for tensor in draft.tensors.values() if isinstance(tensor.source, HeldValues)), meter)
    return {name: sums[tensor.name] for name, tensor in draft.tensors.items() if tensor.name in sums}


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
            require(read_values(written.tensors.values(), meter) == sums, "its values differ")
    except CkptscopeError as error:
        message = f"The copy was not published, because reading it again failed: {error.cause}."
        raise Refusal("output-not-verified", message, fix="Check the disk, and run the command again.") from error
