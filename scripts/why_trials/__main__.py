"""Makes each fault happen in real releases, asks `why`, and runs its fix in the release that failed.

    python -m scripts.why_trials WORK blind_reports make fail ask fix
    python -m scripts.why_trials WORK kinds,first_reports,second_reports,blind_reports store

`make` writes each trial's files under WORK, and `fail` its error.txt. `store` keeps them as tests/data/why.tar.xz.
"""

import argparse
import re
import shutil
from collections import Counter
from importlib import import_module
from pathlib import Path

from scripts.archives import TEST_DATA, pack

from .judging import after_fix, leading_cause
from .releases import run_jobs

WARNED_OF = {"harmless-leftovers", "scope-changed"}  # these raise nothing


def make(options, trials):
    for name in trials:
        shutil.rmtree(options.work / name, ignore_errors=True)
        (options.work / name).mkdir(parents=True)
    for name, result in run_jobs({n: (t.writer, options.work / n, t.pieces(t.make)) for n, t in trials.items()}):
        if result["raised"] is not None:
            print(f"{name} was not made: {result['printed'][-400:]}")


def fail(options, trials):
    jobs = {}
    for name, trial in trials.items():
        if trial.printed:
            (options.work / name / "error.txt").write_text(trial.printed)
        elif not (options.work / name / "error.txt").exists():
            jobs[name] = trial.reader, options.work / name, trial.pieces(trial.before, trial.use)
    for name, result in run_jobs(jobs):
        if result["raised"] == 0 or not (result["raised"] or set(trials[name].causes.split()) & WARNED_OF):
            print(f"{name} did not fail where it should: {result['printed'][-400:]}")
        (options.work / name / "error.txt").write_text(result["printed"])


def ask(options, trials):
    right = 0
    for name, trial in trials.items():
        cause = leading_cause(options.work / name, trial)
        right += (is_right := cause.code in trial.causes.split())
        if options.verbose or not is_right:
            print(f"{'ok' if is_right else 'MISS'} {name} [{cause.code}] {cause.headline}\n    {cause.fix}")
    print(f"The cause was named in {right} of {len(trials)}.")


def fix(options, trials):
    jobs, outcomes = {}, {}
    for name, trial in trials.items():
        folder = options.work / "fixed" / name
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(options.work / name, folder)
        planned = after_fix(trial, leading_cause(folder, trial))
        if planned:
            jobs[name] = planned[0], folder, planned[1]
        else:
            outcomes[name] = "advice"
    for name, result in run_jobs(jobs):
        outcomes[name] = "worked" if result["raised"] is None else "failed"
        if result["raised"] is not None:
            print(f"FAILED {name}: {result['printed'][-500:]}")
    for outcome in ("advice", "failed"):
        print(f"{outcome}: {' '.join(name for name in outcomes if outcomes[name] == outcome)}")
    print(dict(Counter(outcomes.values())))


def store(options, trials):
    pack(TEST_DATA / "why.tar.xz", options.work, trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=lambda path: Path(path).resolve())
    parser.add_argument("sets", type=lambda names: names.split(","))
    parser.add_argument("stages", nargs="+", choices=["make", "fail", "ask", "fix", "store"])
    parser.add_argument("--only", default="", help="a regular expression for `NAME writer=WRITER reader=READER `")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    trials = {t.name: t for name in options.sets for t in import_module(f".{name}", __package__).TRIALS}
    trials = {n: t for n, t in trials.items() if re.search(options.only, f"{n} writer={t.writer} reader={t.reader} ")}
    for stage in options.stages:
        globals()[stage](options, trials)


if __name__ == "__main__":
    main()
