from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.live_options import live_options
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting


@click.command("convert")
@click.argument("path", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="OUT", help="The copy: a .keras or .h5 file.")
@click.option("--to", metavar="FORM", help="keras3 or keras2.  [default: keras3 for .keras, keras2 for .h5]")
@click.option("--target-tf", metavar="X.Y", help="Write for the Keras of this TensorFlow.")
@click.option("--weights", type=PATH, metavar="FILE", help="The weights of a model.json.  [default: those beside it]")
@click.option("--custom", multiple=True, metavar="LAYER=CLASS", help="Put a class of your own in a layer's place.")
@click.option("--input-shape", metavar="SIZES", help="For a Sequential that stores none, as in 224,224,3.")
@live_options("Run the source and the copy, and keep the copy only if they agree.")
@click.option("--inputs", type=PATH, metavar="FILE.npz", help="What --live feeds them.  [default: seeded values]")
@click.option("--dry-run", is_flag=True, help="Show the plan, and write nothing.")
@click.option("--force", is_flag=True, help="Replace OUT if it exists. An input is never replaced.")
@reporting
def command(path: str, output: str | None, **options: Any) -> ckptscope.Report[Any]:
    """The same model for another Keras.

    The copy loads with a plain load_model and predicts the same. What has no exact form is refused, with status 1.
    """
    with progress_bar("converting") as progress:
        return ckptscope.convert(path, output, progress=progress, **options)
