from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import OUTPUT, PATH, reporting


@click.command("report")
@click.argument("path", type=PATH)
@click.option("-o", "--output", type=OUTPUT, metavar="FILE.html", required=True, help="The page to write.")
@click.option("--baseline", type=PATH, metavar="OLD", help="Show what grew since this artifact, and why.")
@click.option("--target-tf", metavar="X.Y", help="Also judge whether it works in this TensorFlow release.")
@click.option("--quick", is_flag=True, help="Read no weights: no checksums, no NaN check and no movement.")
@click.option("--title", metavar="TEXT", help="The page's heading.  [default: the path]")
@click.option("--force", is_flag=True, help="Replace the page if it exists.")
@reporting
def command(path: str, output: str, ignore: tuple[str, ...], **options: Any) -> ckptscope.Report[Any]:
    """Show me: one HTML page that works offline.

    PATH is an artifact, a training folder, or the saved output of any command with --json.
    """
    with progress_bar("reading") as progress:
        return ckptscope.report(path, output, ignore=ignore, progress=progress, **options)
