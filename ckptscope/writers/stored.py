"""Reading an artifact's values in order to check or to copy them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from ckptscope.errors import ChecksumError, CkptscopeError
from ckptscope.findings import codes
from ckptscope.formats import bundle
from ckptscope.formats.crc import crc32c, crc_of_chunks, mask, zip_crc
from ckptscope.formats.slices import resolve
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.fix import GIT_LFS_PULL
from ckptscope.model.tensor import Piece, Tensor
from ckptscope.readers.bundle import BundleSource
from ckptscope.readers.sliced import volume
from ckptscope.storage.files import File
from ckptscope.storage.scanning import Peek, peeking, step_for
from ckptscope.storage.zip_archive import iter_member, read_members
from ckptscope.writers.meter import Meter


def _stored_order(tensor: Tensor) -> list[tuple[str, int]]:
    return [(piece.file.path, piece.offset) for piece in tensor.pieces[:1]]


class StoredBytes(ExitStack):
    """Fastest when it is asked in the order in which they lie."""

    def __init__(self, meter: Meter) -> None:
        super().__init__()
        self._meter = meter
        self._opened: tuple[File, Peek, int] | None = None

    def _open(self, file: File) -> tuple[File, Peek, int]:
        if self._opened is None or self._opened[0] is not file:
            self.close()
            self._opened = file, self.enter_context(peeking(file)), step_for(file)
        return self._opened

    def chunks(self, tensor: Tensor, piece: Piece) -> Iterator[memoryview]:
        """Each is valid until the next. A bad checksum raises after the last."""
        file, offset, length, stored_crc, box = piece
        crc = 0
        if length:
            _, peek, step = self._open(file)
            for start in range(offset, offset + length, step):
                chunk = peek(start, min(step, offset + length - start))
                crc = crc32c(chunk, crc)
                yield chunk
                self._meter.advance(len(chunk))
        found: int | None = mask(crc)
        if tensor.dtype in ("string", "variant"):  # their checksum does not cover the bytes as they lie
            big_endian = isinstance(tensor.source, BundleSource) and tensor.source.big_endian
            found = bundle.checksum(file, offset, length, tensor.dtype, volume(resolve(box, tensor.shape)), big_endian)
        if found != stored_crc:
            raise ChecksumError(file.path, f"{tensor.name} does not match its checksum", offset)


def read_values(tensors: Iterable[Tensor], meter: Meter) -> dict[str, int]:
    """Raises if any is damaged. Returns a checksum for each one whose format stores none."""
    checksums = {}
    with StoredBytes(meter) as stored:
        for tensor in sorted(tensors, key=_stored_order):
            if isinstance(tensor.source, BundleSource):
                for piece in tensor.pieces:
                    deque(stored.chunks(tensor, piece), maxlen=0)
            elif tensor.is_numeric or tensor.dtype == "string":
                chunks = tensor.chunks() if tensor.is_numeric else tensor.strings()
                checksums[tensor.name] = crc_of_chunks(meter.counting(chunks))
    return checksums


def check_zip(artifact: Artifact) -> None:
    """One checksum covers a whole member, so reading a tensor does not check it."""
    for member in read_members(artifact.location.files[0]) if artifact.format.checksums == "member" else ():
        crc = 0
        for chunk in iter_member(member):
            crc = zip_crc(chunk, crc)
        if crc != member.crc:
            raise ChecksumError(artifact.path, f"the member {member.name} does not match its checksum")


def damaged_input(artifact: Artifact, error: CkptscopeError) -> Finding:
    fix = None
    if error.code == codes.GIT_LFS_POINTER:
        fix = GIT_LFS_PULL
    elif artifact.format.holds_variables and not artifact.format.is_port:
        fix = wording.command("salvage", artifact.path, "-o", wording.output_beside(artifact.path, "salvaged"))
    return codes.DAMAGED_INPUT([error.file], fix, cause=str(error).rstrip("."))
