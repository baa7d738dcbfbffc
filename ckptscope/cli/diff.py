from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.live_options import live_options
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import PATH, reporting

_TOLERANCE = click.FloatRange(min=0)


@click.command("diff")
@click.argument("a", type=PATH)
@click.argument("b", type=PATH)
@click.option("--scope", multiple=True, metavar="NAME", help="Only this layer or name scope. Can be repeated.")
@click.option("--structure-only", is_flag=True, help="Leave trained values out. With --live, run both on A's weights.")
@click.option("--rtol", type=_TOLERANCE, default=0.0, metavar="X", help="Allowed difference, as a share of B's value.")
@click.option("--atol", type=_TOLERANCE, default=0.0, metavar="X", help="Allowed absolute difference.")
@live_options("Run both on the same input, and name the first node that diverges.")
@click.option("--inputs", type=PATH, metavar="FILE.npz", help="The arrays that --live feeds.  [default: made up]")
@reporting
def command(a: str, b: str, **options: Any) -> ckptscope.Report[Any]:
    """What differs between two models, all of it?

    Compares graphs, functions, signatures, assets, Keras configs and tensors. A and B may be in different formats.
    The status is 0 if they are the same model, even exported twice, and 1 if they differ.
    """
    with progress_bar("comparing") as progress:
        return ckptscope.diff(a, b, **options, progress=progress)
