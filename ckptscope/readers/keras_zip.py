"""A `.keras` file: a zip of the config, the metadata and an HDF5 file of weights."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.errors import CkptscopeError, DamagedError, LimitError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.formats import impostors, json_file
from ckptscope.formats.limits import MAX_SIDE_FILE_BYTES
from ckptscope.model.artifact import Artifact
from ckptscope.model.byte_map import Span
from ckptscope.model.finding import Finding
from ckptscope.model.keras import Config, KerasModel
from ckptscope.model.tensor import Piece
from ckptscope.readers import keras_h5
from ckptscope.readers.keras_dir import with_side_files
from ckptscope.readers.keras_layout import describe
from ckptscope.readers.parts import asset_readers, outside_path
from ckptscope.storage import paths
from ckptscope.storage.files import File
from ckptscope.storage.spool import Spool
from ckptscope.storage.views import view
from ckptscope.storage.zip_archive import Member, contents, iter_member, surviving_members

WEIGHTS = "model.weights.h5"
_HOLDS = "the model's config and its weights"


def read(artifact: Artifact) -> None:
    file = artifact.location.files[0]
    if cause := impostors.placeholder(file):
        raise cause
    members, damage = surviving_members(file)
    artifact.findings += [
        outside_path(file.path, "a member", m.name) for m in members if not paths.stays_inside(m.name)
    ]
    weights = weights_member(members)
    # Someone who zips a model's folder by hand puts every member under that folder's name.
    home = weights.name.removesuffix(WEIGHTS) if weights else ""
    side = _side_files(artifact, {member.name.removeprefix(home): member for member in members})
    artifact.keras = with_side_files(KerasModel("positional"), side)
    artifact.span_sources.append(lambda: _member_spans([member for member in members if member is not weights], home))
    inner: CkptscopeError | None
    survives = False
    try:
        if weights is None:
            raise UnsupportedError(file.path, f"has no member {WEIGHTS}", code=codes.MISSING_WEIGHTS)
        inner, survives = _add_weights(artifact, weights, side)
    except (DamagedError, UnsupportedError) as error:
        if "config.json" not in side:
            raise damage or error from None
        inner = error
    whole = {member.name.removeprefix(home): contents(member) for member in members if member.is_whole}
    artifact.keras = replace(artifact.keras, assets=asset_readers(whole))
    keras_h5.add_container(artifact, file, _HOLDS, damage or inner, survives=survives)


def weights_member(members: list[Member]) -> Member | None:
    return min((m for m in members if m.name.rpartition("/")[2] == WEIGHTS), key=lambda m: len(m.name), default=None)


def _side_files(artifact: Artifact, members: dict[str, Member]) -> dict[str, Config]:
    side = {}
    for name in members.keys() & {"config.json", "metadata.json"}:
        if not members[name].is_whole:
            continue
        try:
            if members[name].size > MAX_SIDE_FILE_BYTES:
                raise LimitError(artifact.path, f"{name} is past the limit of {MAX_SIDE_FILE_BYTES:,} bytes")
            side[name] = json_file.parse_object(b"".join(iter_member(members[name])), artifact.path, name)
        except (DamagedError, LimitError) as error:
            artifact.findings.append(Finding.from_error(error))
    return side


def _member_spans(members: list[Member], home: str) -> Iterator[Span]:
    for name, stored, *_ in members:
        is_asset = name.startswith(home + "assets/")
        yield Span(stored.path, stored.base, stored.size, f"[{name}]", "asset" if is_asset else "container")


def _add_weights(artifact: Artifact, member: Member, side: dict[str, Config]) -> tuple[CkptscopeError | None, bool]:
    """Returns what is wrong with the weights, and whether any is whole."""
    file = member.stored
    if member.compressed:
        # HDF5 needs to seek, and a deflated stream cannot.
        inflated = Spool(iter_member(member))
        inflated.read(member.size, 1)
        file = view(artifact.path, inflated.size, inflated.read)
    try:
        tree, damage = keras_h5.read_surviving(file, side.get("config.json"))
    except CkptscopeError as error:
        raise type(error)(artifact.path, f"{WEIGHTS}: {error.cause}", code=error.code) from error
    artifact.keras = with_side_files(describe([tree], artifact), side)
    tensors = keras_h5.tensors_of(artifact, file, tree)
    if member.compressed:
        for tensor in tensors:
            tensor.pieces = tuple(_share(piece, member.stored) for piece in tensor.pieces)
    keras_h5.set_tensors(artifact, tensors)
    located = damage and DamagedError(artifact.path, f"{WEIGHTS}: {damage.cause}", code=damage.code)
    return located, keras_h5.has_whole_dataset(file, tree)


def _share(piece: Piece, stored: File) -> Piece:
    """A tensor's part of a compressed member, in proportion to its inflated size."""
    start, end = (at * stored.size // piece.file.size for at in (piece.offset, piece.offset + piece.length))
    return Piece(stored, start, end - start)
