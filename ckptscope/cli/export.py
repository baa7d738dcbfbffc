from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.progress import progress_bar
from ckptscope.cli.reporting import OUTPUT, PATH, ROLE, reporting

_CAST = click.Choice(["float16", "bfloat16", "float32", "float64"], case_sensitive=False)
_LAYOUT = click.Choice(["torch"], case_sensitive=False)
_FORMAT = click.Choice(["npz", "safetensors"], case_sensitive=False)


@click.command("export")
@click.argument("path", type=PATH)
@click.option("-o", "--output", type=OUTPUT, metavar="FILE", required=True, help="A .npz or .safetensors file.")
@click.option("--include", multiple=True, metavar="PATTERN", help="Only tensors that match.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="No tensors that match.")
@click.option("--role", type=ROLE, multiple=True, help="Only tensors of this role.")
@click.option("--cast", type=_CAST, help="Store float tensors in this dtype.")
@click.option("--readable-names", is_flag=True, help="Use the names that ls prints, not the stored keys.")
@click.option("--layout", type=_LAYOUT, help="Write the weights as the matching torch.nn modules load them.")
@click.option("--format", type=_FORMAT, help="The format, where FILE's extension does not tell.")
@click.option("--force", is_flag=True, help="Replace FILE if it exists.")
@reporting
def command(path: str, output: str, **options: Any) -> ckptscope.Report[Any]:
    """Write the tensors to a .npz or .safetensors file.

    PATTERN is a part of a name, or a whole name with the wildcards * and ?.
    """
    with progress_bar("exporting") as progress:
        return ckptscope.export(path, output, progress=progress, **options)
