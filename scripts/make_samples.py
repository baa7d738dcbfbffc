#!/usr/bin/env python3
"""Makes sample_checkpoints/ again. Each script in scripts/samples runs under the release that its docstring names."""

import argparse
import re
import shutil
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# TensorFlow stores paths in what it writes, so the work happens in a folder that says nothing about this computer.
NEUTRAL = Path(tempfile.gettempdir()) / "samples"


def scripts_by_topic():
    """`translator.py` and `translator__old.py` both write to `translator/`, in that order."""
    topics = defaultdict(list)
    for script in sorted((ROOT / "scripts" / "samples").glob("*.py")):
        topics[script.stem.partition("__")[0]].append(script)
    return topics


def make(topic, scripts, environments):
    folder = NEUTRAL / topic
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for script in scripts:
        release = re.search(r"^Release: (\S+)$", script.read_text(), re.MULTILINE)[1]
        copy = shutil.copy(script, NEUTRAL / f"make_{script.name}")
        subprocess.run([environments / release / "bin" / "python", copy], cwd=folder, check=True)
    for events in folder.rglob("events.out.tfevents.*"):
        # The name ends with the host's.
        events.rename(events.with_name(".".join([*events.name.split(".")[:4], "host"])))
    shutil.rmtree(ROOT / "sample_checkpoints" / topic, ignore_errors=True)
    shutil.copytree(folder, ROOT / "sample_checkpoints" / topic)


def main():
    topics = scripts_by_topic()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environments", type=Path, help="the folder that scripts/releases/make_env.py filled")
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(topics)}; by default all")
    options = parser.parse_args()
    for topic in options.topics or topics:
        make(topic, topics[topic], options.environments.resolve())


if __name__ == "__main__":
    main()
