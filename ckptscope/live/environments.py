"""A cached virtual environment for each TensorFlow release, built on first use."""

from __future__ import annotations

import functools
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ckptscope.errors import UsageError

CACHE_VARIABLE = "CKPTSCOPE_ENVIRONMENTS"
_OLDEST_PYTHON_FOR_UV = (3, 8)
_log = logging.getLogger(__name__)


class EnvironmentRecipe(NamedTuple):
    python: str
    install: Sequence[str]
    no_deps: Sequence[str] = ()  # tf_keras would pull in a second TensorFlow


@functools.cache
def recipes() -> dict[str, EnvironmentRecipe]:
    """By release, oldest first. Standalone Keras has names such as `keras-2.2`."""
    stored = json.loads(Path(__file__).with_name("recipes.json").read_text(encoding="utf-8"))
    return {release: EnvironmentRecipe(**recipe) for release, recipe in stored.items()}


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "ckptscope", "environments")
    return Path(os.environ.get(CACHE_VARIABLE) or default).expanduser().absolute()


def _python_in(environment: Path) -> Path:
    return environment / "Scripts" / "python.exe" if os.name == "nt" else environment / "bin" / "python"


def _known_release(given: str) -> str:
    release = ".".join(given.strip().lower().removeprefix("v").split(".")[:2])
    if release not in recipes():
        numbered = [name for name in recipes() if name[0].isdigit()]
        others = " and ".join(name for name in recipes() if name not in numbered)
        raise UsageError("", f"--live-tf takes {numbered[0]} to {numbered[-1]}, {others}, not {given!r}")
    return release


def _run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    # The caller's packages must not count as installed there.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", env=environment
    )


def _uv() -> str:
    if found := shutil.which("uv", path=os.path.dirname(sys.executable)) or shutil.which("uv"):
        return found
    raise UsageError("", "--live-tf builds an environment with uv; install the extra `live`, or pip install uv")


def _installed_pythons(version: str) -> Iterator[str]:
    if on_path := shutil.which(f"python{version}"):
        yield on_path
    pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
    yield from map(str, pyenv.glob(f"versions/{version}.*/bin/python"))


def _base_python(version: str) -> str | None:
    """pyenv leaves shims on PATH that do not run, so each is tried."""
    return next((found for found in _installed_pythons(version) if _run(found, "-c", "").returncode == 0), None)


def _commands(recipe: EnvironmentRecipe, target: Path) -> Iterator[list[str | Path]]:
    python, base = _python_in(target), _base_python(recipe.python)
    install: list[str | Path]
    if tuple(map(int, recipe.python.split("."))) >= _OLDEST_PYTHON_FOR_UV:
        yield [_uv(), "venv", "--quiet", "--no-project", "--python", base or recipe.python, target]
        install = [_uv(), "pip", "install", "--quiet", "--python", python]
    else:
        if base:
            yield [base, "-m", "venv", target]
        else:
            yield [_uv(), "venv", "--quiet", "--no-project", "--seed", "--python", recipe.python, target]
        install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--prefer-binary"]
        # Older ones do not know manylinux2014 wheels.
        yield [python, "-m", "pip", "install", "--quiet", "pip==21.3.1"]
    yield [*install, *recipe.install]
    if recipe.no_deps:
        yield [*install, "--no-deps", *recipe.no_deps]


def _build(release: str, target: Path) -> None:
    """In a draft folder, so that one which exists is whole, also when two processes build it at once."""
    recipe = recipes()[release]
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{release}-", dir=target.parent) as scratch:
        draft = Path(scratch, release)
        commands = list(_commands(recipe, draft))
        _log.warning("Installing %s in %s. This happens once, and can take minutes.", recipe.install[0], target)
        for command in commands:
            if (done := _run(*command)).returncode:
                said = " ".join(" ".join(done.stderr.strip().splitlines()[-3:]).split())
                cause = f"cannot install {recipe.install[0]} on Python {recipe.python} ({said})"
                raise UsageError("", f"{cause}; install that Python, or name an environment with --python")
        try:
            draft.rename(target)
        except OSError:
            if not _python_in(target).exists():
                raise


def environment_for(release: str) -> str:
    """The interpreter of that release's environment. Building it downloads packages from the package index."""
    target = cache_folder() / _known_release(release)
    if not _python_in(target).exists():
        if target.exists():
            raise UsageError(str(target), "has lost its Python; delete this folder to have it built again")
        try:
            _build(target.name, target)
        except OSError as error:
            cause = f"cannot be built: {error.strerror}; {CACHE_VARIABLE} names another folder"
            raise UsageError(str(target), cause) from error
    return str(_python_in(target))


def chosen_python(python: str | os.PathLike[str] | None, live_tf: str | None, live: bool = True) -> str | None:
    """The interpreter that a command's `python` and `live_tf` name. None stands for this one."""
    if live_tf is None:
        return None if python is None else os.fspath(python)
    if not live:
        raise UsageError("", "--live-tf needs --live, which runs the model's code")
    if python is not None:
        raise UsageError("", "--python and --live-tf each choose the TensorFlow; give one of them")
    return environment_for(live_tf)
