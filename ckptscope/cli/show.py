from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.reporting import PATH, reporting


@click.command("show")
@click.argument("path", type=PATH)
@click.argument("name")
@click.option("--slice", "index", metavar="INDEX", help="Only this part, written as in NumPy: 0:2,5")
@click.option("--bins", type=int, default=10, show_default=True, help="The bars of the histogram.")
@reporting
def command(path: str, name: str, index: str | None, bins: int, everything: bool) -> ckptscope.Report[Any]:
    """What values does this tensor hold?

    NAME is the tensor's key, or the name that `ls` shows.
    """
    return ckptscope.show(path, name, slice=index, bins=bins, all_values=everything)
