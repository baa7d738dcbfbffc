from __future__ import annotations

from typing import Any

import click

import ckptscope
from ckptscope.cli.reporting import PATH, reporting


@click.command("info")
@click.argument("path", type=PATH)
@reporting
def command(path: str) -> ckptscope.Report[Any]:
    """What is this, and which path does TensorFlow want?"""
    return ckptscope.info(path)
