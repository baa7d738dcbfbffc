"""The options that all commands share, and how they print and exit."""

from __future__ import annotations

import functools
import os
import shutil
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TextIO

import click

from ckptscope.storage.paths import STANDARD_STREAM, from_user
from ckptscope.storage.streams import until_reader_leaves

if TYPE_CHECKING:
    from ckptscope.api.result import Report
    from ckptscope.model.finding import Severity
    from ckptscope.storage.output import Output


class _Path(click.Path):
    """Expands `~`, and completes file names in a shell. What the path leads to is the readers' business."""

    def convert(self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None) -> str:
        return from_user(value)


PATH = _Path()
OUTPUT = _Path()  # a file to write; where it is `-`, the report makes way and goes to standard error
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
    click.option("--junit", type=OUTPUT, metavar="FILE", help="Also write the findings as JUnit XML."),
)


def reporting(function: Callable[..., Report[Any]]) -> Callable[..., int]:
    """For a command that returns a Report: adds the shared options, prints it, and gives the exit status.

    Put it nearest the function. A function with a parameter `everything` is told about `--all`, one with `outline`
    whether JSON will hold the model's outline, and one with `ignore` applies those rules itself.
    """

    @functools.wraps(function)
    def run(
        as_json: bool, everything: bool, fail_on: Severity, ignore: tuple[str, ...], junit: str | None, **given: Any
    ) -> int:
        is_stdout_taken = _is_stdout_taken(as_json)
        if junit:
            _junit_output(junit)
        shared = {"everything": everything, "outline": as_json, "ignore": ignore}
        wanted = {name: value for name, value in shared.items() if name in function.__annotations__}
        report = function(**given, **wanted)
        if ignore and "ignore" not in wanted:
            report = report.ignoring(*ignore)
        if junit:
            from ckptscope.render.junit import junit as as_junit

            _junit_output(junit, report.path).write(as_junit(report, fail_on))
        stream = sys.stderr if is_stdout_taken else sys.stdout
        _print(report.to_json() if as_json else _as_text(report, everything, stream), stream)
        return report.exit_status(fail_on)

    decorated: Callable[..., int] = run
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def _is_stdout_taken(as_json: bool) -> bool:
    context = click.get_current_context()
    outputs = [option for option in context.command.params if option.type is OUTPUT]
    takers = [option.opts[-1] for option in outputs if context.params[str(option.name)] == STANDARD_STREAM]
    if len(rivals := ["--json", *takers] if as_json else takers) > 1:
        raise click.UsageError(f"Only one of {' and '.join(rivals)} can have standard output.")
    return bool(takers)


def _junit_output(path: str, *inputs: str) -> Output:
    """A CI job writes its report anew on each run, so an earlier one needs no `--force`. Nothing else is replaced."""
    from ckptscope.storage.files import find_file
    from ckptscope.storage.output import Output, local_output

    existing = find_file(local_output(path))
    if existing and existing.size and b"<testsuite" not in existing.head(1024):
        raise click.BadParameter(f"{path} exists and is not a JUnit report.", param_hint="--junit")
    return Output(path, filter(os.path.isfile, inputs), force=True)


def _as_text(report: Report[Any], everything: bool, stream: TextIO) -> str:
    color = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    text = report.to_text(width=shutil.get_terminal_size((120, 24)).columns, everything=everything, color=color)
    encoding = stream.encoding or "utf-8"
    return (
        text
        if "utf" in encoding.lower()
        else text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
    )


def _print(text: str, stream: TextIO) -> None:
    with until_reader_leaves():
        click.echo(text, stream)
