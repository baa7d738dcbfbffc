"""From an examination to the answer of `verify`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ckptscope.analyzers.verify import advice, containers, coverage, numbers
from ckptscope.analyzers.verify.examination import Examination, examine
from ckptscope.analyzers.verify.faults import Fault, Hit
from ckptscope.analyzers.verify.neighbours import FolderFiles
from ckptscope.analyzers.verify.opening import open_damaged
from ckptscope.analyzers.verify.result import ByteRange, CheckedFile, DamagedTensor, SuspiciousTensor, Verification
from ckptscope.findings import codes
from ckptscope.findings.code import named
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.location import Location
from ckptscope.model.progress import Progress, silent

# How the summary names a cause; the finding says more.
_CAUSES = {
    codes.CUT_SHORT: "a file cut short",
    codes.EMPTY_FILE: "an empty file",
    codes.MISSING_SHARD: "a missing shard",
    codes.MISSING_INDEX: "a missing index",
    codes.MISSING_ASSET: "a missing asset",
    codes.SWAPPED_SHARDS: "swapped shards",
    "zeroed": "zeros in place of data",
    codes.FLIPPED_BIT: "a flipped bit",
    codes.GIT_LFS_POINTER: "a Git LFS pointer",
    codes.HTML_PAGE: "a web page in place of a file",
    codes.LINE_ENDINGS: "converted line endings",
    codes.UTF8_ROUND_TRIP: "a UTF-8 round trip",
    codes.MISMATCHED_FILES: "an index and data from different saves",
    codes.RENAMED_FILE: "a renamed file",
    codes.INTERRUPTED_SAVE: "an interrupted save",
    codes.SHIFTED_BYTES: "bytes added or lost",
    codes.CHECKSUM_MISMATCH: "altered bytes",
    "malformed": "malformed contents",
}


def cause_in_words(code: str) -> str:
    return _CAUSES.get(code, code.replace("-", " "))


def verify_location(
    location: Location, *, threads: int | None = None, progress: Progress = silent, folder: FolderFiles | None = None
) -> Analysis[Verification]:
    """Also answers for files so damaged that they do not open."""
    artifact = open_damaged(location)
    analysis = verify_artifact(artifact, threads=threads, progress=progress, folder=folder)
    if not analysis.result.intact or artifact.format.is_checkpoint:  # whose path `given_path` judges
        return analysis
    return replace(analysis, findings=(*analysis.findings, *_unloadable(artifact)))


def _unloadable(artifact: Artifact) -> Iterator[Finding]:
    """Intact bytes that the real loader refuses all the same."""
    from ckptscope.readers.obstacles import obstacles

    yield from obstacles(artifact)
    if artifact.keras and artifact.keras.config:
        from ckptscope.keras.consistency import contradictions
        from ckptscope.keras.reading import read_model

        for fault in contradictions(read_model(artifact.keras, artifact.path), artifact)[:1]:
            yield codes.CONTRADICTORY_CONFIG([artifact.path], fault=fault, severity="warning")


def verify_artifact(
    artifact: Artifact, *, threads: int | None = None, progress: Progress = silent, folder: FolderFiles | None = None
) -> Analysis[Verification]:
    """Reads everything, on `threads` threads or all cores. The findings include the artifact's own, refined."""
    exam = examine(artifact, threads, progress, folder=folder)
    faults = exam.faults + list(coverage.check(exam.best, {fault.path for fault in exam.faults}))
    damaged, suspicious = _damaged(exam), suspicious_tensors(exam)
    findings = [*advice.findings_for(faults, exam), *other_findings(exam), *numbers.findings_for(suspicious)]
    causes = [f.code for f in findings if f.severity == "error" and f.code not in numbers.PROBLEMS]
    tensors = exam.best.tensors
    doubted = exam.unverified | exam.skipped.keys() | {row.name for row in damaged}
    total, verified = len(tensors) + len(exam.unlisted), len(tensors.keys() - doubted)
    result = Verification(
        summary="",
        kind=artifact.kind,
        intact=not causes,
        tensors=total,
        verified=verified,
        damaged=tuple(damaged),
        suspicious=tuple(suspicious),
        files=tuple(_files(exam, faults)),
    )
    result = replace(result, summary=_summary(artifact, result, causes))
    return Analysis(result, tuple(findings), tuple(_unchecked(exam)))


def other_findings(exam: Examination) -> list[Finding]:
    """Those of the readers that no fault says better."""
    said = {str(part.error) for part in exam.best.parts if part.error}
    covered = {codes.DAMAGED_OBJECT_GRAPH} if exam.failures else set()
    return [finding for finding in exam.best.findings if finding.message not in said and finding.code not in covered]


def _damaged(exam: Examination) -> list[DamagedTensor]:
    hits: dict[str, list[tuple[Fault, Hit]]] = {}
    for fault in exam.faults:
        for hit in fault.hits:
            hits.setdefault(hit.name, []).append((fault, hit))
    rows = []
    for name, own in hits.items():
        pieces = [hit.piece for _, hit in own if hit.piece]
        ranges = list(dict.fromkeys(ByteRange(p.file.path, p.file.base + p.offset, p.length) for p in pieces))
        tensor = exam.best.tensors.get(name)
        label, role, size = (
            (tensor.label, tensor.role, tensor.nbytes) if tensor else (name, containers.role_of(name), None)
        )
        file, offset, length = ranges[0] if ranges else (None, None, None)
        rows.append(
            DamagedTensor(
                name, label, role, size, own[0][0].code, name not in exam.lost, file, offset, length, tuple(ranges[1:])
            )
        )
    return sorted(rows, key=lambda row: (row.file is None, row.file or "", row.offset or 0))


def suspicious_tensors(exam: Examination) -> list[SuspiciousTensor]:
    tensors, unread = exam.best.tensors, exam.lost | exam.skipped.keys()
    sound = (
        (tensors[name], extremes) for name, extremes in exam.extremes.items() if name not in unread and name in tensors
    )
    rows = numbers.judge(sound, are_constants=exam.best.format.holds_constants)
    if not exam.best.format.holds_constants:
        unguarded = {name for name in exam.unverified - unread if tensors[name].role == "weight"}
        for hit, (start, end) in containers.wiped_tensors(exam.best, unguarded) if unguarded else ():
            rows.append(
                numbers.suspect(tensors[hit.name], codes.ZERO_RUN, f"{end - start:,} bytes from its byte {start:,} on")
            )
    order: list[str] = list(numbers.PROBLEMS)
    return sorted(rows, key=lambda row: (order.index(row.problem), row.role != "weight", row.name))


def _files(exam: Examination, faults: list[Fault]) -> Iterator[CheckedFile]:
    causes = {fault.path: fault.code for fault in reversed(faults)}
    expected = {part.path: part.expected_size for part in exam.best.parts}
    for part in exam.given.parts:
        if part.path in expected:
            yield CheckedFile(part.path, part.purpose, part.size, expected[part.path], causes.get(part.path))


def _about_numbers(suspicious: list[SuspiciousTensor]) -> str:
    if non_finite := sum(row.problem == codes.NON_FINITE for row in suspicious):
        return f"{wording.counted(non_finite, 'tensor holds', 'tensors hold')} NaN or Inf"
    odd = {row.name for row in suspicious if named(row.problem).severity == "warning"}
    return f"{wording.counted(len(odd), 'tensor has', 'tensors have')} suspicious values" if odd else ""


def _about_damage(result: Verification) -> str:
    tensors, count = wording.counted(result.tensors, "tensor"), len(result.damaged)
    if not count:
        return f" {result.verified:,} of the {tensors} found match a stored checksum." if result.tensors else ""
    back = sum(row.recoverable for row in result.damaged)
    share = f"{back:,} of them" if back < count else "it" if count == 1 else "them all"
    outlook = f", and salvage can recover {share}" if back else ""
    return f" {count:,} of {tensors} {'is' if count == 1 else 'are'} affected{outlook}."


def _summary(artifact: Artifact, result: Verification, causes: list[str]) -> str:
    path = artifact.path
    tensors, oddity = wording.counted(result.tensors, "tensor"), _about_numbers(list(result.suspicious))
    if causes:
        why = wording.listed(dict.fromkeys(map(cause_in_words, causes)))
        return f"{path} is damaged: {why}.{_about_damage(result)}" + (f" Besides, {oddity}." if oddity else "")
    if not result.tensors:
        return f"{path} is {'intact' if artifact.format.is_log else 'well formed, and holds no tensors'}."
    if result.verified == result.tensors:
        state = f"is intact: every checksum of its {tensors} matches"
    elif result.verified:
        state = f"shows no damage: {result.verified:,} of {tensors} match a stored checksum"
    else:
        state = f"is well formed, with no checksums for its {tensors}"
    return f"{path} {state}, but {oddity}." if oddity else f"{path} {state}, and the numbers are sane."


def _unchecked(exam: Examination) -> Iterator[str]:
    best = exam.best
    unverified = wording.counted(len(exam.unverified - exam.lost), "tensor")
    if not best.format.checksums and not best.format.holds_constants and best.tensors:
        kind = "plain HDF5" if best.format.store == "hdf5" else "this format"
        yield f"whether the values are those that were saved: {kind} has no checksums, so only another copy can tell"
    elif exam.index and exam.index.unverified:
        yield f"the values of {unverified}, whose checksums are lost; their places come from {exam.index.source}"
    elif exam.unverified - exam.lost and not best.format.holds_constants:
        yield f"the values of {unverified}: the checksum that covers them is lost or does not match"
    if exam.index and not best.tensors:
        yield "the data: without an index, nothing tells where its tensors are"
    if best.graphs and not exam.has_checked_graph:
        yield f"{best.graphs[0].file.file.name}, beyond its structure: the graph has no checksum"
    if any(part.purpose == "asset" and not part.error for part in best.parts):
        yield "the contents of the assets, which have no checksums"
    for part in best.parts:
        if part.error and part.error.code in (codes.OVER_LIMIT, codes.UNSUPPORTED):
            yield str(part.error)
    by_reason: dict[str, list[str]] = {}
    for name, reason in exam.skipped.items():
        by_reason.setdefault(reason, []).append(name)
    yield from (f"{wording.listed(names)}: {reason}" for reason, names in by_reason.items())
