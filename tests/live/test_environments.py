"""Environments are built for real, from a recipe of one wheel of our own making."""

import subprocess
import sys
import zipfile

import pytest

from ckptscope.errors import UsageError
from ckptscope.live import environments
from ckptscope.live.environments import EnvironmentRecipe, chosen_python, environment_for, recipes
from tests.support import SAMPLES, run


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(environments.CACHE_VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    return tmp_path / "cache"


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    path = tmp_path / "stand_in-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("stand_in.py", "print('installed')")
        archive.writestr("stand_in-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: stand_in\nVersion: 1.0\n")
        archive.writestr("stand_in-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("stand_in-1.0.dist-info/RECORD", "")
    monkeypatch.setattr(environments, "_base_python", lambda version: sys.executable)
    monkeypatch.setitem(recipes(), "2.15", EnvironmentRecipe("3.11", [str(path)]))
    return path


def test_an_environment_is_built_once(cache, wheel):
    python = environment_for("2.15")
    assert subprocess.check_output([python, "-c", "import stand_in"], text=True).strip() == "installed"
    wheel.unlink()
    assert environment_for(" v2.15.1") == python
    assert [folder.name for folder in cache.iterdir()] == ["2.15"]


def test_a_failed_build_leaves_nothing(cache, wheel):
    wheel.write_bytes(b"no wheel")
    with pytest.raises(UsageError, match=r"cannot install .* on Python 3\.11"):
        environment_for("2.15")
    assert not list(cache.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((None, "0.12"), r"takes 1\.8 to 2\.\d+, keras-1\.2 and keras-2\.2"),
        ((None, "../2.15"), "takes"),
        (("python", "2.15"), "give one of them"),
        ((None, "2.15", False), "needs --live"),
    ],
)
def test_a_wrong_choice_builds_nothing(cache, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        chosen_python(*arguments)
    assert not cache.exists()


def test_the_flag_runs_that_release(cache):
    python = cache / "2.8" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text("#!/bin/sh\necho the cached one >&2\n")
    python.chmod(0o755)
    done = run("compat", SAMPLES / "twins/first", "--live", "--live-tf", "2.8")
    assert done.returncode == 2
    assert "the cached one" in done.stderr
