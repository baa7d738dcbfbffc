from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import OUTPUT, PATH, reporting


@click.command("history")
@click.argument("path", metavar="DIR", type=PATH)
@click.option("--tag", multiple=True, metavar="PATTERN", help="Only the scalars whose name holds or fits this.")
@click.option("--quick", is_flag=True, help="Read no weights: no NaN check and no movement.")
@click.option("--csv", type=OUTPUT, metavar="FILE", help="Also write every logged point to this file.")
@click.option("--force", is_flag=True, help="Replace the CSV file if it exists.")
@reporting
def command(path: str, tag: tuple[str, ...], quick: bool, csv: str | None, force: bool) -> ckptscope.Report[Any]:
    """What happened during training?

    DIR is a training folder; its subfolders count too. One checkpoint stands for its series, and one event file or
    CSVLogger file for itself.
    """
    with progress_bar("reading") as progress:
        return ckptscope.history(path, tag=tag, quick=quick, csv=csv, force=force, progress=progress)
