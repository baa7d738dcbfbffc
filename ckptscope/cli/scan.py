from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from typing import Any, TextIO

import click

import ckptscope
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting

_STDOUT = "-"


def _leaving_stdout_to_rows(run: Callable[..., int]) -> Callable[..., int]:
    """Where the rows go to standard output, the report goes to standard error."""

    @functools.wraps(run)
    def wrapper(**given: Any) -> int:
        if [given["jsonl"], given["csv"], given["as_json"] and _STDOUT].count(_STDOUT) > 1:
            raise click.UsageError("Only one of --json, --jsonl and --csv can have standard output.")
        stdout = sys.stdout
        with redirect_stdout(sys.stderr if _STDOUT in (given["jsonl"], given["csv"]) else stdout):
            return run(stdout=stdout, **given)

    return wrapper


def _pipe(chunks: Iterator[bytes], stdout: TextIO) -> None:
    try:
        stdout.buffer.writelines(chunks)
        stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())


@click.command("scan")
@click.argument("root", type=PATH)
@click.option("--verify", is_flag=True, help="Read every value, and check it.")
@click.option("--audit", is_flag=True, help="Audit each artifact for restores that fail silently.")
@click.option("--target-tf", metavar="X.Y", help="Say which artifacts this TensorFlow release can use.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Leave out a name, or a path from ROOT.")
@click.option("--depth", type=int, metavar="N", help="Group the runs by the first N folders under ROOT.")
@click.option("--workers", type=int, metavar="N", help="Local processes.  [default: one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run the work on this Dask cluster.")
@click.option("--resume", type=PATH, metavar="FILE", help="Keep the progress in FILE, and go on from what it holds.")
@click.option("--jsonl", type=PATH, metavar="FILE", help="Write a JSON line for each artifact; - is standard output.")
@click.option("--csv", type=PATH, metavar="FILE", help="Write a CSV row for each artifact; - is standard output.")
@click.option("--force", is_flag=True, help="Replace the tables of an earlier scan.")
@_leaving_stdout_to_rows
@reporting
def command(root: str, jsonl: str | None, csv: str | None, stdout: TextIO, **options: Any) -> ckptscope.Report[Any]:
    """What is under this folder, bucket or archive, and is it sound?

    Counts no byte twice, and deletes nothing. One artifact's failure is a finding, and the scan goes on.
    """
    from ckptscope.fleet import tables

    if options["scheduler"] and not os.environ.get("CKPTSCOPE_DEBUG"):
        import logging

        # Dask logs a traceback for what the command then says in one line.
        logging.disable()
    jsonl_file, csv_file = (None if path == _STDOUT else path for path in (jsonl, csv))
    with progress_bar("scan", unit=" artifacts") as progress:
        report = ckptscope.scan(root, jsonl=jsonl_file, csv=csv_file, progress=progress, **options)
    if _STDOUT in (jsonl, csv):
        _pipe((tables.as_json_lines if jsonl == _STDOUT else tables.as_csv)(report.result), stdout)
    return report
