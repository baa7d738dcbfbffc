from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.reporting import PATH, ROLE, reporting

_ORDER = click.Choice(["name", "size", "role", "dtype", "offset"], case_sensitive=False)


@click.command("ls")
@click.argument("path", type=PATH)
@click.argument("pattern", required=False)
@click.option("--role", type=ROLE, multiple=True, help="Only tensors of this role.")
@click.option("--sort", type=_ORDER, default="name", show_default=True, help="The order of the rows.")
@click.option("--sha256", is_flag=True, help="Read every value, and hash each tensor.")
@reporting
def command(path: str, pattern: str | None, role: tuple[str, ...], sort: str, sha256: bool) -> ckptscope.Report[Any]:
    """Which tensors are in it?

    PATTERN is a part of a name, or a whole name with the wildcards * and ?.
    """
    return ckptscope.ls(path, pattern, role=role, sort=sort, sha256=sha256)
