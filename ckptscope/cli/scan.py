from __future__ import annotations

import os
from typing import Any

import click

import ckptscope
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import OUTPUT, PATH, reporting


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
@click.option("--jsonl", type=OUTPUT, metavar="FILE", help="Write a JSON line for each artifact; - is standard output.")
@click.option("--csv", type=OUTPUT, metavar="FILE", help="Write a CSV row for each artifact; - is standard output.")
@click.option("--force", is_flag=True, help="Replace the tables of an earlier scan.")
@reporting
def command(root: str, **options: Any) -> ckptscope.Report[Any]:
    """What is under this folder, bucket or archive, and is it sound?

    Counts no byte twice, and deletes nothing. One artifact's failure is a finding, and the scan goes on.
    """
    if options["scheduler"] and not os.environ.get("CKPTSCOPE_DEBUG"):
        import logging

        # Dask logs a traceback for what the command then says in one line.
        logging.disable()
    with progress_bar("scan", unit=" artifacts") as progress:
        return ckptscope.scan(root, progress=progress, **options)
