"""The one rule for all that ckptscope writes.

Output appears whole or not at all, and never over an input. `force` replaces the file that was named, or the members
of an earlier artifact of the same kind, and nothing else. A folder is written into, and never removed.
"""

from __future__ import annotations

import filecmp
import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from ckptscope.errors import OutputError
from ckptscope.storage import paths
from ckptscope.storage.streams import until_reader_leaves

STAGING_PREFIX = ".ckptscope-partial-"
# A checkpoint's prefix is no file itself; its members lie beside it.
Form = Literal["file", "prefix", "folder"]
Identity = tuple[int, int] | str
# Readers find an artifact by these, so the old one goes first and the new one comes last.
_FOUND_BY = (".index", "saved_model.pb", "saved_model.pbtxt", "config.json", ".weights.json", "checkpoint")


class Output:
    """Made before the work starts, since it raises at once if `path` may not be written.

    `~` is the home folder, and `-` standard output. `inputs` are files, and folders in which nothing may be written.
    `earlier` are the members of an artifact of the same kind that is at `path` now, which `force` removes.
    Its `earlier_assets` go only where the output has a file of the same name.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        inputs: Iterable[str],
        force: bool = False,
        *,
        form: Form = "file",
        earlier: Iterable[str] = (),
        earlier_assets: Iterable[str] = (),
    ) -> None:
        self.path = local_output(path)
        self._force, self._form = force, form
        if self.path == paths.STANDARD_STREAM:
            if form == "file":
                return
            raise OutputError(self.path, "standard output takes one file, and this output has several; name a path")
        if form != "folder" and names_folder(self.path):
            raise OutputError(self.path, f"is a folder; name a {form} inside it")
        with self._explaining_failure():
            self._target = Path(self.path).resolve() if os.path.isdir(self.path) else _absolute(self.path)
            self._inputs = _Inputs(inputs)
            self._inputs.protect(self._target, self.path)
            self._earlier = [_absolute(member) for member in earlier]
            self._earlier_assets = [_absolute(member) for member in earlier_assets]
            self._replaced()
            if not (folder := self._nearest_folder()).is_dir() or not os.access(folder, os.W_OK):
                raise OutputError(self.path, f"cannot be written: {folder} is not a folder that can be written to")

    def write(self, contents: bytes | Iterable[bytes]) -> None:
        with self.staged() as draft, draft.open("wb") as stream:
            stream.writelines([contents] if isinstance(contents, bytes) else contents)

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yields a path with the output's name in a hidden folder, then publishes it and all that lies beside it.

        Write there, and verify it before the block ends. An exception publishes nothing.
        """
        if self.path == paths.STANDARD_STREAM:
            with self._explaining_failure(), tempfile.TemporaryDirectory(prefix=STAGING_PREFIX) as root:
                yield Path(root, "output")
                _send_to_stdout(Path(root, "output"))
            return
        # On the output's own file system, so that publishing is a rename. Missing folders appear with the output.
        folder = self._nearest_folder()
        with self._explaining_failure(), tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=folder) as root:
            draft = Path(root, "new", self._target.relative_to(folder))
            draft.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            replaced = self._replaced()
            moves = list(self._moves(Path(root, "new"), folder, set(map(_identity, replaced + self._earlier_assets))))
            replaced += [place for _, place in moves if os.path.lexists(place) and place not in replaced]
            for path in replaced:
                self._inputs.protect(path, self.path)
            _publish(moves, replaced, Path(root, "old"))

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(self.path, f"cannot be written: {(error.strerror or str(error)).lower()}") from error

    def _nearest_folder(self) -> Path:
        return self._target if self._target.is_dir() else next(filter(os.path.lexists, self._target.parents))

    def _replaced(self) -> list[Path]:
        named = [] if self._form == "prefix" or self._target.is_dir() else [self._target]
        files = [path for path in dict.fromkeys([*named, *self._earlier]) if os.path.lexists(path)]
        for path in files:
            self._inputs.protect(path, self.path)
            if path.exists() and not path.is_file():
                raise OutputError(str(path), "is neither a file nor a folder, and is never replaced")
        if files and not self._force:
            raise OutputError(self.path, "already exists; pass --force to replace it")
        return files

    def _moves(self, written: Path, folder: Path, replaced: set[Identity]) -> Iterator[tuple[Path, Path]]:
        for path in written.iterdir():
            place = folder / path.name
            if not os.path.lexists(place) or _identity(place) in replaced:
                yield path, place
            elif path.is_dir() and place.is_dir() and not place.is_symlink():
                yield from self._moves(path, place, replaced)
            elif not (place.is_file() and filecmp.cmp(path, place, shallow=False)):
                self._inputs.protect(place, self.path)
                cause = (
                    "is in the way and is no part of an earlier output, so even --force leaves it; choose a new name"
                )
                raise OutputError(str(place), cause)


def local_output(path: str | os.PathLike[str]) -> str:
    given = paths.from_user(path)
    if not given.strip():
        raise OutputError("", "the output path is empty")
    if paths.is_url(given):
        raise OutputError(given, "output must be a local path")
    return given


def names_folder(path: str) -> bool:
    """Whether it is a folder, or is spelled as one."""
    return path != paths.STANDARD_STREAM and (os.path.isdir(path) or os.path.basename(path) in ("", ".", ".."))


def _absolute(path: str) -> Path:
    """Links are followed, but for the last name: it is the link that gets replaced."""
    return Path(os.path.realpath(Path(path).parent), Path(path).name)


def _identity(path: Path) -> Identity:
    """Spelling does not tell, since macOS and Windows fold case. Some network drives number no files."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return os.path.normcase(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(path)


class _Inputs:
    def __init__(self, inputs: Iterable[str]) -> None:
        local = [place for path in inputs if (place := paths.on_disk(path))]
        # An input that is a link counts both where it lies and where it leads.
        places = {place for path in local for place in (Path(os.path.realpath(path)), _absolute(path))}
        self._own = set(map(_identity, places))
        self._around = set(map(_identity, {folder for place in places for folder in place.parents}))

    def protect(self, target: Path, shown: str) -> None:
        real = Path(os.path.realpath(target))
        if _identity(real) in self._own or _identity(real) in self._around:
            raise OutputError(shown, "the output is or contains the input, and inputs are never changed")
        if not self._own.isdisjoint(map(_identity, {*real.parents, *target.parents})):
            raise OutputError(shown, "the output lies inside the input, and inputs are never changed")


def _publish(written: list[tuple[Path, Path]], replaced: list[Path], attic: Path) -> None:
    def rank(path: Path) -> int:
        return next((number for number, name in enumerate(_FOUND_BY) if path.name.endswith(name)), -1)

    attic.mkdir()
    moves = [(path, attic / str(number)) for number, path in enumerate(sorted(replaced, key=rank, reverse=True))]
    moves += sorted(written, key=lambda move: rank(move[1]))
    begun: list[tuple[Path, Path]] = []
    try:
        for move in moves:
            begun.append(move)  # first, since an interrupt can come between the two
            if os.path.lexists(move[0]):  # where case is folded, one old file can be listed under two names
                os.replace(*move)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source) and os.path.lexists(destination):
                os.replace(destination, source)
        raise


def _send_to_stdout(path: Path) -> None:
    with path.open("rb") as stream, until_reader_leaves():
        shutil.copyfileobj(stream, sys.stdout.buffer)
        sys.stdout.flush()


def check_output(output: str, inputs: Iterable[str], force: bool) -> None:
    Output(output, inputs, force)


@contextmanager
def staged(output: str, inputs: Iterable[str], force: bool = False) -> Iterator[str]:
    with Output(output, inputs, force).staged() as draft:
        yield str(draft)
