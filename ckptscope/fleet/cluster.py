"""Workers of a Dask cluster."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any

from ckptscope.errors import AccessError, CkptscopeError, UsageError
from ckptscope.findings import codes
from ckptscope.fleet.examine import Job, ScanOutcome, ScanPlan, examine_batch
from ckptscope.model.fix import ShellCommand
from ckptscope.storage import paths
from ckptscope.storage.files import File, forget_remote
from ckptscope.storage.worker import WorkerLostError

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 300  # a cluster that scales with its load has none at first
_RECOUNT_EVERY = 50


class Cluster:
    def __init__(self, plan: ScanPlan, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            cause = "--scheduler needs a package that is not installed: pip install 'ckptscope[dask]'"
            raise UsageError("", cause, code=codes.MISSING_EXTRA) from error
        self._plan, self._address, self._submitted = plan, paths.redact(address), 0
        # The workers have other working folders. The dot marks what is added, so that it can be taken off again.
        self._anchor = os.path.join(os.getcwd(), ".", "")
        self._tasks: set[Any] = set()
        self.count = 1
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise AccessError(self._address, f"no Dask scheduler answers there ({error})") from None

    def submit(self, batch: list[Job]) -> Future[list[ScanOutcome]]:
        batch = [_moved(job, self._anchored) for job in batch]
        if not self._submitted:
            self._try_one(batch[0].location.files[0])
        future: Future[list[ScanOutcome]] = Future()
        try:
            if self._submitted % _RECOUNT_EVERY == 0:
                self.count = max(1, sum(self._client.nthreads().values()))
            # Dask would walk through lists and tuples in search of tasks, but leaves a partial alone.
            task = self._client.submit(partial(_work, batch, self._plan, self._client.id), pure=False)
        except Exception as error:
            raise self._gone(error) from None
        self._submitted += 1
        self._tasks.add(task)
        task.add_done_callback(partial(self._finish, future))
        return future

    def _anchored(self, path: str) -> str:
        local = paths.on_disk(path)
        return path if local is None or os.path.isabs(local) else path.removesuffix(local) + self._anchor + local

    def _try_one(self, file: File) -> None:
        """Spares a finding for every artifact where the cause lies with the cluster."""
        task = self._client.submit(partial(_introduce, file), pure=False)
        try:
            release, failure = task.result(timeout=FIRST_WORKER_SECONDS)
        except Exception as error:
            cause = f"its workers run no task; each needs ckptscope {version('ckptscope')} ({error})"
            raise AccessError(self._address, cause) from None
        if release != version("ckptscope"):
            raise UsageError(self._address, f"its workers have ckptscope {release}, not {version('ckptscope')}")
        if failure and _introduce(file)[1] is None:
            cause = f"its workers cannot read what this machine can; each needs the same files and logins ({failure})"
            raise AccessError(self._address, cause.replace(self._anchor, self._anchor[:-2]))

    def _finish(self, future: Future[list[ScanOutcome]], task: Any) -> None:
        from distributed import KilledWorker

        try:
            future.set_result([_unanchored(outcome, self._anchor) for outcome in task.result()])
        except KilledWorker:
            future.set_exception(WorkerLostError())
        except BaseException as error:
            future.set_exception(self._gone(error))
        self._tasks.discard(task)

    def _gone(self, error: BaseException) -> AccessError:
        detail = getattr(error, "reason", None) or str(error)[:200] or type(error).__name__
        return AccessError(
            self._address,
            f"the cluster gave up during the scan ({detail}); --resume keeps the progress of a scan",
            code=codes.CONNECTION_LOST,
        )

    def close(self) -> None:
        self._client.close()


def _work(batch: list[Job], plan: ScanPlan, scan: str) -> list[ScanOutcome]:
    _begin(scan)
    return examine_batch(batch, plan)


@lru_cache(1)
def _begin(scan: str) -> None:
    """A worker outlives a scan, and files change between scans."""
    forget_remote()


def _introduce(file: File) -> tuple[str, str | None]:
    forget_remote()
    try:
        file.head(1)
    except CkptscopeError as error:
        return version("ckptscope"), str(error)
    return version("ckptscope"), None


def _moved(job: Job, move: Callable[[str], str]) -> Job:
    files = tuple(file._replace(path=move(file.path)) for file in job.location.files)
    location = replace(job.location, path=move(job.location.path), files=files)
    return job._replace(location=location, repeats=frozenset(map(move, job.repeats)))


def _unanchored(outcome: ScanOutcome, anchor: str) -> ScanOutcome:
    outcome.unchecked = [gap.replace(anchor, "") for gap in outcome.unchecked]
    outcome.findings = [
        replace(f, message=f.message.replace(anchor, ""), fix=_fix_without(anchor, f.fix)) for f in outcome.findings
    ]
    return outcome


def _fix_without(anchor: str, fix: str | None) -> str | None:
    if isinstance(fix, ShellCommand):
        return ShellCommand(*(word.replace(anchor, "") for word in fix.words))
    return fix and type(fix)(fix.replace(anchor, ""))
