"""Writes tests/data/keras_trials.tar.xz: sample.py WORK FOLDER...

Of the random models that held in the last `run.py convert --work WORK`, it keeps few that have every class, and every
way of connecting and of saving, of each folder. Those whose names follow --also are kept too.
"""

import argparse
import io
import json
import re
import tarfile
from pathlib import Path

from truth import read_rows

ARCHIVE = Path(__file__).resolve().parents[2] / "tests" / "data" / "keras_trials.tar.xz"
_DETAIL = re.compile(r"\.|^(operator|lambda):", re.IGNORECASE)  # an argument's value, or one expression


def covering(rows, seen):
    """Greedily. A class counts once in all, and a container once in each folder."""

    def new(row):
        return {name for name in row["constructs"] if not _DETAIL.search(name)} - seen

    seen -= {name for name in seen if name.startswith("container:")}
    while any(map(new, rows)):
        best = max(rows, key=lambda row: len(new(row)))
        seen |= new(best)
        yield best


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("folders", nargs="+", type=lambda text: Path(text).absolute())
    parser.add_argument("--also", nargs="*", type=int, default=[], metavar="SEED")
    options = parser.parse_args()
    problems = dict(map(json.loads, (options.work / "convert-newest.jsonl").read_text().splitlines()))
    seen, kept = set(), []
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for folder in options.folders:
            rows = [row for row in read_rows(folder) if not problems.get(str(folder / row["path"]), "untried")]
            chosen = {row["seed"]: row for row in covering(rows, seen)}
            chosen.update({row["seed"]: row for row in rows if row["seed"] in options.also})
            for row in chosen.values():
                top = row["path"].partition("/")[0]
                archive.add(folder / top, f"{folder.name}/{top}", filter=anonymous)
                files = {key: f"{folder.name}/{row[key]}" for key in ("path", "weights") if key in row}
                kept.append({**{key: row[key] for key in ("inputs", "outputs", "sparse")}, **files})
        truth = "".join(json.dumps(row) + "\n" for row in kept).encode()
        member = tarfile.TarInfo("truth.jsonl")
        member.size = len(truth)
        archive.addfile(member, io.BytesIO(truth))
    print(f"{len(kept)} models, {ARCHIVE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
