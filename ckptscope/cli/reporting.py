"""The options that all commands share, and how they print and exit."""

from __future__ import annotations

import functools
import os
import shutil
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ckptscope.api.result import Report
    from ckptscope.model.finding import Severity

# It only switches on file names in shell completion. What the path leads to is the readers' business.
PATH = click.Path(readable=False)
ROLE = click.Choice(["weight", "optimizer", "state", "bookkeeping"], case_sensitive=False)
_ASCII = str.maketrans("▁▂▃▄▅▆▇█▏×…·–─│", "__==####|x~.--|") | {ord("→"): "->"}
_OPTIONS = (
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object, never cut short."),
    click.option("--all", "everything", is_flag=True, help="Show every row and whole names."),
    click.option(
        "--fail-on",
        type=click.Choice(["error", "warning", "note"], case_sensitive=False),
        default="error",
        help="Exit with status 1 from this severity on.  [default: error]",
    ),
    click.option("--ignore", multiple=True, metavar="RULE", help="A finding code, a name pattern, or a file of them."),
    click.option("--junit", type=PATH, metavar="FILE", help="Also write the findings as JUnit XML."),
)


def reporting(function: Callable[..., Report[Any]]) -> Callable[..., int]:
    """For a command that returns a Report: adds the shared options, prints it, and gives the exit status.

    Put it nearest the function. A function with a parameter `everything` is told about `--all`.
    """
    wants_everything = "everything" in function.__annotations__

    @functools.wraps(function)
    def run(
        as_json: bool, everything: bool, fail_on: Severity, ignore: tuple[str, ...], junit: str | None, **given: Any
    ) -> int:
        report = function(**given, everything=everything) if wants_everything else function(**given)
        if ignore:
            report = report.ignoring(*ignore)
        if junit:
            _write_junit(report, junit, fail_on)
        _print(report.to_json() if as_json else _as_text(report, everything))
        return report.exit_status(fail_on)

    decorated: Callable[..., int] = run
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def _write_junit(report: Report[Any], path: str, fail_on: Severity) -> None:
    from pathlib import Path

    from ckptscope.render.junit import junit
    from ckptscope.storage.files import find_file
    from ckptscope.storage.output import staged

    # A CI job writes its report anew on each run, but no other kind of file is replaced.
    existing = find_file(path)
    is_old_report = existing is not None and (not existing.size or b"<testsuite" in existing.head(1024))
    if existing and not is_old_report:
        raise click.BadParameter(f"{path} exists and is not a JUnit report.", param_hint="--junit")
    with staged(path, [], force=is_old_report) as draft:
        Path(draft).write_bytes(junit(report, fail_on))


def _as_text(report: Report[Any], everything: bool) -> str:
    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    text = report.to_text(width=shutil.get_terminal_size((120, 24)).columns, everything=everything, color=color)
    encoding = sys.stdout.encoding or "utf-8"
    return (
        text
        if "utf" in encoding.lower()
        else text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    )


def _print(text: str) -> None:
    try:
        click.echo(text)
    except BrokenPipeError:
        # The reader has seen enough, and the status still stands. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
