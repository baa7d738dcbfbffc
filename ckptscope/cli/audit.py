from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.error_option import error_option, given_error
from ckptscope.cli.live_options import live_options
from ckptscope.cli.reporting import OUTPUT, PATH, reporting


@click.command("audit")
@click.argument("path", type=PATH)
@click.option("--against", type=PATH, metavar="MODEL", help="Anything that your present code saved, trained or not.")
@click.option("--by-name", is_flag=True, help="As load_weights(by_name=True).")
@click.option("--skip-mismatch", is_flag=True, help="As load_weights(skip_mismatch=True).")
@error_option
@click.option("--write-map", type=OUTPUT, metavar="FILE", help="Save the proposed renames, for rewrite --rename-map.")
@click.option("--force", is_flag=True, help="Let --write-map replace a file.")
@live_options("Also try the real load in TensorFlow.")
@reporting
def command(path: str, error: str | None, **options: Any) -> ckptscope.Report[Any]:
    """Will the restore really restore everything?

    Alone, PATH is checked for what is known to spoil a restore. With --against, each variable of MODEL gets the
    verdict that TensorFlow would give it, and what is missed is explained.
    """
    return ckptscope.audit(path, error=given_error(error), **options)
