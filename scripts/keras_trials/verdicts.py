"""Sets the answers of `compat` and `audit` beside those of real Keras.

    verdicts.py load FOLDER... --in RELEASE...   loads each model of a truth.jsonl that has no outcome yet
    verdicts.py compat FOLDER...              holds compat against the recorded outcomes
    verdicts.py harvest FOLDER...             writes the constructs that worked to releases/data/evidence.json
    verdicts.py audit FOLDER...               holds audit against the loads that pairs.py recorded

A RELEASE is one that --live-tf takes, `newest` for this Python's Keras, or `tf_keras` for its package of that name.
"""

import argparse
import json
import os
import re
import sys
import tarfile
import tempfile
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import ckptscope
from ckptscope.analyzers.compat.blocker import verdict
from ckptscope.analyzers.compat.keras import KerasCheck
from ckptscope.analyzers.compat.keras_evidence import evidence_container
from ckptscope.analyzers.compat.keras_saved import saved_keras
from ckptscope.analyzers.compat.release_check import ReleaseCheck
from ckptscope.analyzers.compat.target import Target
from ckptscope.releases import KERAS_3, Keras, Release, all_kerases, keras_of_tensorflow
from ckptscope.releases.evidence import EVIDENCE, source_name

from comparing import disagreement
from real_keras import NEWEST, RealKeras
from truth import files_of, read_rows

MISLED = "unknown, on an assumption that was false"
TEST_DATA = Path(__file__).resolve().parents[2] / "tests" / "data"


def keras_named(name):
    if name == "tf_keras":
        return [keras for keras in all_kerases() if keras.release < KERAS_3][-1]
    return all_kerases()[-1] if name == NEWEST else keras_of_tensorflow(Release.parse(name))


def lines_of(file):
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()] if file.exists() else []


def journal_of(options, folder):
    options.work.mkdir(parents=True, exist_ok=True)
    return options.work / f"{folder.parent.name}-{folder.name}.jsonl"


def opened(files):
    return ckptscope.open(files["path"], weights=files.get("weights"))


def keyed_constructs(check):
    source = source_name(check.saved.generation, evidence_container(check.saved))
    return {(source, construct.name) for construct in check.constructs}


def _mixes_tensors(row):
    """Strings are fed as tensors, and an eager call of Keras 3 refuses those beside arrays."""
    return len({each["dtype"] == "string" for each in row["inputs"]}) > 1


@cache
def check_of(path, weights=None):
    return KerasCheck(saved_keras(ckptscope.open(path, weights=weights)))


def load(options):
    models = [
        (folder, row)
        for folder in options.folders
        for row in [row for row in read_rows(folder) if "outputs" in row][:: options.every]
    ]
    for name in options.releases:
        keras, count = keras_named(name), 0
        outcomes = {files["path"]: (files, by_release) for files, by_release in recorded(options)}
        seen = settled(outcomes.values(), keras.release) if options.sparing else set()
        os.environ["TF_USE_LEGACY_KERAS"] = "1" if name == "tf_keras" else ""
        with RealKeras(NEWEST if name == "tf_keras" else name, seconds=30) as real:
            for folder, row in models:
                files = files_of(folder, row)
                if keras.release in outcomes.get(files["path"], ((), ()))[1]:
                    continue
                constructs = keyed_constructs(check_of(**files)) if options.sparing else set()
                if options.sparing and (constructs <= seen or verdict(check_of(**files).known_blockers(keras)) == "no"):
                    continue
                answer, count = real.ask(inputs=row["inputs"], traced=_mixes_tensors(row), **files), count + 1
                problem = answer.get("error") or disagreement(row["outputs"], answer["outputs"])
                with open(journal_of(options, folder), "a") as file:
                    file.write(json.dumps([row["path"], str(keras.release), problem]) + "\n")
                seen |= set() if problem else constructs
        print(f"{count} loads in {keras}, after {sum(os.times()[:4]):.0f} CPU-seconds", flush=True)


def settled(trials, release):
    """The constructs that worked in the release, or on both sides of it."""
    older, newer = set(), set()
    for files, outcomes in trials:
        for other, problem in outcomes.items():
            if not problem and (other >= KERAS_3) == (release >= KERAS_3):
                constructs = keyed_constructs(check_of(**files))
                older |= constructs if other <= release else set()
                newer |= constructs if other >= release else set()
    return older & newer


def recorded(options):
    """Each model's files, with the problem or None by release."""
    for folder in options.folders:
        outcomes = defaultdict(dict)
        for path, release, problem in lines_of(journal_of(options, folder)):
            outcomes[path][Release.parse(release)] = problem
        yield from (
            (files_of(folder, row), outcomes[row["path"]]) for row in read_rows(folder) if outcomes[row["path"]]
        )


def in_test_data(scratch):
    """The same for the trials that the tests hold, which cover fewer models in more releases."""
    outcomes = defaultdict(dict)

    def note(path, consumer, action, problem):
        release = Release.parse(consumer.removeprefix("keras-"))
        if action in ("keras", "tf_keras"):
            is_own_number = action == "tf_keras" or release >= KERAS_3
            outcomes[path][release if is_own_number else keras_of_tensorflow(release).release] = problem

    for row in lines_of(TEST_DATA / "compat" / "truth.jsonl"):
        note(TEST_DATA / "compat" / row["path"], row["consumer"], row["action"], row["outcome"] != "ok")
    with tarfile.open(TEST_DATA / "compat_trials.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    for log in sorted(Path(scratch).glob("errors-*.json")):
        for path, errors in json.loads(log.read_bytes()).items():
            for action, error in errors.items():
                note(Path(scratch, path), log.stem.partition("-")[2], action, error)
    return [({"path": path}, by_release) for path, by_release in outcomes.items()]


def harvest(options):
    worked, table = defaultdict(set), defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        for files, outcomes in [*in_test_data(scratch), *recorded(options)]:
            releases = {release for release, problem in outcomes.items() if not problem}
            if releases:
                for key in keyed_constructs(check_of(**files)):
                    worked[key] |= releases
    for (source, construct), releases in sorted(worked.items()):
        generations = ([r for r in releases if r < KERAS_3], [r for r in releases if r >= KERAS_3])
        ends = sorted({pick(seen) for seen in generations if seen for pick in (min, max)})
        table[source][" ".join(map(str, ends))].append(construct)
    EVIDENCE.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n", encoding="utf-8")
    print(f"{len(worked)} constructs")


def compat_grades(options):
    for files, outcomes in recorded(options):
        check = ReleaseCheck(opened(files), Target())
        for release, problem in outcomes.items():
            blockers = check.of_keras(Keras(release))
            answer, label = verdict(blockers), f"{files['path']} in {release}"
            if answer == "unknown":
                yield "unknown", label, f"{problem or 'works'}; {blockers[0].message}"
            elif answer == "yes":
                yield "false all-clear" if problem else "right", label, problem
            else:
                yield "right" if problem else "wrong", label, blockers[0].message


def numbers_in(path):
    """The number that pairs.py filled each variable with, by key."""
    tensors = ckptscope.open(path).tensors.values()
    return {each.name: int(each.read().flat[0]) for each in tensors if each.role in ("weight", "state") and each.shape}


def audit_grade(report, saved, model, row):
    result, values = report.result, {int(number): value for number, value in row["values"].items()}
    is_clear = not any(finding.severity != "note" and finding.code != "unused-weights" for finding in report.findings)
    detail = f"{row['edit']}: {row['raises'] or 'loads'}; audit: {result.summary}"
    if is_clear and (row["raises"] or any(number != value for number, value in values.items())):
        return "false all-clear", detail
    if row["raises"] or result.raises:
        return "right" if row["raises"] and result.raises else "wrong", detail
    given, own = numbers_in(saved), numbers_in(model)
    told = {-own[v.key]: own[v.key] if v.problem else given[v.source] for v in result.variables if v.key in own}
    is_shift = any(finding.code == "shifted-weights" for finding in report.findings)
    is_false_alarm = is_shift and all(value == number for number, value in values.items())
    return "right" if told == values and not is_false_alarm else "wrong", detail


def audit_grades(options):
    for folder in options.folders:
        for row in lines_of(folder / "loads.jsonl")[:: options.every]:
            flags = [f"--{name.replace('_', '-')}" for name in row["options"]]
            saved, model = folder / row["saved"], folder / row["model"]
            audited = ckptscope.audit(saved, model, **row["options"])
            grade, detail = audit_grade(audited, saved, model, row)
            if audited.result.assumed:  # an answer that states a condition counts as none
                grade = "unknown" if grade == "right" else MISLED
            yield grade, " ".join([row["saved"], "--against", row["model"], *flags]), detail


def report(grades, most, hidden=()):
    """Returns whether there was no false all-clear."""
    totals, groups = Counter(), defaultdict(list)
    for grade, label, detail in grades:
        totals[grade] += 1
        if grade not in ("right", *hidden):
            groups[grade, re.sub(r"[\w/]*\d[\w.+-]*|\[.*?\]|\(.*?\)|part\w+", "#", detail)[:100]].append(
                (label, detail)
            )
    for (grade, _), members in sorted(groups.items(), key=lambda item: (item[0][0] == "unknown", -len(item[1])))[:most]:
        print(f"{len(members):4} {grade}: {members[0][1][:330]}\n       {'; '.join(label for label, _ in members[:2])}")
    figures = (
        f"{totals[grade]} {grade}"
        for grade in ("right", "unknown", MISLED, "wrong", "false all-clear")
        if totals[grade] or grade != MISLED
    )
    print(f"{totals.total()} trials: {'; '.join(figures)}")
    return not totals["false all-clear"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("job", choices=["load", "compat", "harvest", "audit"])
    add("folders", nargs="+", metavar="FOLDER", type=lambda text: Path(text).absolute())
    add("--in", dest="releases", nargs="+", metavar="RELEASE", help="those to load in")
    add("--sparing", action="store_true", help="load only the models that could add evidence")
    add("--every", type=int, default=1, metavar="N", help="only each Nth")
    add("--most", type=int, default=25, help="groups of misses to print")
    add("--work", type=Path, default=Path(tempfile.gettempdir(), "keras-verdicts"), help="for the outcomes")
    options = parser.parse_args()
    if options.job == "load" and not options.releases:
        parser.error("load needs --in RELEASE")
    if options.job in ("load", "harvest"):
        return (load if options.job == "load" else harvest)(options)
    if options.job == "compat":
        return 0 if report(compat_grades(options), options.most) else 1
    return 0 if report(audit_grades(options), options.most, hidden=["unknown"]) else 1


if __name__ == "__main__":
    sys.exit(main())
