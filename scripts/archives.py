"""Keeps what a trial made as test data."""

import tarfile
from pathlib import Path

TEST_DATA = Path(__file__).resolve().parents[1] / "tests" / "data"


def pack(archive, folder, names):
    """The entries of `folder` with these names, without owners and times."""

    def anonymous(member):
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(archive, "w:xz") as sink:
        for name in names:
            sink.add(Path(folder, name), name, filter=anonymous)
