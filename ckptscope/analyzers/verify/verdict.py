"""From an examination to the answer of `verify`."""

from __future__ import annotations

from collections.abc import Iterator

from ckptscope.analyzers.verify import advice, containers, coverage, numbers
from ckptscope.analyzers.verify.examination import Examination, examine
from ckptscope.analyzers.verify.faults import Fault, Hit
from ckptscope.analyzers.verify.opening import open_damaged
from ckptscope.analyzers.verify.result import ByteRange, CheckedFile, DamagedTensor, SuspiciousTensor, Verification
from ckptscope.model import wording
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import Analysis, Finding
from ckptscope.model.location import Location
from ckptscope.model.progress import Progress, silent

# How the summary names a cause; the finding says more.
CAUSES = {
    "cut-short": "cut short",
    "empty-file": "an empty file",
    "missing-shard": "a missing shard",
    "missing-index": "a missing index",
    "missing-asset": "a missing asset",
    "swapped-shards": "swapped shards",
    "zeroed": "zeros in place of data",
    "flipped-bit": "a flipped bit",
    "git-lfs-pointer": "a Git LFS pointer",
    "html-page": "a web page in place of a file",
    "line-endings": "converted line endings",
    "utf8-round-trip": "a UTF-8 round trip",
    "mismatched-files": "an index and data from different saves",
    "renamed-file": "a renamed file",
    "interrupted-save": "an interrupted save",
    "shifted-bytes": "bytes added or lost",
    "checksum-mismatch": "altered bytes",
    "malformed": "malformed contents",
}


def verify_location(
    location: Location, *, threads: int | None = None, progress: Progress = silent
) -> Analysis[Verification]:
    """Also answers for files so damaged that they do not open."""
    return verify_artifact(open_damaged(location), threads=threads, progress=progress)


def verify_artifact(
    artifact: Artifact, *, threads: int | None = None, progress: Progress = silent
) -> Analysis[Verification]:
    """Reads everything, on `threads` threads or all cores. The findings include the artifact's own, refined."""
    exam = examine(artifact, threads, progress)
    faults = exam.faults + list(coverage.check(exam.best, {fault.path for fault in exam.faults}))
    damaged, suspicious = _damaged(exam), _suspicious(exam)
    findings = [*advice.findings_for(faults, exam), *other_findings(exam), *numbers.findings_for(suspicious)]
    causes = [f.code for f in findings if f.severity == "error" and f.code not in numbers.PROBLEMS]
    tensors = exam.best.tensors
    doubted = exam.unverified | exam.skipped.keys() | {row.name for row in damaged}
    total, verified = len(tensors) + len(exam.unlisted), len(tensors.keys() - doubted)
    result = Verification(
        summary=_summary(exam, causes, total, verified, damaged, suspicious),
        kind=artifact.kind,
        intact=not causes,
        tensors=total,
        verified=verified,
        damaged=tuple(damaged),
        suspicious=tuple(suspicious),
        files=tuple(_files(exam, faults)),
    )
    return Analysis(result, tuple(findings), tuple(_unchecked(exam)))


def other_findings(exam: Examination) -> list[Finding]:
    """Those of the readers that no fault says better."""
    said = {str(part.error) for part in exam.best.parts if part.error}
    covered = {"damaged-object-graph"} if exam.failures else set()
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
        label, role, size = (tensor.label, tensor.role, tensor.nbytes) if tensor else (name, None, None)
        file, offset, length = ranges[0] if ranges else (None, None, None)
        rows.append(
            DamagedTensor(
                name, label, role, size, own[0][0].code, name not in exam.lost, file, offset, length, tuple(ranges[1:])
            )
        )
    return sorted(rows, key=lambda row: (row.file is None, row.file or "", row.offset or 0))


def _suspicious(exam: Examination) -> list[SuspiciousTensor]:
    tensors, unread = exam.best.tensors, exam.lost | exam.skipped.keys()
    sound = ((tensors[name], tally) for name, tally in exam.tallies.items() if name not in unread and name in tensors)
    rows = numbers.judge(sound, are_constants=exam.best.kind == "graph_def")
    if exam.best.kind != "graph_def":
        unguarded = {name for name in exam.unverified - unread if tensors[name].role == "weight"}
        for hit, (start, end) in containers.wiped_tensors(exam.best, unguarded) if unguarded else ():
            rows.append(
                numbers.suspect(tensors[hit.name], "zero-run", f"{end - start:,} bytes from its byte {start:,} on")
            )
    order = list(numbers.PROBLEMS)
    return sorted(rows, key=lambda row: (order.index(row.problem), row.role != "weight", row.name))


def _files(exam: Examination, faults: list[Fault]) -> Iterator[CheckedFile]:
    causes = {fault.path: fault.code for fault in reversed(faults)}
    expected = {part.path: part.expected_size for part in exam.best.parts}
    for part in exam.given.parts:
        if part.path in expected:
            yield CheckedFile(part.path, part.purpose, part.size, expected[part.path], causes.get(part.path))


def _summary(
    exam: Examination,
    causes: list[str],
    total: int,
    verified: int,
    damaged: list[DamagedTensor],
    suspicious: list[SuspiciousTensor],
) -> str:
    path, tensors = exam.given.path, wording.counted(total, "tensor")
    non_finite = sum(row.problem == "non-finite" for row in suspicious)
    odd = sum(numbers.PROBLEMS[row.problem].severity == "warning" for row in suspicious)
    numbers_say = f"{wording.counted(non_finite, 'tensor holds', 'tensors hold')} NaN or Inf" if non_finite else ""
    numbers_say = numbers_say or (
        f"{wording.counted(odd, 'tensor has', 'tensors have')} suspicious values" if odd else ""
    )
    if causes:
        why = wording.listed(dict.fromkeys(CAUSES.get(code, code.replace("-", " ")) for code in causes))
        if damaged:
            back = sum(row.recoverable for row in damaged)
            outlook = (
                f", and salvage can recover {'all of them' if back == len(damaged) > 1 else 'it' if back == len(damaged) else f'{back:,} of them'}"
                if back
                else ""
            )
            extent = f" {len(damaged):,} of {tensors} {'is' if len(damaged) == 1 else 'are'} affected{outlook}."
        elif total:
            extent = f" {verified:,} of the {tensors} that can be found match their checksums."
        else:
            extent = ""
        return f"{path} is damaged: {why}.{extent}" + (f" Besides, {numbers_say}." if numbers_say else "")
    if not total:
        return f"{path} is {'intact' if exam.given.kind == 'events' else 'well formed, and holds no tensors'}."
    if verified == total:
        sound = f"{path} is intact: {'its tensor matches its checksum' if total == 1 else f'all {tensors} match their checksums'}"
    elif verified:
        sound = f"{path} shows no damage: {verified:,} of {tensors} match their checksums"
    else:
        sound = f"{path} is well formed, with no checksums for its {tensors}"
    return f"{sound}, but {numbers_say}." if numbers_say else f"{sound}, and the numbers are sane."


def _unchecked(exam: Examination) -> Iterator[str]:
    best = exam.best
    unverified = wording.counted(len(exam.unverified - exam.lost), "tensor")
    if best.kind in ("keras_h5", "keras_dir", "keras_sharded_weights") and best.tensors:
        yield "whether the values are those that were saved: plain HDF5 has no checksums, so only another copy can tell"
    elif exam.index and exam.index.unverified:
        yield f"the values of {unverified}: their checksums went with the index, and their places come from {exam.index.source}"
    elif exam.unverified - exam.lost and best.kind != "graph_def":
        yield f"the values of {unverified}: the checksum that covers them is lost or does not match"
    if exam.index and not best.tensors:
        yield "the data: without an index, nothing tells where its tensors are"
    if best.graphs and not exam.has_checked_graph:
        yield f"{best.graphs[0].file.file.name}, beyond its structure: the graph has no checksum"
    if any(part.purpose == "asset" and not part.error for part in best.parts):
        yield "the contents of the assets, which have no checksums"
    for part in best.parts:
        if part.error and part.error.code in ("over-limit", "unsupported"):
            yield str(part.error)
    by_reason: dict[str, list[str]] = {}
    for name, reason in exam.skipped.items():
        by_reason.setdefault(reason, []).append(name)
    yield from (f"{wording.listed(names)}: {reason}" for reason, names in by_reason.items())
