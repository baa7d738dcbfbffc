"""Finds or makes an index for a bundle whose own is missing or broken."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ckptscope.analyzers.verify import plans, rebuild
from ckptscope.analyzers.verify.faults import Fault
from ckptscope.analyzers.verify.neighbours import Neighbours, by_shard, end_of, prefix_of
from ckptscope.analyzers.verify.opening import leftovers_of, merged_parts
from ckptscope.errors import DamagedError, UsageError
from ckptscope.findings import codes
from ckptscope.formats import bundle
from ckptscope.formats.bundle_writer import encode_index
from ckptscope.formats.slices import is_slice_key
from ckptscope.model.artifact import Artifact
from ckptscope.model.part import Part
from ckptscope.storage import paths
from ckptscope.storage.files import File
from ckptscope.storage.views import in_memory, renamed

_NO_SOURCE = (
    "Get a fresh copy of the index. The data alone does not tell names or shapes; with another checkpoint of the "
    "same model, salvage can rebuild the index through --like."
)


class Replacement(NamedTuple):
    files: list[File]  # to lay over the bundle's; none if nothing could be done
    source: str | None = None  # what the layout was taken from
    unverified: frozenset[str] = frozenset()
    misfit: DamagedError | None = None  # why the source that was tried does not fit
    is_partial: bool = False  # it has only the records that survive, and those do not cover the shards
    doubtful: frozenset[str] = frozenset()  # their values match, but their records are from a broken block


def prefix_for(artifact: Artifact) -> str:
    is_model = artifact.format.is_saved_model
    return paths.join(artifact.location.folder, "variables", "variables") if is_model else artifact.path


def index_part(artifact: Artifact) -> Part | None:
    return next((part for part in artifact.parts if part.purpose == "index"), None)


def shards_of(artifact: Artifact) -> list[File]:
    """By number, and empty where absent."""
    named = [(bundle.SHARD_SUFFIX.search(part.file.name), part) for part in artifact.parts if part.purpose == "data"]
    found = {int(suffix[1]): part.file for suffix, part in named if suffix}
    count = max((int(suffix[2]) for suffix, _ in named if suffix), default=0)
    prefix = prefix_for(artifact)
    return [found.get(n) or File(paths.with_suffix(prefix, bundle.shard_suffix(n, count)), 0) for n in range(count)]


def plans_of(artifact: Artifact) -> list[plans.BundleLayout]:
    """From its index if that is intact, else from a graph."""
    if (part := index_part(artifact)) and not part.error:
        return [plans.from_index(artifact.path, bundle.read_index(part.file))]
    return _plans_of_graphs(artifact)


def _plans_of_graphs(artifact: Artifact) -> list[plans.BundleLayout]:
    return [plan for graph in artifact.graphs for plan in plans.from_graph(graph)]


def replace_index(
    artifact: Artifact,
    part: Part,
    fault: Fault,
    neighbours: Neighbours,
    like: Artifact | None,
    *,
    discard: bool = False,
) -> Replacement:
    """Refines `fault` where the true index turns up. With `discard`, the index is whole, but of another save."""
    shards, prefix = shards_of(artifact), prefix_for(artifact)
    if part.state == "absent" and not like and (found := _true_index(prefix, part, shards, fault, neighbours)):
        return found
    is_legible = not discard and part.state != "absent" and not part.is_placeholder
    index = bundle.read_index(part.file) if is_legible else bundle.Index(None, [], [])
    survivors = rebuild.from_survivors(index, shards)
    candidates = plans_of(like) if like else _plans_of_graphs(artifact)
    if like and not candidates:
        raise UsageError(like.path, "has neither an intact index nor a graph with a saver, so it tells no layout")
    misfit = None
    for plan in sorted(candidates, key=lambda plan: len(plan.shards) != len(shards)):
        try:
            return _as_index(part, rebuild.from_plan(plan, survivors, index.doubtful, shards), plan.source)
        except DamagedError as error:
            misfit = misfit or error
    from_survivors = _as_index(part, survivors, None)._replace(doubtful=_names(index.doubtful))
    if _is_complete(survivors, shards) and not like:
        return from_survivors
    fault.like = None if like else next(_fitting_siblings(neighbours, survivors, index, shards), None)
    fault.advice = _NO_SOURCE
    if not survivors.entries:
        return Replacement([], misfit=misfit, is_partial=True)
    return from_survivors._replace(misfit=misfit, is_partial=True)


def _is_complete(survivors: rebuild.Rebuilt, shards: list[File]) -> bool:
    """Whether the records account for every byte, and each slice has its tensor's record."""
    placed = by_shard(survivors.entries)
    slices = sum(len(entry.slices) - is_slice_key(entry.key) for entry in survivors.entries)
    sizes = [sum(entry.size for entry in placed[number]) for number in range(len(shards))]
    return bool(survivors.entries) and not slices and sizes == [shard.size for shard in shards]


def _names(keys: Iterable[bytes]) -> frozenset[str]:
    return frozenset(key.decode("utf-8", "surrogateescape") for key in keys)


def _as_index(part: Part, rebuilt: rebuild.Rebuilt, source: str | None) -> Replacement:
    index = in_memory(part.path, encode_index(rebuilt.header, rebuilt.entries))
    return Replacement([index], source, _names(rebuilt.unverified))


def _true_index(
    prefix: str, part: Part, shards: list[File], fault: Fault, neighbours: Neighbours
) -> Replacement | None:
    for leftovers in leftovers_of(prefix, list(neighbours.folder.leftovers)):
        if files := merged_parts(prefix, leftovers):
            fault.code = codes.INTERRUPTED_SAVE
            fault.cause = (
                f"is missing: the save was interrupted, and left its parts in {paths.parent(leftovers[0].path)}"
            )
            return Replacement(files)
    if not (found := neighbours.index_for(shards)):
        return None
    if neighbours.folder.has_own_checkpoint(found):
        fault.cause += f". {found.path} matches the data"
    else:
        fault.code, fault.cause = codes.RENAMED_FILE, f"is missing, but {found.name} matches the data: it was renamed"
    return Replacement([renamed(found, part.path)])


def _fitting_siblings(
    neighbours: Neighbours, survivors: rebuild.Rebuilt, own: bundle.Index, shards: list[File]
) -> Iterator[str]:
    for file, index in neighbours.indexes:
        placed = by_shard(index.entries)
        if [end_of(placed[number]) for number in range(len(shards))] == [shard.size for shard in shards]:
            try:
                rebuild.from_plan(plans.from_index(file.path, index), survivors, own.doubtful, shards)
            except DamagedError:
                continue
            yield prefix_of(file)
