from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting

_CAST = click.Choice(["float16", "bfloat16", "float32"], case_sensitive=False)


@click.command("rewrite")
@click.argument("path", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="OUT", help="The copy: a prefix, a folder or a file, as PATH is.")
@click.option("--drop", multiple=True, metavar="WHAT", help="optimizer, initializers, or a pattern of tensor names.")
@click.option("--rename", multiple=True, metavar="OLD=NEW", help="OLD is a whole key or a regular expression.")
@click.option("--rename-map", type=PATH, metavar="FILE", help="Rename, or pair for --take-from, as in this map.")
@click.option("--convert-cudnn", is_flag=True, help="Convert CuDNN GRU and LSTM weights for the plain layers.")
@click.option("--cpu", is_flag=True, help="Remove device pins, convert NCHW to NHWC, and replace Nccl ops.")
@click.option("--device", multiple=True, metavar="FROM=TO", help="Move pins, as in GPU:1=GPU:0.")
@click.option("--target-tf", metavar="X.Y", help="Make it load in this TensorFlow, with the same numbers.")
@click.option("--fix-state", is_flag=True, help="Write a state file that leads to the checkpoints that exist.")
@click.option("--fix-separators", is_flag=True, help="Turn the backslashes that Keras wrote on Windows into slashes.")
@click.option("--tags", metavar="TAG,TAG", multiple=True, help="Give a SavedModel's graph these tags, as serve.")
@click.option("--average-last", type=int, metavar="N", help="Average the last N saves of a training folder.")
@click.option("--average-with", type=PATH, multiple=True, help="Average with this save of the same model.")
@click.option("--use-ema", is_flag=True, help="Give each weight its stored moving average.")
@click.option("--take-from", type=PATH, metavar="SOURCE", help="Take SOURCE's values wherever they pair.")
@click.option("--overlap", is_flag=True, help="With --take-from: where an axis grew or shrank, take the common part.")
@click.option("--cast", type=_CAST, help="Store floats in this dtype.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and write nothing.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists. An input is never replaced.")
@reporting
def command(path: str, output: str | None, **steps: Any) -> ckptscope.Report[Any]:
    """Fix it, on a copy.

    Steps combine. The copy has the input's format (a V1 checkpoint becomes a bundle), and is read again before it
    appears. A rewrite that would be unsafe is refused, with status 1.
    """
    with progress_bar("rewriting") as progress:
        return ckptscope.rewrite(path, output, progress=progress, **steps)
