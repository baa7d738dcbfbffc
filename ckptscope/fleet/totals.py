"""From the outcomes to the rows and the totals."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from ckptscope.analyzers.scan_result import (
    ROLE_LABELS,
    Reclaimable,
    RoleTotal,
    Scan,
    ScanChecks,
    ScannedArtifact,
    ScanRole,
    Total,
)
from ckptscope.fleet.examine import Job, ScanOutcome
from ckptscope.fleet.inventory import Inventory
from ckptscope.model import wording

_SOUND = ("intact", "whole")
# Where a row is in `_rows`, its step, and whether it could stand in for older ones.
_Member = tuple[int, int, bool]


class ScanTotals:
    def __init__(self) -> None:
        self._rows: list[ScannedArtifact] = []
        self._series: dict[tuple[str, str], list[_Member]] = defaultdict(list)
        self._shared: set[str] = set()

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, job: Job, outcome: ScanOutcome) -> None:
        location, size, findings = job.location, job.bytes, outcome.findings
        series, step = location.series if location.format.is_checkpoint else ("", None)
        if step is not None:
            self._series[location.folder, series].append((len(self._rows), step, outcome.is_usable))
        if job.is_shared:
            self._shared.add(location.path)
        known = {**outcome.roles, "unknown": size - sum(outcome.roles.values())}
        row = ScannedArtifact(
            location.path,
            location.kind,
            sys.intern(job.run),
            step,
            outcome.writer and sys.intern(outcome.writer),
            bytes=size,
            linked_bytes=sum(file.size for file in location.files) - size if job.repeats else 0,
            files=len(location.files),
            tensors=outcome.tensors,
            roles={role: known[role] for role in ROLE_LABELS if known.get(role)},
            health=outcome.health,
            audit=outcome.audit,
            compat=outcome.compat,
            superseded=False,
            reclaimable_bytes=known.get("optimizer", 0) if outcome.health in _SOUND and not job.is_shared else 0,
            codes=tuple(dict.fromkeys(sys.intern(str(finding.code)) for finding in findings)) if findings else (),
            errors=tuple(finding.message for finding in findings if finding.severity == "error") if findings else (),
        )
        self._rows.append(row)

    def _mark_superseded(self, in_use: set[str]) -> None:
        for members in self._series.values():
            newest = max((step for _, step, is_usable in members if is_usable), default=0)
            for number, step, _ in members:
                row = self._rows[number]
                if step < newest and row.path not in in_use:
                    freed = 0 if row.path in self._shared else row.bytes
                    self._rows[number] = replace(row, superseded=True, reclaimable_bytes=freed)

    def result(self, root: str, checks: ScanChecks, inventory: Inventory) -> Scan:
        self._mark_superseded(inventory.in_use)
        rows = tuple(sorted(self._rows, key=lambda row: (row.path, row.kind)))
        artifact_bytes, reclaimable = sum(row.bytes for row in rows), tuple(_reclaimable(rows, inventory))
        scan = Scan(
            "",
            checks,
            total_bytes=artifact_bytes + inventory.leftover_bytes + inventory.other_bytes,
            artifact_bytes=artifact_bytes,
            leftover_bytes=inventory.leftover_bytes,
            other_bytes=inventory.other_bytes,
            other_files=inventory.other_files,
            reclaimable_bytes=sum(saving.bytes for saving in reclaimable),
            artifacts=rows,
            runs=_totals(rows, lambda row: row.run),
            kinds=_totals(rows, lambda row: row.kind),
            roles=_roles(rows),
            writers=_totals(rows, lambda row: row.writer or "unknown"),
            reclaimable=reclaimable,
        )
        return replace(scan, summary=" ".join(_sentences(root, scan)))


def _totals(rows: Sequence[ScannedArtifact], name: Callable[[ScannedArtifact], str]) -> tuple[Total, ...]:
    groups = defaultdict(list)
    for row in rows:
        groups[name(row)].append(row)
    totals = (
        Total(
            key,
            len(group),
            sum(row.bytes for row in group),
            sum(row.reclaimable_bytes for row in group),
            sum(row.health not in _SOUND for row in group),
        )
        for key, group in groups.items()
    )
    return tuple(sorted(totals, key=lambda total: (-total.bytes, total.name)))


def _roles(rows: Sequence[ScannedArtifact]) -> tuple[RoleTotal, ...]:
    sizes: Counter[str] = Counter()
    for row in rows:
        sizes.update(row.roles)
    return tuple(RoleTotal(cast(ScanRole, role), ROLE_LABELS[role], size) for role, size in sizes.most_common())


def _reclaimable(rows: Sequence[ScannedArtifact], inventory: Inventory) -> Iterator[Reclaimable]:
    if inventory.leftover_files:
        label, condition = "files of interrupted saves", "if no job still writes them"
        yield Reclaimable("leftovers", label, condition, inventory.leftover_files, inventory.leftover_bytes)
    if old := [row.reclaimable_bytes for row in rows if row.reclaimable_bytes and row.superseded]:
        yield Reclaimable("superseded", "older checkpoints", "if the newest of each series will do", len(old), sum(old))
    if kept := [row.reclaimable_bytes for row in rows if row.reclaimable_bytes and not row.superseded]:
        yield Reclaimable("optimizer", "optimizer state in the rest", "if training is over", len(kept), sum(kept))


def _sentences(root: str, scan: Scan) -> Iterator[str]:
    rows = scan.artifacts
    if not rows:
        yield f"{root} holds no TensorFlow or Keras artifact, among {wording.counted(scan.other_files, 'file')}."
        return
    freed = f", of which {wording.size(scan.reclaimable_bytes)} could be reclaimed" if scan.reclaimable_bytes else ""
    size = wording.size(scan.artifact_bytes + scan.leftover_bytes)
    yield f"{root} holds {wording.counted(len(rows), 'artifact')} in {size}{freed}."
    health = Counter(row.health for row in rows)
    troubles = [
        *([f"{health['damaged']:,} {'is' if health['damaged'] == 1 else 'are'} damaged"] if health["damaged"] else []),
        *([f"{health['unreadable']:,} could not be read"] if health["unreadable"] else []),
    ]
    if troubles:
        yield wording.listed(troubles) + "."
    else:
        yield "None is damaged." if scan.checks.verify else "None lacks a file or is cut short."
    if scan.checks.audit:
        audits = Counter(row.audit for row in rows)
        yield f"The audit passes {audits['passed']:,}, warns about {audits['warned']:,} and fails {audits['failed']:,}."
    if scan.checks.target_tf:
        answers = Counter(row.compat for row in rows)
        maybe = f", may be able to use {answers['unknown']:,}" if answers["unknown"] else ""
        yield f"TensorFlow {scan.checks.target_tf} can use {answers['yes']:,}{maybe} and cannot use {answers['no']:,}."
