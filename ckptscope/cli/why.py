from __future__ import annotations

import sys
from typing import Any

import click

import ckptscope
from ckptscope.cli.error_option import error_option, given_error, piped_text
from ckptscope.cli.live_options import live_options
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting


@click.command("why")
@click.argument("path", type=PATH, required=False)
@error_option
@click.option(
    "--against", type=PATH, metavar="MODEL", help="Anything that your present code saved, or module:function."
)
@click.option("--target-tf", metavar="X.Y", help="The program's TensorFlow, if the traceback does not show it.")
@click.option("--fix", is_flag=True, help="Run the fix on a copy, when it is one of ckptscope's commands.")
@click.option("-o", "--output", type=PATH, metavar="OUT", help="The copy that --fix writes.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists. An input is never replaced.")
@live_options("Build the model of --against module:function in TensorFlow.")
@reporting
def command(path: str | None, error: str | None, **options: Any) -> ckptscope.Report[Any]:
    """Something is wrong. What, and what do I run?

    Checks the files, lets the error rank what they show, and gives one cause with its fix. Without PATH, it reads the
    error from a pipe and finds the model in it: python train.py 2>&1 | ckptscope why
    """
    # With a PATH it waits for no pipe: in a script or a CI job, standard input may be one that never ends.
    is_piped = path is None and error is None and not sys.stdin.isatty()
    text = (piped_text().strip() or None) if is_piped else given_error(error)
    with progress_bar("reading") as progress:
        return ckptscope.why(path, error=text, progress=progress, **options)
