"""What `why` answers to a trial, and the program that a user has after following its fix."""

import contextlib
import os
import sys
from pathlib import Path

import ckptscope
from ckptscope.diagnosis.result import Explanation

from .releases import ADDED, HERE, NEWEST

# The environment that stands for a release after `pip install`.
_AFTER_PIP = {"keras-3": NEWEST, "h5py-3": "2.3"}


@contextlib.contextmanager
def inside(folder):
    previous = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(previous)


def leading_cause(folder, trial):
    with inside(folder):
        try:
            return ckptscope.why(trial.given or trial.path, error=Path("error.txt")).result.causes[0]
        except ckptscope.CkptscopeError as error:
            return Explanation("no-answer", str(error))


def in_shell(command):
    """Code that runs the command as printed, whichever Python it is in."""
    settings = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}", "PYTHONPATH": str(HERE.parent.parent)}
    return f"import subprocess; subprocess.check_output({str(command)!r}, shell=True, env={settings!r}, stderr=-2)"


def after_fix(trial, cause, run_command=in_shell):
    """The release and the pieces of code that must now work. None for advice, which cannot be run."""
    before, use, check = trial.pieces(trial.before, trial.use, trial.check)
    if cause.fix_kind == "code":
        return trial.reader, [before, str(cause.fix), *trial.pieces(trial.again), check]
    if cause.fix_kind != "command" or cause.fix.words[0] == "git":
        return None
    if cause.fix.words[0] == "pip":
        pinned = cause.fix.words[-1].replace("==", "-").removesuffix(".*")
        release = pinned if pinned in ADDED else _AFTER_PIP.get(trial.reader.partition(".")[0])
        return release and (release, [before, use, check])
    return trial.reader, [before, cause.first or "", run_command(cause.fix), cause.then or "", check]
