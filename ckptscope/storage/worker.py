"""A Python subprocess of ours that exchanges pickles over its pipes.

`multiprocessing` would run the caller's script again in each process, and loses a whole pool with one of them.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any


class WorkerLostError(Exception):
    """The process died before it answered."""


class PickleWorker:
    """Runs `serve()` of a module, which reads from standard input and answers on standard output."""

    def __init__(self, module: str, *, shows_errors: bool = False, **environment: str) -> None:
        boot = f"import sys; sys.path[:] = sys.argv[1:]; from {module} import serve; serve()"
        package_root = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        # -I keeps the current folder, which may be an untrusted model's, off the module path.
        python = [sys.executable, "-I", "-X", f"utf8={sys.flags.utf8_mode}"]
        self._owner = os.getpid()
        self.process = subprocess.Popen(
            [*python, "-c", boot, *filter(None, sys.path), package_root],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if shows_errors else subprocess.DEVNULL,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment},
        )

    @property
    def is_usable(self) -> bool:
        """After a fork, the pipes belong to the parent."""
        return self._owner == os.getpid() and self.process.poll() is None

    def exchange(self, message: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            self.process.kill()
            raise WorkerLostError from error

    def stop(self) -> None:
        if self._owner == os.getpid():
            self.process.kill()
            with suppress(OSError, ValueError):
                self.process.communicate()
