"""Install real releases, each in a folder of its own: python make_env.py FOLDER [NAME...]

A NAME is a TensorFlow release (2.13), a Keras release (keras-3.4) or an add-on (tensorflow-text-2.15.0) from
recipes.json; with none, all of them. A TensorFlow release becomes a virtual environment, FOLDER/2.13/bin/python.
The others are bare packages, put on the path of the TensorFlow release that their recipe names as host. (The libraries
of tensorflow-addons load only into a GPU build of TensorFlow, which is installed for that alone.)
Needs uv, and each recipe's Python on PATH or in pyenv.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

OLDEST_PYTHON_FOR_UV = (3, 8)


def recipes():
    """Every recipe by name, TensorFlow releases first and in order."""
    groups = json.loads(Path(__file__).with_name("recipes.json").read_text(encoding="utf-8"))
    prefixes = {"tensorflow": "", "keras": "keras-", "hosts": "", "addons": ""}
    return {
        prefixes[group] + name: dict(recipe, group=group)
        for group, members in groups.items()
        for name, recipe in members.items()
    }


def find_python(version):
    from_pyenv = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    found = from_pyenv[-1] if from_pyenv else shutil.which(f"python{version}")
    if not found:
        raise SystemExit(f"Python {version} is neither on PATH nor in pyenv")
    return found


def run(*command):
    subprocess.run([str(part) for part in command], check=True)


def install(python, python_version, *arguments):
    if tuple(map(int, python_version.split("."))) >= OLDEST_PYTHON_FOR_UV:
        run("uv", "-q", "pip", "install", "--python", python, *arguments)
    else:
        run(python, "-m", "pip", "-q", "install", "--no-compile", "--only-binary", "grpcio,h5py,numpy", *arguments)


def make_tensorflow(target, recipe):
    python, version = target / "bin" / "python", recipe["python"]
    run(find_python(version), "-m", "venv", target)
    if tuple(map(int, version.split("."))) < OLDEST_PYTHON_FOR_UV:
        install(python, version, "pip>=21.3.1,<24.1")  # older ones do not know manylinux2014 wheels
    install(python, version, *recipe["install"])
    if "no_deps" in recipe:  # tf_keras would pull in a second TensorFlow
        install(python, version, "--no-deps", *recipe["no_deps"])


def make(folder, name):
    """Install one recipe unless it is there, and return the interpreter that runs it."""
    recipe, target = recipes()[name], Path(folder).resolve() / name
    python = make(folder, recipe["host"]) if "host" in recipe else target / "bin" / "python"
    if target.exists():
        return python
    try:
        if "host" in recipe:
            install(python, recipes()[recipe["host"]]["python"], "--no-deps", "--target", target, *recipe["no_deps"])
        else:
            make_tensorflow(target, recipe)
    except BaseException:
        shutil.rmtree(target, ignore_errors=True)  # so that a folder's presence means a finished install
        raise
    return python


def main(folder, *names):
    failed = []
    for name in names or recipes():
        try:
            make(folder, name)
            print(name, "is installed", flush=True)
        except subprocess.CalledProcessError:
            print(name, "did not install", flush=True)
            failed.append(name)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
