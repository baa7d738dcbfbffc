"""The work on one artifact. It is the same in this process, in a local worker and on a cluster."""

from __future__ import annotations

import gc
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ckptscope.analyzers.compat.blocker import Answer, worst
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.writer import bound_writer
from ckptscope.analyzers.scan_result import AuditOutcome, Health
from ckptscope.errors import AccessError, ChangedError, CkptscopeError, DamagedError, UnsupportedError
from ckptscope.findings import codes
from ckptscope.fleet.layouts import Layout
from ckptscope.model.artifact import Artifact
from ckptscope.model.finding import SEVERITIES, Analysis, Finding
from ckptscope.model.location import Location
from ckptscope.readers import registry
from ckptscope.readers.opening import open_location
from ckptscope.storage import paths
from ckptscope.storage.entry import changed
from ckptscope.storage.files import find_file

# The cause may be gone at the next attempt, so the outcome is not worth keeping.
PASSING_CODES = frozenset(
    [
        codes.UNREACHABLE, codes.ACCESS_DENIED, codes.CONNECTION_LOST, codes.SERVER_ERROR, codes.NOT_FOUND,
        codes.MISSING_EXTRA, codes.WORKER_LOST, codes.CHANGED_WHILE_READ, codes.REMOVED_WHILE_READ,
    ]
)  # fmt: skip


class ScanPlan(NamedTuple):
    verify: bool = False
    audit: bool = False
    target: Target | None = None


class Job(NamedTuple):
    location: Location
    repeats: frozenset[str]
    run: str
    is_shared: bool  # its files have other names, so deleting them may free nothing
    is_companion: bool  # a graph beside the checkpoints that hold its values
    stamp: str = ""  # changes whenever one of its files does

    @property
    def bytes(self) -> int:
        return sum(file.size for file in self.location.files if file.path not in self.repeats)


@dataclass
class ScanOutcome:
    health: Health = "unreadable"
    is_usable: bool = False  # neither reading nor verifying found an error
    writer: str | None = None
    tensors: int | None = None
    roles: dict[str, int] = field(default_factory=dict)
    audit: AuditOutcome | None = None
    compat: Answer | None = None
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def examine_batch(jobs: Sequence[Job], plan: ScanPlan) -> list[ScanOutcome]:
    outcomes: list[ScanOutcome] = []
    layout = None  # of the last artifact, if its outcome would hold for its like
    for job in jobs:
        is_plain = not (any(plan) or job.repeats or job.location.findings)
        if is_plain and layout and layout.fits(job.location):
            outcomes.append(outcomes[-1])
            continue
        outcome = ScanOutcome()
        with _contained(job, outcome):
            _examine(job, plan, outcome)
        if not outcome.is_usable and (change := _change_since_listing(job.location, outcome)):
            outcome = ScanOutcome(findings=[change])
        outcomes.append(outcome)
        # A scan names the artifact, and the command for one artifact names the tensors.
        found = dict.fromkeys(replace(finding, subjects=()) for finding in outcome.findings)
        outcome.findings = sorted(found, key=lambda finding: SEVERITIES.index(finding.severity))
        layout = Layout(job.location) if is_plain and outcome.health == "whole" and not found else None
    # The command collects garbage rarely, and parsers leave small cycles. Only the young objects are looked at.
    gc.collect(0)
    return outcomes


def _change_since_listing(location: Location, outcome: ScanOutcome) -> Finding | None:
    """What a running job is removing or writing is not damaged."""
    change = None
    try:
        for file in location.files:
            file.require_unchanged()
        if location.format == registry.BUNDLE and _has(outcome.findings, codes.MISSING_INDEX):
            # A saver writes the index last.
            change = changed(location.path) if find_file(paths.with_suffix(location.path, ".index")) else None
    except ChangedError as error:
        change = error
    except AccessError:
        pass
    return (
        Finding.from_error(change, "note" if change.code == codes.REMOVED_WHILE_READ else "warning") if change else None
    )


@contextmanager
def _contained(job: Job, outcome: ScanOutcome) -> Iterator[None]:
    try:
        yield
    except CkptscopeError as error:
        outcome.findings.append(Finding.from_error(error))
    except Exception as error:
        if os.environ.get("CKPTSCOPE_DEBUG"):
            raise
        outcome.findings.append(
            codes.INTERNAL_ERROR(path=job.location.path, exception=type(error).__name__, error=error)
        )


def _examine(job: Job, plan: ScanPlan, outcome: ScanOutcome) -> None:
    try:
        artifact = open_location(job.location)
    except DamagedError:
        outcome.health = "damaged"
        raise
    try:
        _measure(artifact, job, outcome)
        is_model = outcome.tensors is not None
        for is_wanted, check in ((plan.verify, _verify), (plan.audit, _audit), (plan.target, _compat)):
            if is_wanted and (is_model or (check is _verify and artifact.format.is_log)):
                with _contained(job, outcome):
                    check(artifact, job, plan, outcome)
    finally:
        # An Artifact is a cycle of references, and would hold its graph until the next garbage collection.
        vars(artifact).clear()


def _has(findings: Sequence[Finding], code: str) -> bool:
    return any(finding.code == code for finding in findings)


def _has_error(findings: Sequence[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def _measure(artifact: Artifact, job: Job, outcome: ScanOutcome) -> None:
    roles: Counter[str] = Counter()
    if artifact.format.is_log:
        roles["events"] = job.bytes
    elif not _has(artifact.findings, codes.NOT_KERAS):
        counted = {file.path for file in job.location.files} - job.repeats
        for span in artifact.byte_map.spans:
            if span[0] in counted:
                roles[span[4]] += span[2]
        if not artifact.format.is_port:
            writer = bound_writer(artifact)
            outcome.writer = writer.phrase if writer.evidence else None
        elif artifact.port:
            outcome.writer = artifact.port.producer
        outcome.tensors = len(artifact.tensors)
    outcome.roles = dict(roles)
    outcome.findings += artifact.findings
    outcome.is_usable = not _has_error(artifact.findings)
    outcome.health = "whole" if artifact.is_whole and outcome.is_usable else "damaged"
    if any(finding.code in PASSING_CODES for finding in artifact.findings):
        outcome.health = "unreadable"


def _add(artifact: Artifact, outcome: ScanOutcome, check: str, analysis: Analysis[object]) -> None:
    outcome.findings += analysis.findings
    # The checkpoints of a run have the same gaps, but for their own names.
    own = artifact.location.name + "."
    outcome.unchecked += (f"{check}: {'*.' + g[len(own) :] if g.startswith(own) else g}" for g in analysis.unchecked)


def _verify(artifact: Artifact, job: Job, plan: ScanPlan, outcome: ScanOutcome) -> None:
    from ckptscope.analyzers.verify import verify_artifact

    outcome.is_usable = False
    try:
        analysis = verify_artifact(artifact, threads=1)
    except AccessError:
        outcome.health = "unreadable"
        raise
    # Verifying replaces the readers' guesses with the real cause.
    outcome.findings = []
    _add(artifact, outcome, "verify", analysis)
    outcome.health = "intact" if analysis.result.intact else "damaged"
    outcome.is_usable = not _has_error(analysis.findings)


def _audit(artifact: Artifact, job: Job, plan: ScanPlan, outcome: ScanOutcome) -> None:
    from ckptscope.analyzers.audit.single_artifact import VALUES_UNREAD, audit_single

    try:
        analysis = audit_single(artifact)
    except UnsupportedError:
        return
    # Whether the values were read is for the scan to say.
    gaps = tuple(gap for gap in analysis.unchecked if gap != VALUES_UNREAD)
    findings = tuple(f for f in analysis.findings if not (job.is_companion and f.code == codes.NO_WEIGHTS))
    analysis = replace(analysis, findings=findings, unchecked=gaps)
    _add(artifact, outcome, "audit", analysis)
    severities = {finding.severity for finding in (*artifact.findings, *analysis.findings)}
    outcome.audit = "failed" if "error" in severities else "warned" if "warning" in severities else "passed"


def _compat(artifact: Artifact, job: Job, plan: ScanPlan, outcome: ScanOutcome) -> None:
    from ckptscope.analyzers.compat.verdicts import check_compatibility

    try:
        analysis = check_compatibility(artifact, plan.target)
    except UnsupportedError:
        return
    _add(artifact, outcome, "compat", analysis)
    outcome.compat = worst(analysis.result.verdicts.by_use().values()) if analysis.result.verdicts else None
