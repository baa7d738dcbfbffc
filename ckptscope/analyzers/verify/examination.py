"""Runs every check, and lays each repair over the files to see what it achieves. Nothing is written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from ckptscope.analyzers.verify import containers, events, graphs, lost_index, shards, tables
from ckptscope.analyzers.verify.faults import Fault, Hit, overlaps
from ckptscope.analyzers.verify.neighbours import FolderFiles, Neighbours, by_shard
from ckptscope.analyzers.verify.opening import reopened
from ckptscope.analyzers.verify.sweep import Failure, Seen, sweep
from ckptscope.errors import DamagedError
from ckptscope.findings import codes
from ckptscope.formats import bundle
from ckptscope.formats.crc import mask
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.part import Part, PartPurpose
from ckptscope.model.progress import Progress, silent
from ckptscope.model.saver import saved_entries
from ckptscope.model.tensor import Piece
from ckptscope.readers.v1 import V1Source
from ckptscope.storage.files import File
from ckptscope.storage.views import View, patched
from ckptscope.weights.extremes import Extremes

_DIAGNOSES: dict[PartPurpose, Callable[[Part], list[Fault]]] = {
    "index": tables.diagnose,
    "table": tables.diagnose,
    "container": containers.diagnose,
    "events": events.diagnose,
    "asset": graphs.diagnose_companion,
    "side": graphs.diagnose_companion,
}


@dataclass
class Examination:
    given: Artifact
    best: Artifact  # with every mended file and every guess laid over it
    neighbours: Neighbours
    faults: list[Fault] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)  # that remain in `best`
    extremes: dict[str, Extremes] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    unverified: set[str] = field(default_factory=set)  # tensors that no stored checksum vouches for
    unlisted: list[str] = field(default_factory=list)  # tensors that are known to be gone, records and all
    index: lost_index.Replacement | None = None
    has_checked_graph: bool = False

    @property
    def borrowed(self) -> list[str]:
        """The paths of other files that stand in for the artifact's own."""
        return [file.origin for file in self.best.location.files if isinstance(file, View) and file.origin]

    @cached_property
    def lost(self) -> set[str]:
        return {failure.tensor.name for failure in self.failures} | set(self.unlisted)

    @cached_property
    def guessed(self) -> dict[str, float]:
        """The tensors that are whole only by a guess, with the chance that it is wrong."""
        chances: dict[str, float] = {}
        for fault in self.faults:
            by_start = {guess.extent[0]: guess for guess in fault.guesses}
            for name, piece in fault.hits if fault.guesses else ():
                if piece and name not in self.lost:
                    own = by_start.get(piece.offset)
                    touching = [own] if own else [guess for guess in fault.guesses if overlaps(piece, guess.extent)]
                    chances[name] = min(1, chances.get(name, 0) + sum(guess.chance for guess in touching))
        return chances


def examine(
    artifact: Artifact,
    threads: int | None = None,
    progress: Progress = silent,
    *,
    like: Artifact | None = None,
    discard_index: bool = False,
    folder: FolderFiles | None = None,
) -> Examination:
    """`like` tells the layout, where the index is lost or is to be discarded."""
    neighbours = Neighbours(lost_index.prefix_for(artifact), folder)
    exam = Examination(artifact, artifact, neighbours)
    _examine_structure(exam)
    _examine_index(exam, neighbours, like, discard_index)
    found = sweep(list(exam.best.tensors.values()), threads, progress)
    exam.failures, exam.extremes, exam.skipped = found.failures, found.extremes, found.skipped
    _find_hits(exam, exam.faults)
    explained = _examine_shards(exam, found.seen, threads) if exam.best.bundle_header else []
    _adopt_reader_errors(exam, {fault.path for fault in (*explained, *(f for f in exam.faults if not f.mended))})
    _attribute(exam, explained)
    _find_unverified(exam)
    exam.faults += graphs.check_references(exam.best)
    mismatches, exam.has_checked_graph = graphs.check_fingerprint(exam.best, {fault.path for fault in exam.faults})
    exam.faults += mismatches
    return exam


def _lay_over(exam: Examination, faults: Iterable[Fault]) -> bool:
    files, changed = {part.path: part.file for part in exam.best.parts}, {}
    for fault in faults:
        if fault.mended or fault.guesses:
            file: File = fault.mended or files[fault.path]
            changed[fault.path] = files[fault.path] = (
                patched(file, [g.patch for g in fault.guesses]) if fault.guesses else file
            )
    if changed:
        exam.best = reopened(exam.best, changed.values())
    return bool(changed)


def _examine_structure(exam: Examination) -> None:
    for part in exam.given.parts:
        if part.state == "absent" or part.is_placeholder or not part.size:
            continue
        if part.purpose == "graph":
            exam.faults += graphs.diagnose(part, exam.given.format.graph or "MetaGraphDef")
        elif diagnose := _DIAGNOSES.get(part.purpose):
            exam.faults += diagnose(part)
    _lay_over(exam, exam.faults)


def _examine_index(exam: Examination, neighbours: Neighbours, like: Artifact | None, discard: bool) -> None:
    part = lost_index.index_part(exam.best)
    if not part or not (part.error or discard):
        return
    fault = next((fault for fault in exam.faults if fault.path == part.path), None)
    if fault is None:
        mismatch = Fault(codes.MISMATCHED_FILES, part.path, "is from another save than the data")
        exam.faults.append(fault := Fault.from_error(part.error) if part.error else mismatch)
    exam.index = lost_index.replace_index(exam.best, part, fault, neighbours, like, discard=discard)
    exam.unverified |= exam.index.unverified
    if exam.index.files:
        exam.best = reopened(exam.best, exam.index.files)


def _find_hits(exam: Examination, faults: list[Fault]) -> None:
    by_path = defaultdict(list)
    for fault in (fault for fault in faults if fault.extents):
        by_path[fault.path].append(fault)
    for name, tensor in exam.best.tensors.items() if by_path else ():
        for piece in tensor.pieces:
            for fault in by_path.get(piece.file.path, ()):
                if any(overlaps(piece, extent) for extent in fault.extents):
                    fault.hits.append(Hit(name, piece))


def _examine_shards(exam: Examination, seen: dict[Piece, Seen], threads: int | None) -> list[Fault]:
    failing, neighbours = defaultdict(list), exam.neighbours
    for failure in exam.failures:
        if failure.piece and failure.error.code != codes.MALFORMED:
            failing[failure.piece.file.path].append(failure)
    index = lost_index.index_part(exam.best)
    if not failing or not index or not exam.best.bundle_header:
        return []
    placed, bad_shards = by_shard(bundle.read_index(index.file).entries), []
    for part in exam.best.parts:
        if part.path in failing and (suffix := bundle.SHARD_SUFFIX.search(part.file.name)):
            entries = placed[int(suffix[1])]
            failed = shards.match_entries(failing[part.path], entries, seen)
            bad_shards.append(shards.Shard(part, entries, failed, exam.best.bundle_header.big_endian))
            for one in failed:
                if one.seen and not isinstance(part.file, View):
                    neighbours.folder.remember(part.file, one.entry, mask(one.seen.crc))
    own = {file.name for file in lost_index.shards_of(exam.best)}
    faults = [fault for shard in bad_shards for fault in shards.diagnose(shard, own, neighbours, exam.extremes)]
    exam.faults += faults
    if _lay_over(exam, faults):
        names = {failure.tensor.name for failure in exam.failures}
        again = sweep([tensor for name, tensor in exam.best.tensors.items() if name in names], threads, silent)
        exam.failures = again.failures
        exam.extremes.update(again.extremes)
    return faults


def _adopt_reader_errors(exam: Examination, explained_paths: set[str]) -> None:
    """What the readers say of a file stands, unless a check knows better."""
    known = {(fault.path, fault.code) for fault in exam.faults}
    mended = {fault.path for fault in exam.faults if fault.mended}
    for part in exam.best.parts:
        error = part.error
        if error and part.path not in explained_paths and (part.path, error.code) not in known:
            if part.path in mended and error.code != codes.CUT_SHORT:
                continue
            if isinstance(error, DamagedError) or error.code in (codes.MISSING_WEIGHTS, codes.FOREIGN_FORMAT):
                exam.faults.append(Fault.from_error(error))
                exam.faults[-1].path = part.path


def _attribute(exam: Examination, explained: list[Fault]) -> None:
    """Makes each failure, and each tensor that is gone, the hit of some fault."""
    covered = {hit.name for fault in explained for hit in fault.hits}
    at_path: dict[str, Fault] = {}
    for fault in exam.faults:
        if not fault.guesses:
            at_path.setdefault(fault.path, fault)
    holders = [part.path for part in exam.best.parts if part.purpose in ("table", "container", "index")]
    general = next((at_path[path] for path in holders if path in at_path), None)
    for tensor, piece, error in exam.failures:
        if tensor.name not in covered:
            path = piece.file.path if piece and error.code != codes.MALFORMED else error.file
            if not (found := at_path.get(path) or general):
                exam.faults.append(
                    found := at_path.setdefault(path, Fault(error.code, path, error.cause, is_parse_error=True))
                )
            found.hits.append(Hit(tensor.name, piece))
    exam.unlisted = _unlisted(exam.best)
    if exam.unlisted:
        if general is None:
            cause = f"lists {wording.counted(len(exam.unlisted), 'weight')} that it does not hold"
            exam.faults.append(general := Fault(codes.MALFORMED, holders[0], cause))
        general.hits += map(Hit, exam.unlisted)


def _unlisted(artifact: Artifact) -> list[str]:
    if artifact.format.store == "table" and not artifact.is_whole and artifact.graph:
        return sorted({entry.key for entry in saved_entries(artifact.graph)} - artifact.tensors.keys())
    return containers.unlisted(artifact)


def _find_unverified(exam: Examination) -> None:
    best = exam.best
    if best.format.store == "table":
        for name, tensor in best.tensors.items():
            if isinstance(source := tensor.source, V1Source) and any(r.is_cut for r in source.records.get(name, ())):
                exam.unverified.add(name)
    elif not best.bundle_header and not containers.has_matching_crc(best, exam.faults):
        exam.unverified |= best.tensors.keys()
    if best.format.checksums == "member" and (
        fault := next((f for f in exam.faults if f.code == codes.CHECKSUM_MISMATCH), None)
    ):
        _blame_zeros(exam, fault)


def _blame_zeros(exam: Examination, fault: Fault) -> None:
    """One CRC covers all of a zip's weights, so only the values can tell which of them suffered."""
    readable = exam.unverified - {failure.tensor.name for failure in exam.failures} - exam.skipped.keys()
    for hit, _ in containers.wiped_tensors(exam.best, readable):
        fault.code = "zeroed"
        fault.hits.append(hit)
        exam.failures.append(Failure(exam.best.tensors[hit.name], hit.piece, DamagedError(fault.path, fault.cause)))
    if fault.code == codes.ZEROED:
        fault.cause += ", and zeros in place of some values"
    elif exam.unverified:
        fault.cause += ". That one checksum covers all weights, so any of them may be wrong"
