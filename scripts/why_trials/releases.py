"""Runs pieces of code in the real releases, one process for each."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from ckptscope.live.environments import cache_folder, environment_for

HERE = Path(__file__).resolve().parent
NEWEST = "keras3"  # the TensorFlow and Keras of this interpreter
_TEXT = "2.15", "--no-deps", "tensorflow-text==2.15.0", "tensorflow-hub==0.15.0", "setuptools<80"
# The environment that each builds on, and what pip adds to it.
ADDED = {
    "keras-3.0.5": (NEWEST, "--no-deps", "keras==3.0.5", "dm-tree"),
    "keras-3.2.0": (NEWEST, "--no-deps", "keras==3.2.0"),
    "keras-3.4.1": (NEWEST, "--no-deps", "keras==3.4.1"),
    "keras-3.15": (NEWEST, "--no-deps", "keras==3.15.*"),
    "hub": ("2.15", "--no-deps", "tensorflow-hub==0.15.0", "setuptools<80"),
    "text": _TEXT,
    "text-unimported": _TEXT,
    "h5py-3": ("2.3", "--no-deps", "h5py==3.1.0", "cached-property"),
    "transformers": ("2.15", "transformers==4.38.2", "numpy==1.26.4"),
}


def _interpreter(release):
    """The Python, and the folders to put before its own packages."""
    base, *added = ADDED.get(release, (release,))
    python = sys.executable if base == NEWEST else environment_for(base)
    folder = cache_folder() / "added" / release.removesuffix("-unimported")
    if added and not folder.exists():
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, "--target", folder, *added], check=True)
    return python, [str(folder)] if added else []


def _neutral(printed, folder):
    """Without the paths of this machine, but with the Python version that they show."""
    version = re.search(r"/(python\d\.\d+)/", printed)
    packages = f"/srv/venv/lib/{version[1] if version else 'python3'}/site-packages/"
    printed = re.sub(r"[^\s\"'(]*/(site-packages|added/[^/]+)/", packages, printed)
    printed = printed.replace(str(folder), "/srv/app").replace(str(HERE), "/srv/app")
    printed = re.sub(r'File "/(?!srv/)[^"]*/lib/', 'File "/usr/lib/', printed)
    return re.sub(r"running on \S+", "running on host.", printed)


def run_jobs(jobs):
    """`jobs` maps a name to a release, a folder and pieces of code. Yields each name with worker.py's result."""
    batches = defaultdict(dict)
    for name, (release, folder, pieces) in jobs.items():
        # An import of an add-on cannot be undone.
        batches[release, name if release == "text-unimported" else ""][name] = str(folder), pieces
    for (release, _), own in batches.items():
        python, added = _interpreter(release)
        settings = {
            "PYTHONPATH": os.pathsep.join(added),
            "KERAS_MODULE": "keras" if release.startswith("keras") else "",
            "HF_HUB_OFFLINE": "1",
        }
        with tempfile.TemporaryDirectory() as scratch:
            given, got = Path(scratch, "jobs.json"), Path(scratch, "results.json")
            given.write_text(json.dumps(list(own.values())))
            command = [python, HERE / "worker.py", given, got]
            done = subprocess.run(command, env=os.environ | settings, capture_output=True, stdin=subprocess.DEVNULL)
            if done.returncode:
                raise SystemExit(f"{release}: {done.stderr.decode()[-2000:]}")
            for name, result in zip(own, json.loads(got.read_text()), strict=True):
                yield name, result | {"printed": _neutral(result["printed"], own[name][0])}
