"""Holds `diff` against the trials that make.py wrote: judge.py FOLDER [SEED...]. Exit status 1 below 95%."""

import json
import sys
from collections import Counter
from pathlib import Path

import ckptscope


def misses(folder, truth):
    """What `diff` got wrong in one trial."""
    port, source = folder / truth["port"], folder / f"source{truth['ending']}"
    if truth["fault"] != "ruined":  # an outlier is in both models
        report = ckptscope.diff(folder / f"converted{truth['ending']}", port)
        if report.exit_status("warning") or report.result.tensors:
            yield f"the faithful port gave {[finding.message for finding in report.findings]}"
    planted = [row.name for row in ckptscope.ls(source, sha256=True).result.tensors if row.sha256 == truth["sha256"]]
    report = ckptscope.diff(source, port)
    named = [(row.name, row.change) for row in report.result.tensors]
    if named != [(planted[0], truth["fault"])] or report.exit_status() != 1:
        yield f"{planted[0]} is {truth['fault']} ({truth['how']}), and diff named {len(named)}: {named[:4]}"


def main(root, seeds):
    tried, passed, refused = Counter(), Counter(), 0
    for path in sorted(root.glob("*/truth.json"), key=lambda path: int(path.parent.name)):
        if seeds and path.parent.name not in seeds:
            continue
        truth = json.loads(path.read_text())
        if "refused" in truth:
            refused += 1
            print(f"{path.parent.name} {truth['model']} {truth['converter']}: no port: {truth['refused'][:100]}")
            continue
        wrong = list(misses(path.parent, truth))
        for line in wrong:
            print(f"{path.parent.name} {truth['model']} {truth['converter']} {truth['keras']}: {line}")
        groups = ["all", truth["model"], truth["converter"], truth["fault"]]
        tried.update(groups)
        passed.update([] if wrong else groups)
    print(", ".join(f"{group} {passed[group]}/{tried[group]}" for group in sorted(tried) if group != "all"))
    print(f"{passed['all']} of {tried['all']} trials passed; the converter made no port in {refused} more")
    return passed["all"] < 0.95 * tried["all"]


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
