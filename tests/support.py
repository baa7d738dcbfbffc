"""Paths and helpers that many tests share."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SAMPLES = ROOT / "sample_checkpoints"
DATA = ROOT / "tests" / "data"
PORTS = DATA / "ports"
FORMATS, CASES, COMPAT = DATA / "formats", DATA / "cases", DATA / "compat"
SHARD = ".data-00000-of-00001"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"5e" * 32 + b"\nsize 123456\n"
HTML_PAGE = b"<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body></body></html>\n"


def truth_rows(folder):
    """What real TensorFlow said about the files in `folder`."""
    return [json.loads(line) for line in (folder / "truth.jsonl").read_text(encoding="utf-8").splitlines()]


def copy_checkpoint(prefix, destination):
    """Copies a bundle's files to the prefix `destination`, and returns that."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    for file in prefix.parent.iterdir():
        if file.name.startswith(prefix.name + "."):
            shutil.copyfile(file, f"{destination}{file.name[len(prefix.name) :]}")
    return destination


def codes(report):
    return {finding.code for finding in report.findings}


def run(*arguments, **options):
    """The command in a process of its own."""
    command = [sys.executable, "-m", "ckptscope", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def run_fix(finding, **options):
    """Runs the command that a finding suggests."""
    program, *arguments = shlex.split(finding.fix)
    assert program == "ckptscope"
    return run(*arguments, **options)
