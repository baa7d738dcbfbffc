"""Runs a fix that is one of our own commands: as a rehearsal before `why` offers it, and for `--fix`."""

from __future__ import annotations

import inspect
from dataclasses import replace
from importlib import import_module
from typing import Any

from ckptscope.api.result import Report
from ckptscope.diagnosis.result import Diagnosis
from ckptscope.errors import CkptscopeError, UsageError
from ckptscope.model.finding import Analysis
from ckptscope.model.fix import PythonCode, ShellCommand
from ckptscope.model.progress import Progress


def _run(command: ShellCommand, **overrides: Any) -> Report[Any]:
    """Each flag of a command is the keyword of the same name of its function."""
    _, name, path, *flags = command.words
    function = getattr(import_module(f"ckptscope.api.{name}"), name)
    parameters, words = inspect.signature(function).parameters, iter(flags)
    options: dict[str, Any] = {}
    for flag in words:
        keyword = "output" if flag == "-o" else flag.removeprefix("--").replace("-", "_")
        default = parameters[keyword].default
        if default == ():
            options.setdefault(keyword, []).append(next(words))
        else:
            options[keyword] = True if default is False else next(words)
    report: Report[Any] = function(path, **options | overrides)
    return report


def rehearse(command: ShellCommand) -> bool:
    """Whether the command would write its copy. An earlier output of that name does not count against it."""
    try:
        return _run(command, dry_run=True, force=True).exit_status() == 0
    except CkptscopeError:
        return False


def apply_fix(analysis: Analysis[Diagnosis], output: str, force: bool, progress: Progress) -> Analysis[Diagnosis]:
    """The findings are then those of the writing command, so that the exit status says whether it worked."""
    result = analysis.result
    if not result.leading:
        raise UsageError("", "nothing was found that --fix could mend, so nothing was written")
    cause, *others = result.causes[: result.leading]
    if others or cause.first or not cause.output or not isinstance(cause.fix, ShellCommand):
        raise UsageError("", f"the fix for {cause.code} is not one command of ours; run why without --fix to see it")
    done = _run(cause.fix, output=output, force=force, progress=progress)
    written: str | None = done.result.output if done.exit_status() == 0 else None
    words = [
        output if before == "-o" else word
        for before, word in zip(("", *cause.fix.words), cause.fix.words, strict=False)
    ]
    then = PythonCode(cause.then.replace(repr(cause.output), repr(written))) if cause.then and written else None
    applied = replace(cause, fix=ShellCommand(*words), then=then)
    summary = f"{result.summary} {done.result.summary}"
    return Analysis(replace(result, summary=summary, causes=(applied,), output=written), done.findings, done.unchecked)
