"""Hold `compat` against the outcomes that run.py measured: python score.py FOLDER [ARCHIVE.tar.xz]

Prints each verdict that is not right, then the totals. ARCHIVE gets the models and the outcomes, as test data.
"""

import json
import sys
import tarfile
from collections import Counter, defaultdict
from pathlib import Path

import ckptscope


def verdict(result, release, action):
    if release.startswith("keras-"):
        return result.keras_releases[release.replace("keras-", "Keras ")]
    if action == "tf_keras":
        return result.keras_releases[f"tf_keras {release}"]
    return getattr(result.releases[release], action)


def trials(folder):
    """Each as path, release, action, the verdict of `compat`, and the real error or None."""
    results = {}
    for log in sorted(Path(folder).glob("errors-*.json")):
        release = log.stem.partition("-")[2]
        for path, errors in json.loads(log.read_bytes()).items():
            if errors and path not in results:
                results[path] = ckptscope.compat(Path(folder, path)).result
            for action, error in errors.items():
                yield path, release, action, verdict(results[path], release, action), error


def grade(answer, error):
    if answer == "unknown":
        return "unknown"
    return "right" if (answer == "yes") == (error is None) else f"false {answer}"


def pack(folder, archive):
    def anonymous(member):
        member.uid = member.gid = member.mtime = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open(archive, "w:xz") as sink:
        for entry in sorted(Path(folder).iterdir()):
            if entry.name != "code":
                sink.add(entry, entry.name, filter=anonymous)


def main(folder, archive=None):
    totals, misses = defaultdict(Counter), defaultdict(dict)
    for path, release, action, answer, error in trials(folder):
        mark = grade(answer, error)
        totals[action][mark] += 1
        totals[action]["said yes"] += answer == "yes"
        if mark != "right":
            misses[path, action, mark][release] = error
    for (path, action, mark), errors in sorted(misses.items()):
        print(f"{path} {action}: {mark} in {', '.join(errors)}: {next(iter(errors.values()))}")
    for action, counts in sorted(totals.items()):
        print(action, dict(counts))
    if archive:
        pack(folder, archive)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
