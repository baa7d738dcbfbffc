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
    """Adds `live`, `python` (which `--live-tf` also sets) and `timeout`. Put it above `reporting`.

    `purpose` is the first sentence of the help.
    """
    options = (
        click.option("--live", is_flag=True, help=f"{purpose} This runs the model's code: use it on files you trust."),
        click.option(
            "--python", type=PATH, metavar="PATH", help="The Python whose TensorFlow --live uses.  [default: this one]"
        ),
        click.option("--live-tf", metavar="X.Y", help="The TensorFlow that --live uses, installed once in a cache."),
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
            for name in ("python", "live_tf", "timeout"):
                if not given["live"] and source(name) is not ParameterSource.DEFAULT:
                    raise click.UsageError(f"--{name.replace('_', '-')} needs --live, which runs the model's code.")
            if (release := given.pop("live_tf")) is not None:
                from ckptscope.live.environments import chosen_python

                given["python"] = chosen_python(given["python"], release)
            return function(**given)

        decorated: Callable[..., Result] = checked
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
