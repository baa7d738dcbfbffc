#!/usr/bin/env python3
"""Builds an environment with TensorFlow, MinIO and two browsers, and runs the tests. Other arguments go to pytest."""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = "Scripts" if os.name == "nt" else "bin"


def install_packages(python):
    pip = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--editable", ".[test]"], cwd=ROOT, check=True)
    # Its metadata asks for the GPU build of TensorFlow, though it runs on either.
    subprocess.run([*pip, "--no-deps", "tf_keras==2.22.*"], check=True)


def install_minio(folder):
    """From conda-forge, where one of its package managers exists."""
    manager = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    if manager and not shutil.which("minio") and not (folder / "bin" / "minio").exists():
        subprocess.run(
            [manager, "create", "-q", "-y", "-p", folder, "--override-channels", "-c", "conda-forge", "minio-server"]
        )


def install_browsers():
    """From Debian's packages, where that needs no password."""
    missing = [name for name in ("chromium", "firefox-esr") if not shutil.which(name)]
    if not missing or not shutil.which("apt-get"):
        return
    as_root = [] if os.geteuid() == 0 else ["sudo", "-n"]
    if not as_root or shutil.which("sudo"):
        for arguments in (["update"], ["install", "-y", "--no-install-recommends", *missing]):
            subprocess.run([*as_root, "apt-get", "-qq", *arguments], stdout=subprocess.DEVNULL)


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--environment", type=Path, default=ROOT / ".venv-test", help="where to build it")
    options, pytest_arguments = parser.parse_known_args()
    environment = options.environment.resolve()
    if not (environment / "pyvenv.cfg").exists():
        venv.create(environment, with_pip=True)
    python = str(environment / BIN / "python")
    install_packages(python)
    install_minio(environment / "minio")
    install_browsers()
    path = os.pathsep.join([str(environment / BIN), str(environment / "minio" / "bin"), os.environ["PATH"]])
    pytest = [python, "-m", "pytest", "-q", "-rs", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile"]
    return subprocess.run([*pytest, *pytest_arguments], cwd=ROOT, env={**os.environ, "PATH": path}).returncode


if __name__ == "__main__":
    sys.exit(main())
