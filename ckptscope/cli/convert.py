from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.live_options import live_options
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting


@click.command("convert")
@click.argument("path", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="OUT", help="The copy: a .keras, .h5 or .pb file, or a folder.")
@click.option(
    "--to",
    metavar="FORM",
    help="keras3, keras2, saved-model or frozen.  [default: by the name of OUT: .keras, .h5, a folder, .pb]",
)
@click.option("--target-tf", metavar="X.Y", help="Write for this TensorFlow, or its Keras.")
@click.option(
    "--weights", type=PATH, metavar="PATH", help="The weights of a model.json or a graph.  [default: those beside it]"
)
@click.option("--custom", multiple=True, metavar="LAYER=CLASS", help="Put a class of your own in a layer's place.")
@click.option("--input-shape", metavar="SIZES", help="For a Sequential that stores none, as in 224,224,3.")
@click.option("--fetch", multiple=True, metavar="NODE", help="An output of a graph.  [default: as graph infers them]")
@click.option("--feed", multiple=True, metavar="NODE[=SHAPE]", help="An input; the graph is cut there.")
@click.option("--set", multiple=True, metavar="NODE=VALUE", help="Fix a node, such as a training switch.")
@click.option("--signature", metavar="NAME", help="Which signature of a SavedModel.  [default: serving_default]")
@click.option("--tags", default="", metavar="A,B", help="Which graph of a SavedModel.  [default: serve]")
@live_options("Run the source and the copy, and keep the copy only if they agree.")
@click.option("--inputs", type=PATH, metavar="FILE.npz", help="What --live feeds them.  [default: seeded values]")
@click.option("--dry-run", is_flag=True, help="Show the plan, and write nothing.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists. An input is never replaced.")
@reporting
def command(path: str, output: str | None, **options: Any) -> ckptscope.Report[Any]:
    """The same model for another Keras, or frozen, or for serving.

    The copy loads with a plain call and predicts the same. What has no exact form is refused, with status 1.
    """
    with progress_bar("converting") as progress:
        return ckptscope.convert(path, output, progress=progress, **options)
