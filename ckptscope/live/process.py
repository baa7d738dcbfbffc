"""A subprocess with the user's TensorFlow in it, under a time limit."""

from __future__ import annotations

import json
import math
import os
import queue
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ckptscope.errors import CkptscopeError, UsageError
from ckptscope.findings import codes
from ckptscope.live import DEFAULT_TIMEOUT
from ckptscope.storage import paths

_LOG_TAIL_BYTES = 4096
_MOST_MESSAGE_CHARACTERS = 600
# What follows these is where the graph was built, or the message once more.
_MESSAGE_END = re.compile(r"\n\s*(Original stack trace|Caused by op|Errors may have originated|Registered devices)")
_TRACEBACK = re.compile(r"Detected at node .*$|^ *File \".*$|\(defined at [^)]*\)| = \w+\[.*(?=\]\])", re.MULTILINE)

PythonPath = str | os.PathLike[str]


class JobError(CkptscopeError):
    """TensorFlow raised, crashed or ran out of time. `code` says which."""

    code = codes.LIVE_FAILED


def local_path(path: str) -> str:
    """A path to hand to TensorFlow, which would contact the host of a URL."""
    if paths.is_url(path):
        raise UsageError(path, "--live needs local files; download it first")
    return os.path.abspath(path)


def _interpreter(python: PythonPath | None) -> str:
    given = os.path.expanduser(python or sys.executable)
    candidates = [given, os.path.join(given, "bin", "python"), os.path.join(given, "Scripts", "python.exe")]
    if found := next(filter(None, map(shutil.which, candidates)), None):
        return os.path.abspath(found)  # Its links stay, since they are what selects a virtual environment.
    raise UsageError(given, "is no Python interpreter, nor an environment that holds one")


def _one_line(message: str) -> str:
    text = " ".join(_TRACEBACK.sub("", _MESSAGE_END.split(message)[0]).split())
    half = _MOST_MESSAGE_CHARACTERS // 2
    # TensorFlow often opens with a general remark and ends with the cause.
    return text if len(text) <= 2 * half else f"{text[:half]} … {text[-half:]}"


class Worker:
    """`scratch` is a folder for the files of its jobs, which goes when the worker does."""

    def __init__(self, process: subprocess.Popen[bytes], python: str, scratch: Path, timeout: float) -> None:
        self.python, self.scratch, self.tensorflow = python, scratch, ""
        self._process, self._timeout, self._deadline = process, timeout, time.monotonic() + timeout
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.startswith(b"{"):  # A wrapper script may print a greeting.
                    self._replies.put(line)
        self._replies.put(b"")

    def _last_words(self) -> str:
        with open(self.scratch / "log", "rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            lines = log.read().decode("utf-8", "replace").strip().splitlines()
        fatal = [line for line in lines if re.search(r"(^|: )F\d* ", line)]
        return _one_line((fatal or lines or ["it printed nothing"])[-1])

    def receive(self, subject: str) -> dict[str, Any]:
        try:
            line = self._replies.get(timeout=min(max(self._deadline - time.monotonic(), 0), threading.TIMEOUT_MAX))
        except queue.Empty:
            cause = f"TensorFlow did not finish in {self._timeout:g} s; --timeout allows more"
            raise JobError(subject, cause, code=codes.LIVE_TIMEOUT) from None
        if not line:
            self._replies.put(line)  # for any later job
            self._process.kill()
            cause = f"the process died with status {self._process.wait()}: {self._last_words()}"
            raise JobError(subject, cause, code=codes.LIVE_CRASHED)
        reply: dict[str, Any] = json.loads(line)
        if "error" in reply:
            raise JobError(subject, f"{reply['error']}: {_one_line(reply['message'])}")
        return reply

    def do(self, subject: str, job: str, **arguments: Any) -> dict[str, Any]:
        """Runs a function of `worker.py`. `subject` is the file that a `JobError` names."""
        assert self._process.stdin
        with suppress(OSError):  # If it has died, `receive` says why.
            self._process.stdin.write(json.dumps({"job": job, **arguments}).encode() + b"\n")
            self._process.stdin.flush()
        return self.receive(subject)


def _greet(worker: Worker) -> None:
    try:
        worker.tensorflow = worker.receive(worker.python)["tensorflow"]
    except JobError as error:
        if error.code == codes.LIVE_TIMEOUT:
            raise
        cause = f"cannot import TensorFlow ({error.cause}); name a Python that can with --python, or use --live-tf"
        raise UsageError(worker.python, cause, code=codes.NO_TENSORFLOW) from error


@contextmanager
def start_worker(
    python: PythonPath | None = None, timeout: float = DEFAULT_TIMEOUT, variables: Mapping[str, str] | None = None
) -> Iterator[Worker]:
    """A worker in `python`, by default this one. `timeout` is for its whole life, in seconds.

    `variables` are added to its environment.
    """
    if math.isnan(timeout) or timeout <= 0:
        raise UsageError("", f"the time limit must be above 0 seconds, not {timeout:g}")
    program = _interpreter(python)
    script = os.path.join(os.path.dirname(__file__), "worker.py")
    environment = {"TF_CPP_MIN_LOG_LEVEL": "2", **os.environ, "KERAS_BACKEND": "tensorflow", **(variables or {})}
    with tempfile.TemporaryDirectory(prefix="ckptscope-live-") as scratch:
        try:
            with open(os.path.join(scratch, "log"), "wb") as log:
                pipe = subprocess.PIPE
                process = subprocess.Popen([program, script], stdin=pipe, stdout=pipe, stderr=log, env=environment)
        except OSError as error:
            raise UsageError(program, f"cannot be run: {error.strerror}") from error
        try:
            worker = Worker(process, program, Path(scratch), timeout)
            _greet(worker)
            yield worker
        finally:
            process.kill()
            process.wait()
            with suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]
