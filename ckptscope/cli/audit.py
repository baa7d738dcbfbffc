from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import click

import ckptscope
from ckptscope.cli.live_options import live_options
from ckptscope.cli.reporting import OUTPUT, PATH, reporting
from ckptscope.formats.limits import MAX_SIDE_FILE_BYTES
from ckptscope.formats.text_file import encoding_of


def _error(given: str | None) -> str | Path | None:
    if given == "-":
        data = sys.stdin.buffer.read(MAX_SIDE_FILE_BYTES)
        return data.decode(encoding_of(data), "replace")
    # No error message is a single word, so that is a file's name, if a mistyped one.
    is_file = given is not None and (os.path.isfile(given) or len(given.split()) == 1)
    return Path(given) if given and is_file else given


@click.command("audit")
@click.argument("path", type=PATH)
@click.option("--against", type=PATH, metavar="MODEL", help="Anything that your present code saved, trained or not.")
@click.option("--by-name", is_flag=True, help="As load_weights(by_name=True).")
@click.option("--skip-mismatch", is_flag=True, help="As load_weights(skip_mismatch=True).")
@click.option(
    "--error", metavar="TEXT", help="The error that TensorFlow printed: its text, a file, or - for standard input."
)
@click.option("--write-map", type=OUTPUT, metavar="FILE", help="Save the proposed renames, for rewrite --rename-map.")
@click.option("--force", is_flag=True, help="Let --write-map replace a file.")
@live_options("Also try the real load in TensorFlow.")
@reporting
def command(path: str, error: str | None, **options: Any) -> ckptscope.Report[Any]:
    """Will the restore really restore everything?

    Alone, PATH is checked for what is known to spoil a restore. With --against, each variable of MODEL gets the
    verdict that TensorFlow would give it, and what is missed is explained.
    """
    return ckptscope.audit(path, error=_error(error), **options)
