"""The options of the commands that can ask a real TensorFlow."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from ckptscope.cli.reporting import PATH
from ckptscope.live import DEFAULT_TIMEOUT

Result = TypeVar("Result")


def live_options(purpose: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Adds `live`, `python` and `timeout`. `purpose` is the first sentence of the help. Put it above `reporting`."""
    options = (
        click.option("--live", is_flag=True, help=f"{purpose} This runs the model's code: use it on files you trust."),
        click.option(
            "--python", type=PATH, metavar="PATH", help="The Python whose TensorFlow --live uses.  [default: this one]"
        ),
        click.option(
            "--timeout",
            type=click.FloatRange(0, min_open=True),
            default=DEFAULT_TIMEOUT,
            metavar="SECONDS",
            help=f"The time limit of --live.  [default: {DEFAULT_TIMEOUT:g}]",
        ),
    )

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(function)
        def checked(**given: Any) -> Result:
            source = click.get_current_context().get_parameter_source
            for name in ("python", "timeout"):
                if not given["live"] and source(name) is not ParameterSource.DEFAULT:
                    raise click.UsageError(f"--{name} needs --live, which runs the model's code.")
            return function(**given)

        decorated: Callable[..., Result] = checked
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
