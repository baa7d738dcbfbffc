"""A scan from its root to its result."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice

from ckptscope.analyzers.scan_result import Scan, ScanChecks
from ckptscope.errors import UnsupportedError
from ckptscope.findings import codes
from ckptscope.fleet.dispatch import Workers, batches, dispatch
from ckptscope.fleet.examine import Job, ScanOutcome, ScanPlan
from ckptscope.fleet.folding import Folding
from ckptscope.fleet.inventory import Inventory
from ckptscope.fleet.journal import Journal
from ckptscope.fleet.processes import Processes, ThisProcess
from ckptscope.fleet.totals import ScanTotals
from ckptscope.model.finding import Analysis
from ckptscope.model.format import Format
from ckptscope.model.progress import Progress
from ckptscope.readers import registry
from ckptscope.readers.members import is_listable
from ckptscope.readers.walk import walk
from ckptscope.storage import paths
from ckptscope.storage.archive_index import scheme_of
from ckptscope.storage.files import find_file

# The walk runs ahead of the work, so that the progress bar learns its total early.
_JOBS_AHEAD, _STRIDE = 1000, 8


def run_scan(
    root: str,
    plan: ScanPlan,
    *,
    exclude: Sequence[str],
    depth: int | None,
    workers: int | None,
    scheduler: str | None,
    resume: str | None,
    outputs: Sequence[str],
    progress: Progress,
) -> Analysis[Scan]:
    """`outputs` are files that this scan writes, which it does not count."""
    checks = ScanChecks(plan.verify, plan.audit, str(plan.target.tensorflow) if plan.target else None)
    inside = _inside(root)
    visits = walk(inside, exclude, without=[*outputs, *filter(None, [resume])])
    folding, totals = Folding(), ScanTotals()
    inventory = Inventory(inside, depth, folding)
    total: int | None = None

    def finish(job: Job, outcome: ScanOutcome) -> None:
        if not any(finding.code == codes.REMOVED_WHILE_READ for finding in outcome.findings):
            totals.add(job, outcome)
        for finding in outcome.findings:
            folding.add(job.location.path, finding)
        for gap in outcome.unchecked:
            folding.add_gap(job.location.path, gap, is_of_check=True)
        progress(len(totals), total)

    def found(journal: Journal | None) -> Iterator[Job]:
        nonlocal total
        count = 0
        for job in inventory.jobs(visits, journal.stamp if journal else None):
            count += 1
            if journal and (outcome := journal.recall(job)):
                finish(job, outcome)
            else:
                yield job
        total = count

    with ExitStack() as stack:
        journal = stack.enter_context(closing(Journal(resume, root, checks))) if resume else None
        work = batches(_ahead(found(journal)), reads_values=plan.verify)
        pool: Workers
        if scheduler is not None:
            from ckptscope.fleet.cluster import Cluster

            pool = stack.enter_context(closing(Cluster(plan, scheduler)))
        else:
            first = list(islice(work, 2))
            count = 1 if len(first) < 2 else workers or _cores()
            work = chain(first, work)
            pool = ThisProcess(plan) if count == 1 else stack.enter_context(closing(Processes(plan, count)))
        for job, outcome in dispatch(work, pool):
            if journal:
                journal.record(job, outcome)
            finish(job, outcome)
    unread = [] if plan.verify or not len(totals) else ["the values and their checksums; --verify reads them"]
    return Analysis(totals.result(root, checks, inventory), tuple(folding.findings()), (*unread, *folding.gaps()))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _inside(root: str) -> str:
    """The root itself, or the top of the archive that it is."""
    file = find_file(root) if root else None
    if file and (scheme := scheme_of(file.head(512))) and not isinstance(registry.identify(file), Format):
        return f"{scheme}::{root}"
    if not is_listable(root) and paths.split_url(root)[1].endswith("/"):
        cause = "a web server does not list its folders; scan an s3:// or gs:// address, an archive or one artifact"
        raise UnsupportedError(paths.redact(root), cause)
    return root


def _ahead(jobs: Iterator[Job]) -> Iterator[Job]:
    waiting = deque(islice(jobs, 1))
    while waiting:
        yield waiting.popleft()
        waiting += islice(jobs, min(_STRIDE, _JOBS_AHEAD - len(waiting)))
