"""The verdicts of `compat` beside the outcomes that the workers measured."""

import json
from collections import Counter, defaultdict

import ckptscope
from scripts.compat_trials.score import grade


def cases(folder, groups):
    return {
        home.parent: json.loads(home.read_bytes()) for g in groups for home in sorted(folder.glob(f"{g}/*/case.json"))
    }


def outcomes(folder):
    """By path, then by release and action: the real error, or None."""
    found = defaultdict(dict)
    for log in sorted(folder.glob("errors-*.json")):
        for path, errors in json.loads(log.read_bytes()).items():
            found[path].update({(log.stem.partition("-")[2], action): error for action, error in errors.items()})
    return found


def trials(folder, groups):
    """Each as path, release, action, the verdict of `compat`, and the real error or None."""
    measured = outcomes(folder)
    for case in cases(folder, groups).values():
        results = {}
        for (release, action), error in measured[case["path"]].items():
            if action != "reference":
                if action not in results:
                    results[action] = ckptscope.compat(folder / case["path"], v1_loader=action == "graph_v1").result
                yield case["path"], release, action, results[action].releases[release].graph, error


def report(folder, *groups):
    totals, paths = Counter(), set()
    for path, release, action, answer, error in trials(folder, groups):
        totals.update([mark := grade(answer, error), "trials", "really fail" if error else "really run"])
        paths.add(path)
        if mark != "right":
            print(f"{path} {release} {action}: {mark}: {error}")
    print(f"compat, {len(paths)} models:", dict(sorted(totals.items())))
