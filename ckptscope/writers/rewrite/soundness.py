"""A damaged input is refused, since its copy would have fresh checksums."""

from __future__ import annotations

from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.formats.dtypes import item_size
from ckptscope.formats.slices import resolve
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor
from ckptscope.readers.sliced import covers, volume
from ckptscope.writers.meter import Meter
from ckptscope.writers.rewrite.draft import Draft, Refusal
from ckptscope.writers.stored import check_zip, read_values


def _fits(tensor: Tensor) -> bool:
    width, pieces = item_size(tensor.dtype), tensor.pieces
    if len(pieces) == 1 and pieces[0].box is None:
        return not width or pieces[0].length == tensor.nbytes
    return covers(tensor) and all(p.length == volume(resolve(p.box, tensor.shape)) * width for p in pieces if width)


def require_whole(artifact: Artifact) -> None:
    """What opening has shown. Values are checked as they are read."""
    if error := next((part.error for part in artifact.parts if part.error), None):
        raise DamagedError(error.file, error.cause, error.offset, error.code)
    if artifact.bundle_header and (misfits := [t.name for t in artifact.tensors.values() if not _fits(t)]):
        raise DamagedError(artifact.path, f"the stored size of {wording.listed(misfits)} does not fit the shape")
    for finding in artifact.findings:
        if finding.code == codes.OUTSIDE_PATH:
            raise Refusal(codes.CANNOT_COPY, f"A copy would be incomplete. {finding.message}", finding.subjects)
        if finding.severity == "error":
            raise DamagedError(artifact.path, finding.message.removeprefix(artifact.path + ": "))


def check_values(draft: Draft, sources: list[Artifact], meter: Meter) -> None:
    """Reads the values that writing will not, dropped ones too."""
    for source in sources:
        check_zip(source)
    if not draft.artifact.format.holds_variables:
        return
    # HDF5 is copied by its library, which must see nothing that the guarded reader has not read.
    streamed = {tensor.name for tensor in draft.tensors.values()} if draft.writes_bundle else set()
    originals = draft.artifact.tensors
    checksums = read_values((tensor for name, tensor in originals.items() if name not in streamed), meter)
    for name, tensor in draft.tensors.items():
        if tensor.name in checksums and tensor is originals[tensor.name]:
            draft.checksums[name] = checksums[tensor.name]
