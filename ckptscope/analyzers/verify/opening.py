"""Opens what the readers give up on, so that its damage can be diagnosed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from ckptscope.errors import CkptscopeError, DamagedError
from ckptscope.findings import codes
from ckptscope.formats import bundle, impostors, line_endings
from ckptscope.formats.bundle_writer import encode_index
from ckptscope.model.artifact import Artifact
from ckptscope.model.location import Location
from ckptscope.model.part import Part, PartPurpose
from ckptscope.readers import members, registry
from ckptscope.readers.discover import leftovers_in
from ckptscope.readers.locate import locate
from ckptscope.readers.opening import open_location
from ckptscope.storage import paths
from ckptscope.storage.files import File, find_file, listing, stat
from ckptscope.storage.views import in_memory, renamed

_PART_INDEX = re.compile(r"part-(\d{5})-of-(\d{5})\.index")
_TEMPORARY_SUFFIX = re.compile(r"_temp(_[0-9a-f]{32})?$")


def _purpose(location: Location, file: File) -> PartPurpose:
    if bundle.SHARD_SUFFIX.search(file.name):
        return "data"
    if file.name.endswith(".meta") or location.format.is_graph_only:
        return "graph"
    if location.format.is_saved_model:
        return "graph" if file is location.files[0] else "index" if file.name.endswith(".index") else "side"
    if location.format.is_checkpoint:
        return "index" if location.format.store == "bundle" else "table"
    return "side" if file.name.endswith(".json") else "container"


def open_damaged(location: Location) -> Artifact:
    """Where nothing of it can be read, an artifact with no more than its parts."""
    try:
        return open_location(location)
    except DamagedError as refusal:
        artifact = Artifact(location, findings=list(location.findings))
        culprit = next((file for file in location.files if file.path == refusal.file), location.files[0])
        for file in location.files:
            purpose = _purpose(location, file)
            error: CkptscopeError | None = impostors.explain(file, refusal) if file is culprit else None
            if not error and purpose != "side":
                error = impostors.placeholder(file)
            artifact.parts.append(Part(file, purpose, "", "damaged" if error else "present", error))
        return artifact


def reopened(artifact: Artifact, views: Iterable[File]) -> Artifact:
    """The artifact with these files in place of those with their paths, or in addition."""
    files = {file.path: file for file in (*artifact.location.files, *views)}
    return open_damaged(replace(artifact.location, files=tuple(files.values())))


def locate_damaged(path: str) -> Location:
    """Also finds a graph that converted line endings made unrecognisable."""
    try:
        return locate(path)
    except DamagedError as error:
        file = find_file(error.file) if error.code == codes.LINE_ENDINGS else None
        if file and (plain := line_endings.undone(file)) and (found := members.led_by(file, registry.identify(plain))):
            return found
        raise


def interrupted_save(path: str) -> Location | None:
    """The checkpoint that the parts in a temporary folder would have made. `path` is its prefix or its folder."""
    is_folder = bool((entry := stat(path)) and entry.is_folder)
    folder = path if is_folder else paths.parent(path)
    saves: dict[str, list[File]] = {}
    for file in leftovers_in(folder, listing(folder)):
        saves.setdefault(paths.parent(file.path), []).append(file)
    for temporary in sorted(saves, key=lambda name: (len(name), name), reverse=True):
        prefix = _TEMPORARY_SUFFIX.sub("", temporary)
        if (is_folder or paths.basename(prefix) == paths.basename(path)) and (
            files := merged_parts(prefix, saves[temporary])
        ):
            return Location(registry.BUNDLE, prefix, tuple(files))
    return None


def merged_parts(prefix: str, leftovers: list[File]) -> list[File]:
    """Views of the index and the shards that the save's last step would have made; none unless every part is whole.

    That step moves the shards first, so some may be in their place already.
    """
    indexes = sorted((file for file in leftovers if _PART_INDEX.fullmatch(file.name)), key=lambda file: file.path)
    if not indexes or len(indexes) != int(indexes[0].name.removesuffix(".index")[-5:]):
        return []
    entries: dict[bytes, bundle.Entry] = {}
    shards, header = [], bundle.Header(0)
    for number, file in enumerate(indexes):
        index = bundle.read_index(file)
        if index.damage or not index.header or index.header.shards != 1:
            return []
        header = index.header
        for entry in index.entries:
            earlier = entries[entry.key].slices if entry.key in entries else ()
            entries[entry.key] = entry._replace(shard=0 if entry.slices else number, slices=earlier + entry.slices)
        name = file.path.removesuffix(".index") + bundle.shard_suffix(0, 1)
        place = paths.with_suffix(prefix, bundle.shard_suffix(number, len(indexes)))
        shards += [renamed(data, place) for data in leftovers if data.path == name]
    merged = encode_index(header._replace(shards=len(indexes)), entries.values())
    return [in_memory(paths.with_suffix(prefix, ".index"), merged), *shards]


def leftovers_of(prefix: str, leftovers: list[File]) -> list[list[File]]:
    """The files of each interrupted save of this prefix."""
    saves: dict[str, list[File]] = {}
    for file in leftovers:
        home = paths.parent(file.path)
        if _TEMPORARY_SUFFIX.sub("", paths.basename(home)) == paths.basename(prefix):
            saves.setdefault(home, []).append(file)
    return list(saves.values())
