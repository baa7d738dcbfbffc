"""Named changes to good samples, and the checks that the tests of verify and salvage share."""

import json
import re
import shlex
import shutil
from pathlib import Path

from click.testing import CliRunner

import ckptscope
from ckptscope.cli.salvage import command as salvage_command
from tests.support import FORMATS, HTML_PAGE, LFS_POINTER


def copy_sample(name, destination):
    """A writable copy of a folder of `tests/data/formats`."""
    shutil.copytree(FORMATS / name, destination, copy_function=shutil.copyfile)
    for folder in [destination, *filter(Path.is_dir, destination.rglob("*"))]:
        folder.chmod(0o755)
    return destination


def change(path, how):
    """`how` maps the file's bytes to new ones, or to None for no file."""
    path = Path(path)
    changed = how(path.read_bytes())
    assert changed != path.read_bytes()
    path.unlink() if changed is None else path.write_bytes(changed)


def cut(share):
    return lambda data: data[: int(len(data) * share)]


def short(count):
    return lambda data: data[:-count]


def flipped(where, bit=4):
    """`where` is an offset, a share of the size, or bytes to look for."""

    def flip(data):
        at = data.index(where) if isinstance(where, bytes) else int(len(data) * where) if 0 < where < 1 else where
        changed = bytearray(data)
        changed[at] ^= bit
        return bytes(changed)

    return flip


def zeroed(start, count):
    return lambda data: data[:start] + bytes(count) + data[start + count :]


def tail_zeroed(data):
    return data[: len(data) // 2].ljust(len(data), b"\0")


def removed(data):
    return None


def emptied(data):
    return b""


def appended(data):
    return data + b"\n"


def lfs_pointer(data):
    return LFS_POINTER


def html_page(data):
    return HTML_PAGE * 40


def crlf(data):
    return data.replace(b"\n", b"\r\n")


def crlf_sparing_pairs(data):
    return re.sub(rb"(?<!\r)\n", b"\r\n", data)


def utf8_round_trip(data):
    return data.decode("utf-8", "replace").encode()


def swap(first, second):
    contents = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(contents)


def values(path):
    """Each tensor's dtype, shape and contents."""
    return {
        name: (t.dtype, t.shape, t.sha256() if t.is_numeric else list(t.strings()))
        for name, t in ckptscope.open(path).tensors.items()
    }


def errors(report):
    return {finding.code for finding in report.findings if finding.severity == "error"}


def finding(report, code):
    return next(found for found in report.findings if found.code == code)


def run_salvage_fix(found):
    """Runs the salvage command that a finding suggests, in this process, and returns its result."""
    program, name, *arguments = shlex.split(found.fix)
    assert (program, name) == ("ckptscope", "salvage")
    done = CliRunner().invoke(salvage_command, [*arguments, "--json"], catch_exceptions=False)
    return json.loads(done.stdout)["result"]
