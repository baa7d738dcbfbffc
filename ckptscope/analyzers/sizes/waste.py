"""Findings about bytes that need not be there."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from ckptscope.analyzers.sizes.constants import LargeConstant
from ckptscope.analyzers.sizes.ledger import Ledger
from ckptscope.errors import DamagedError, LimitError
from ckptscope.findings import codes
from ckptscope.formats.crc import crc_of_chunks, mask
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Finding
from ckptscope.model.tensor import Tensor
from ckptscope.readers.discover import leftovers_in
from ckptscope.readers.members import siblings
from ckptscope.storage import paths
from ckptscope.storage.files import CHUNK_BYTES

_NOTABLE_BYTES = 4096
_NOTABLE_SHARE = 0.01
_MANY_COPIES = 100


def waste_findings(ledger: Ledger, constants: list[LargeConstant]) -> Iterator[Finding]:
    total = ledger.full_bytes
    yield from _optimizer_state(ledger, total)
    yield from _constants(ledger.artifact, constants, total)
    yield from _stored_twice(ledger.artifact)
    yield from _weights_in_config(ledger.artifact)
    yield from _repeated_nodes(ledger)
    yield from _unreferenced(ledger)
    yield from _leftovers(ledger.artifact)


def _drop(artifact: Artifact, what: str) -> str | None:
    if not artifact.is_whole:
        return None
    output = wording.output_beside(artifact.path, "slim" if what == "optimizer" else "lean")
    return wording.command("rewrite", artifact.path, "--drop", what, "-o", output)


def _optimizer_state(ledger: Ledger, total: int) -> Iterator[Finding]:
    owned = [item for item in ledger.items if item[1] == "optimizer"]
    size = sum([item[3] + item[4] for item in owned])
    if size and size >= total * _NOTABLE_SHARE:
        names = tuple([item[0] for item in owned])
        yield codes.OPTIMIZER_STATE(
            names, _drop(ledger.artifact, "optimizer"), size, share=wording.percent(size, total)
        )


def _constants(artifact: Artifact, constants: list[LargeConstant], total: int) -> Iterator[Finding]:
    least = max(_NOTABLE_BYTES, total * _NOTABLE_SHARE)
    initial = [constant for constant in constants if constant.initializes and constant.bytes >= _NOTABLE_BYTES]
    if (size := sum(constant.bytes for constant in initial)) >= least:
        fix = _drop(artifact, "initializers") if artifact.tensors else None
        yield codes.LARGE_INITIALIZER([c.name for c in initial], fix, size, share=wording.percent(size, total))
    data = [constant for constant in constants if not constant.initializes]
    if artifact.tensors and (size := sum(constant.bytes for constant in data)) >= max(least, total / 10):
        yield codes.LARGE_CONSTANT(
            [c.name for c in data],
            bytes=size,
            share=wording.percent(size, total),
            name=data[0].name,
            shape=data[0].shape,
        )


def _zeros_crc(length: int) -> int:
    zeros = bytes(min(length, CHUNK_BYTES))
    return mask(crc_of_chunks(zeros[: length - start] for start in range(0, length, CHUNK_BYTES)))


def _equal_groups(artifact: Artifact) -> Iterator[list[Tensor]]:
    """Biases and scales start out equal, so only matrices count. A bundle's checksums spare reading the values."""
    own_names = {
        name: name.removeprefix(layer.group)
        for layer in (artifact.keras.layers if artifact.keras else ())
        for name in layer.weights
    }
    is_named = bool(artifact.keras and artifact.keras.layout == "named")
    matrices = [
        t for t in artifact.tensors.values() if t.verdict[0] == "weight" and len(t.shape) > 1 and len(t.pieces) == 1
    ]
    crcs = [tensor.pieces[0][3] for tensor in matrices]
    uses, alike = Counter(crcs), defaultdict(list)
    for tensor, crc in zip(matrices, crcs, strict=True):
        if uses[crc] > 1 and (crc is not None or (is_named and own_names.get(tensor.name, "").count("/") > 1)):
            alike[tensor.dtype, tensor.shape, own_names[tensor.name] if crc is None else crc].append(tensor)
    for group in alike.values():
        if len(group) < 2 or group[0].elements < 2:
            continue
        piece = group[0].pieces[0]
        if piece.crc is None:
            if not paths.is_url(artifact.path) and _are_equal(group):
                yield group
        elif piece.length > piece.file.size or piece.crc != _zeros_crc(piece.length):
            yield group


def _are_equal(group: list[Tensor]) -> bool:
    try:
        return group[0].is_numeric and len({tensor.sha256() for tensor in group}) == 1
    except (DamagedError, LimitError):
        return False


def _stored_twice(artifact: Artifact) -> Iterator[Finding]:
    groups = sorted(_equal_groups(artifact), key=lambda group: -group[0].nbytes)
    if copies := [tensor for group in groups for tensor in group[1:]]:
        size = sum(tensor.nbytes for tensor in copies)
        names, example = (
            [tensor.name for tensor in copies],
            {"copy": groups[0][1].label, "original": groups[0][0].label},
        )
        if all(any(tensor.name.startswith("_all_variables/") for tensor in group) for group in groups):
            yield codes.EXPORTED_TWICE(names, bytes=size, **example)
        else:
            yield codes.DUPLICATE_WEIGHTS(names, bytes=size, **example)


def _weights_in_config(artifact: Artifact) -> Iterator[Finding]:
    """A Constant initializer keeps its whole array in the config, as text."""
    if not (artifact.keras and artifact.keras.config):
        return
    from ckptscope.keras.description import components
    from ckptscope.keras.reading import read_model

    try:
        model = read_model(artifact.keras, artifact.path)
    except (DamagedError, LimitError):
        return
    sizes = {
        layer.name: size
        for layer in (model.walk() if model else ())
        if (size := sum(len(repr(one.arguments)) for one in components(layer.arguments) if one.kind == "Constant"))
        >= _NOTABLE_BYTES
    }
    if sizes:
        yield codes.WEIGHTS_IN_CONFIG(sizes, bytes=sum(sizes.values()))


def _repeated_nodes(ledger: Ledger) -> Iterator[Finding]:
    many = [repeat for repeat in ledger.repeated_nodes if repeat.copies >= _MANY_COPIES]
    size = sum(repeat.bytes for repeat in many)
    if many and size >= ledger.full_bytes / 10:
        yield codes.REPEATED_NODES(
            [repeat.name for repeat in many], bytes=size, name=many[0].name, copies=many[0].copies
        )


def _unreferenced(ledger: Ledger) -> Iterator[Finding]:
    spans = [span for span in ledger.artifact.byte_map.spans if span[4] == "unreferenced"]
    # Where a part is damaged, its own finding explains the bytes that nothing claims.
    if spans and ledger.artifact.is_whole:
        size, files = sum(span.length for span in spans), tuple(dict.fromkeys(span.path for span in spans))
        message = (
            f"{wording.size(size)} in {wording.listed(files)} belongs to no tensor, and TensorFlow never reads it."
        )
        yield codes.UNREFERENCED_BYTES.saying(message, files, wording.command("verify", ledger.artifact.path), size)


def _leftovers(artifact: Artifact) -> Iterator[Finding]:
    if not artifact.format.is_checkpoint:
        return
    if files := leftovers_in(artifact.location.folder, siblings(artifact.path) or {}):
        size = sum(file.size for file in files)
        message = f"{wording.size(size)} beside it is temporary files of an interrupted save, such as {files[0].path}."
        fix = "Delete them once no training job writes to this folder."
        yield codes.LEFTOVER_FILES.saying(message, [file.path for file in files], fix, size)
