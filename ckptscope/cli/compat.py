from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.live_options import live_options
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting


@click.command("compat")
@click.argument("path", type=PATH, required=False)
@click.option("--target-tf", metavar="X.Y", help="The TensorFlow release that is to use it, or 'installed'.")
@click.option("--target-keras", metavar="X.Y", help="The Keras release that is to load it, or 'installed'.")
@click.option("--target", metavar="FORMAT", help="tflite or tfjs: say what that converter will refuse.")
@click.option("--source-tf", metavar="X.Y", help="The release that wrote it, where the file does not say.")
@click.option("--gpu", is_flag=True, help="The target has a GPU.")
@click.option("--v1-loader", is_flag=True, help="The target loads a SavedModel into a Session, even in 2.x.")
@live_options("Also try the load in a real TensorFlow, which is the target if none is named.")
@reporting
def command(path: str | None, **options: Any) -> ckptscope.Report[Any]:
    """Will it work there, and if not, why?

    With a target: yes, no or unknown for reading the tensors, running the graph and loading in Keras. Without one:
    the releases that work. Without PATH: every artifact under the current folder.
    """
    with progress_bar("judging", " artifacts") as progress:
        return ckptscope.compat(path, progress=progress, **options)
