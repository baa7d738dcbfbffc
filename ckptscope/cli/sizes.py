from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.reporting import PATH, reporting


@click.command("sizes")
@click.argument("path", type=PATH)
@click.option("--baseline", type=PATH, metavar="OLD", help="An earlier artifact: explain the growth since then.")
@click.option(
    "--by", metavar="LEVELS", help="Nest the bytes, as in role,scope. Levels: role, scope, dtype, shard, file."
)
@reporting
def command(path: str, baseline: str | None, by: str | None) -> ckptscope.Report[Any]:
    """Where did the bytes go, and why did it grow?"""
    return ckptscope.sizes(path, baseline=baseline, by=by or ())
