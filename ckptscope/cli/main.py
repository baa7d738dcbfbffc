"""The `ckptscope` command."""

from __future__ import annotations

import gc
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from ckptscope import __version__
from ckptscope.errors import CkptscopeError
from ckptscope.storage.streams import open_closed_streams

# Each is a module of this package, with a click command named `command`. The help lists them in this order.
COMMANDS = (
    "why",
    "info",
    "ls",
    "show",
    "sizes",
    "history",
    "graph",
    "compat",
    "audit",
    "diff",
    "verify",
    "rewrite",
    "convert",
    "export",
    "salvage",
    "report",
    "scan",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"ckptscope.cli.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="ckptscope")
def ckptscope() -> None:
    """Forensics for TensorFlow and Keras model files, without TensorFlow.

    PATH is whatever you have: a checkpoint prefix or any one of its files, a training folder, a SavedModel, a graph,
    a Keras file, or a URL.

    Exit status: 0 nothing wrong; 1 an error finding or a difference; 2 the job could not be done.
    """


def _fail(message: str) -> NoReturn:
    from ckptscope.render.escaping import printable

    click.echo(f"ckptscope: {printable(message)}", err=True)
    sys.exit(2)


def _treat_sigterm_as_interrupt() -> list[int]:
    """So that partial output is removed and workers are stopped. Returns the signals as they come."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    return received


def main() -> NoReturn:
    open_closed_streams()
    received = _treat_sigterm_as_interrupt()
    # Listings make a great many small objects and no cycles, so frequent collections are wasted time.
    gc.set_threshold(2_000_000)
    try:
        status = ckptscope.main(prog_name="ckptscope", standalone_mode=False, windows_expand_args=False)
        gc.freeze()
        sys.exit(status)
    except click.UsageError as error:
        if error.ctx and error.ctx.parent is None and not sys.argv[1:]:
            error.show()
            sys.exit(2)
        _fail(f"{error.format_message()} See: {error.ctx.command_path if error.ctx else 'ckptscope'} --help")
    except click.Abort:
        sys.exit(128 + (received[0] if received else signal.SIGINT))
    except (CkptscopeError, click.ClickException, OSError) as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory")
    except Exception as error:
        if os.environ.get("CKPTSCOPE_DEBUG"):
            raise
        _fail(f"internal error, please report it ({type(error).__name__}: {error}); CKPTSCOPE_DEBUG=1 shows where")
