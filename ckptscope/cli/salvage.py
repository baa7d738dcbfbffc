from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting


@click.command("salvage")
@click.argument("path", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, help="The prefix, folder or file to write.")
@click.option("--like", type=PATH, help="A checkpoint of the same model, whose layout stands in for a lost index.")
@click.option("--fill-from", type=PATH, help="A checkpoint to take lost tensors from.")
@click.option("--repair-bits", is_flag=True, help="Correct a flipped bit, or up to 4 lost bytes, from the checksum.")
@click.option("--keep-slices", is_flag=True, help="Write the intact slices of a tensor that lost others.")
@click.option("--force", is_flag=True, help="Replace the output if it exists.")
@reporting
def command(path: str, output: str, **options: Any) -> ckptscope.Report[Any]:
    """Get the weights back, on a copy.

    Each tensor comes out verified, repaired, unverified or lost. The status is 1 if weights are lost, though the
    rest is written.
    """
    with progress_bar("salvaging") as progress:
        return ckptscope.salvage(path, output, progress=progress, **options)
