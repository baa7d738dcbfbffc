"""What is wrong with an HDF5 file or a `.keras` zip."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ckptscope.analyzers.verify import bits, zeros
from ckptscope.analyzers.verify.faults import WHOLE_FILE, Fault, Hit
from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.formats import crc_algebra, hdf5, json_file, line_endings
from ckptscope.formats.crc import zip_crc
from ckptscope.formats.dtypes import is_float
from ckptscope.model.artifact import Artifact
from ckptscope.model.part import Part
from ckptscope.model.role import TensorRole
from ckptscope.readers.keras_h5 import Hdf5Source
from ckptscope.readers.keras_zip import weights_member
from ckptscope.storage import zip_archive
from ckptscope.storage.files import File
from ckptscope.storage.zip_archive import surviving_members

_DISK_SECTOR = 512
_FIRST_HDF5_BLOCK = 2048


def is_zip(file: File) -> bool:
    return file.head(4) == zip_archive.LOCAL_SIGNATURE


def _crc(member: zip_archive.Member) -> int | None:
    running = 0
    try:
        for chunk in zip_archive.iter_member(member):
            running = zip_crc(chunk, running)
    except DamagedError:
        return None
    return running


def _is_sound_zip(file: File) -> bool:
    return all(_crc(member) == member.crc for member in zip_archive.read_members(file))


def _is_sound_hdf5(file: File) -> bool:
    return hdf5.declared_size(file) == file.size


def diagnose(part: Part) -> list[Fault]:
    file = part.file
    if part.error:
        restored = line_endings.restore(file, _is_sound_zip if is_zip(file) else _is_sound_hdf5, search=True)
        if restored:
            # With a CR still lacking somewhere, every later value would be read from the wrong place.
            is_usable = is_zip(file) or _is_sound_hdf5(restored) or _is_cut_hdf5(file, restored)
            mended = restored if is_usable else None
            return [Fault(codes.LINE_ENDINGS, file.path, line_endings.CAUSE, extents=[WHOLE_FILE], mended=mended)]
        # The library writes a file's structure, and its true size into the header, only as it closes the file.
        if (declared := hdf5.declared_size(file)) and declared < file.size and declared <= _FIRST_HDF5_BLOCK:
            cause = f"was never finished: its header still ends it at {declared:,} of {file.size:,} bytes"
            advice = "Go back to an earlier save. The process was killed as it wrote this one, or is still writing."
            return [Fault(codes.INTERRUPTED_SAVE, file.path, cause, extents=[WHOLE_FILE], advice=advice)]
    return list(_member_faults(file)) if is_zip(file) else []


def _is_cut_hdf5(file: File, restored: File) -> bool:
    """The CR of the signature's own pair survives only a converter that spared none."""
    return restored.head(len(hdf5.SIGNATURE)) == hdf5.SIGNATURE and restored.size < file.size


def _member_faults(file: File) -> Iterator[Fault]:
    for member in surviving_members(file)[0]:
        if not member.is_whole or (computed := _crc(member)) == member.crc:
            continue
        start, end = member.stored.base, member.stored.base + member.stored.size
        flip = run = None
        if computed is not None and not member.compressed:
            flip = crc_algebra.locate_flip(computed ^ member.crc, end - start, crc_algebra.ZLIB)
        guess = flip and bits.flip(file, start + flip[0], flip[1], (start, end))
        if guess and guess.chance > 0.01:
            run = zeros.longest_run(file, guess.patch.offset - _DISK_SECTOR, guess.patch.offset + _DISK_SECTOR)
        if guess and not (run and run[1] - run[0] >= _DISK_SECTOR):
            fault = bits.flipped_bits(file.path, [guess])
            fault.extents = [(guess.patch.offset, guess.patch.offset + 1)]
            yield fault
        else:
            yield Fault(
                codes.CHECKSUM_MISMATCH, file.path, f"has a member, {member.name}, that does not match its CRC-32"
            )


def has_matching_crc(artifact: Artifact, faults: list[Fault]) -> bool:
    """Whether a zip's CRC-32 covers the weights and matches them, as they are read now."""
    if artifact.format.checksums != "member":
        return False
    weights = weights_member(surviving_members(artifact.location.files[0])[0])
    if not weights or not weights.is_whole:
        return False
    return not faults or _crc(weights) == weights.crc


def wiped_tensors(artifact: Artifact, names: set[str]) -> Iterator[tuple[Hit, zeros.Run]]:
    """The tensors among `names` that have a telltale run of zeros."""
    for name, tensor in artifact.tensors.items():
        if name in names and is_float(tensor.dtype) and (run := zeros.lone_run(tensor)):
            yield Hit(name, tensor.pieces[0] if tensor.pieces else None), run


def trees_of(artifact: Artifact) -> dict[str, hdf5.Tree]:
    """By the path of each HDF5 file that has a tensor."""
    sources = (tensor.source for tensor in artifact.tensors.values())
    return {source.path: source.tree for source in sources if isinstance(source, Hdf5Source) and source.tree}


def groups_above(names: Iterable[str]) -> set[str]:
    return {name[:at] for name in names for at, char in enumerate(name) if char == "/"}


def role_of(unlisted_name: str) -> TensorRole | None:
    """Keras keeps the optimizer in a group of its own. Of other lost names, nothing can be said."""
    return "optimizer" if (unlisted_name + "/").startswith(("optimizer_weights/", "optimizer/vars/")) else None


def unlisted(artifact: Artifact) -> list[str]:
    """Datasets, or whole groups, that the file refers to and no longer has."""
    keras = artifact.keras
    if not keras or keras.layout == "saved_model":
        return []
    listed = [name for layer in keras.layers for name in layer.weights] + list(keras.optimizer_weights)
    lost = [name for name in listed if name not in artifact.tensors]
    broken = [path for tree in trees_of(artifact).values() for path in tree.broken if hdf5.ATTRIBUTE_MARK not in path]
    broken += [layer.group for layer in keras.layers if layer.group not in keras.attributes]
    if artifact.format.keras == "shards" and not artifact.is_whole:
        mapping = json_file.read_object(artifact.location.files[0], "the shard list").get("weight_map")
        broken += [group.lstrip("/") for group in mapping] if isinstance(mapping, dict) else []
    named = {*lost, *artifact.tensors} | groups_above([*lost, *artifact.tensors])
    return lost + [path for path in dict.fromkeys(broken) if path and path not in named]
