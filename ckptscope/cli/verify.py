from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting


@click.command("verify")
@click.argument("path", type=PATH)
@click.option(
    "--every", is_flag=True, help="Check every checkpoint of the series, not only down to the newest good one."
)
@click.option("--threads", type=click.IntRange(min=1), metavar="N", help="Read on N threads.  [default: one a core]")
@reporting
def command(path: str, every: bool, threads: int | None) -> ckptscope.Report[Any]:
    """Is it intact, and are the numbers sane?

    Checks every checksum, names each damaged tensor and the cause, and looks for NaN. Given a training folder, it
    names the newest good checkpoint.
    """
    with progress_bar("verifying") as progress:
        return ckptscope.verify(path, every=every, threads=threads, progress=progress)
