"""Output that appears whole or not at all, and never over an input."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ckptscope.errors import OutputError
from ckptscope.storage import paths

STAGING_PREFIX = ".ckptscope-partial-"
_BUNDLE_SUFFIX = r"(\.index|\.meta|\.data-\d{5,}-of-\d{5,})?"


def check_output(output: str, inputs: Iterable[str], force: bool, *, is_prefix: bool = False) -> list[Path]:
    """Refuses an output that would harm an input or, without `force`, anything else. Returns what it replaces."""
    if paths.is_url(output):
        raise OutputError(output, "output must be a local path")
    target = Path(os.path.abspath(output))
    owned = re.compile(re.escape(target.name) + (_BUNDLE_SUFFIX if is_prefix else ""))
    replaced = [p for p in target.parent.iterdir() if owned.fullmatch(p.name)] if target.parent.is_dir() else []
    if is_prefix and target.is_dir():
        raise OutputError(output, "is a folder; name a prefix inside it")
    _protect([target, *replaced], inputs, force)
    return replaced


def _protect(targets: list[Path], inputs: Iterable[str], force: bool) -> None:
    local = [Path(place) for path in inputs if (place := paths.on_disk(path))]
    # An input that is a link counts both where it lies and where it leads.
    sources = {place for path in local for place in (path.resolve(), path.parent.resolve() / path.name)}
    for target in targets:
        real = target.resolve()
        if any(source.is_relative_to(real) for source in sources):
            raise OutputError(str(target), "the output is or contains the input, and inputs are never changed")
        if any(real.is_relative_to(source) for source in sources):
            raise OutputError(str(target), "the output lies inside the input, and inputs are never changed")
    for target in targets:
        if target.exists() and not (target.is_file() or target.is_dir()):
            raise OutputError(str(target), "is neither a file nor a folder, and is never replaced")
        if os.path.lexists(target) and not force:
            raise OutputError(str(target), "already exists; pass --force to replace it")


@contextmanager
def staged(output: str, inputs: Iterable[str], force: bool = False, *, is_prefix: bool = False) -> Iterator[str]:
    """Yields a path with the output's name in a hidden folder beside it, then publishes all that is in that folder.

    Write a file, a folder or a checkpoint prefix there, and verify it before the block ends. An exception
    publishes nothing.
    """
    inputs = list(inputs)
    try:
        replaced = check_output(output, inputs, force, is_prefix=is_prefix)
        target = Path(os.path.abspath(output))
        target.parent.mkdir(parents=True, exist_ok=True)
        root = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=target.parent))
        try:
            (root / "new").mkdir()
            yield str(root / "new" / target.name)
            moves = list(_moves(root / "new", target.parent))
            places = [place for _, place in moves]
            _protect(places, inputs, force)
            files = [path for path in replaced if not path.is_dir()]
            _publish(moves, list({*files, *filter(os.path.lexists, places)}), target, root / "old")
        finally:
            shutil.rmtree(root, ignore_errors=True)
    except OSError as error:
        raise OutputError(output, f"cannot be written: {(error.strerror or str(error)).lower()}") from error


def _moves(written: Path, folder: Path) -> Iterator[tuple[Path, Path]]:
    """Where each written thing goes. A folder that exists is written into, and never replaced."""
    for path in written.iterdir():
        place = folder / path.name
        if not place.is_dir():
            yield path, place
        elif path.is_dir():
            yield from _moves(path, place)
        else:
            raise OutputError(str(place), "is a folder; name a file")


def _publish(written: list[tuple[Path, Path]], replaced: list[Path], target: Path, attic: Path) -> None:
    def leads_to_the_rest(path: Path) -> bool:
        return path.name in (target.name, target.name + ".index", "checkpoint")

    attic.mkdir()
    # Readers find a checkpoint by its index, so the old one goes first and the new one comes last.
    old = sorted(replaced, key=leads_to_the_rest, reverse=True)
    moves = [(path, attic / str(number)) for number, path in enumerate(old)]
    moves += sorted(written, key=lambda move: leads_to_the_rest(move[0]))
    done: list[tuple[Path, Path]] = []
    try:
        for source, destination in moves:
            os.replace(source, destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            os.replace(destination, source)
        raise
