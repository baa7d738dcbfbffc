from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.live_options import live_options
from ckptscope.cli.reporting import OUTPUT, PATH, reporting


def _shapes(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in given]
    for name, _, shape in pairs:
        if not name:
            hint = "; arrays for --live go in --inputs" if shape.lower().endswith(".npz") else ""
            raise click.BadParameter(f"{shape} is not NAME=SHAPE, as in image=1,224,224,3{hint}.")
    return {name: shape for name, _, shape in pairs}


@click.command("graph")
@click.argument("path", type=PATH)
@click.option("--batch", type=int, metavar="N", help="The first size of each input that leaves it open.  [default: 1]")
@click.option("--input", multiple=True, metavar="NAME=SHAPE", callback=_shapes, help="An input's shape: x=1,224,224,3.")
@click.option("--output", multiple=True, metavar="NAME", help="Measure what this node or signature output needs.")
@click.option("--signature", metavar="NAME", help="The signature to measure.  [default: serving_default]")
@click.option("--tags", multiple=True, metavar="TAG,TAG", help="The graph of a SavedModel.  [default: serve]")
@click.option("--inputs-of", metavar="NAME", help="Show what feeds this node, scope or layer, with the stored values.")
@click.option("--depth", type=int, default=1, metavar="N", help="How far back --inputs-of goes.  [default: 1]")
@click.option("--dot", type=OUTPUT, metavar="FILE", help="Write a Graphviz drawing.")
@click.option("--inputs", type=PATH, metavar="FILE.npz", help="The arrays that --live feeds the model.")
@click.option("--save", type=OUTPUT, metavar="FILE.npz", help="Where --live saves.  [default: NAME-inputs.npz]")
@click.option("--force", is_flag=True, help="Let --dot and --save replace a file.")
@live_options("Run the model in TensorFlow, and save the tensors that flow into --inputs-of.")
@reporting
def command(path: str, **options: Any) -> ckptscope.Report[Any]:
    """What goes in, what comes out, and what does it cost?

    Finds the inputs and outputs of a graph, a SavedModel or a Keras file, and counts parameters, FLOPs and memory.
    """
    return ckptscope.graph(path, **options)
