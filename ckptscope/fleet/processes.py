"""Workers on this machine.

They are plain subprocesses: `multiprocessing` would run the caller's script again in each, and loses a whole pool
with one process.
"""

from __future__ import annotations

import os
import pickle
import queue
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ckptscope.fleet.dispatch import WorkerLostError
from ckptscope.fleet.examine import Job, Outcome, Plan, examine_batch

_BOOT = "import sys; sys.path[:] = sys.argv[1:]; from ckptscope.fleet.processes import serve; serve()"


class ThisProcess:
    count = 1

    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def submit(self, batch: list[Job]) -> Future[list[Outcome]]:
        future: Future[list[Outcome]] = Future()
        future.set_result(examine_batch(batch, self._plan))
        return future

    def close(self) -> None:
        """Nothing was started."""


class Processes:
    """Each starts when there is work for it, and one that dies is replaced."""

    def __init__(self, plan: Plan, count: int) -> None:
        self.count, self._plan = count, plan
        self._threads = ThreadPoolExecutor(count)
        self._idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self._started: list[subprocess.Popen[bytes]] = []
        self._is_closed = False

    def submit(self, batch: list[Job]) -> Future[list[Outcome]]:
        return self._threads.submit(self._run, batch)

    def _start(self) -> subprocess.Popen[bytes]:
        # -I keeps the current folder, which may be an untrusted model's, off the module path.
        package_root = str(Path(__file__).absolute().parents[2])
        process = subprocess.Popen(
            [
                sys.executable,
                "-I",
                "-X",
                f"utf8={sys.flags.utf8_mode}",
                "-c",
                _BOOT,
                *filter(None, sys.path),
                package_root,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("CKPTSCOPE_DEBUG") else subprocess.DEVNULL,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        self._started.append(process)
        if self._is_closed:
            process.kill()
        return process

    def _run(self, batch: list[Job]) -> list[Outcome]:
        try:
            process = self._idle.get_nowait()
        except queue.Empty:
            process = self._start()
        assert process.stdin and process.stdout
        try:
            pickle.dump((batch, self._plan), process.stdin)
            process.stdin.flush()
            outcomes: list[Outcome] = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            process.kill()
            raise WorkerLostError from error
        self._idle.put(process)
        return outcomes

    def close(self) -> None:
        self._is_closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for process in self._started:
            process.kill()
        self._threads.shutdown()
        for process in self._started:
            with suppress(OSError, ValueError):
                process.communicate()


def serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        while True:
            pickle.dump(examine_batch(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
