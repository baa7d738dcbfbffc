"""Holds every operator and Lambda expression of `cases.py` against real Keras.

    trial.py record FOLDER PYTHON [--forms ...]        saves a model for each case, with its outputs
    trial.py check FOLDER PYTHON [--target-tf X.Y]     converts each, and runs the copy in that Python's Keras

Set KERAS_BACKEND=jax to check on JAX, and STANDALONE=1 to record with the `keras` package before 2.4.
Exit status 1 if a copy fails or gives other numbers. A refusal is only listed.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

import cases

import ckptscope


def ask(python, job, rows):
    done = subprocess.run(
        [python, "-W", "ignore", Path(__file__).with_name("worker.py"), job],
        input=json.dumps(rows),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    return json.loads(done.stdout.splitlines()[-1])


def record(options):
    options.folder.mkdir(parents=True, exist_ok=True)
    texts = cases.PYTHON + (cases.KERAS_OPS if options.keras_3 else cases.BACKEND + cases.TENSORFLOW)
    rows = []
    for form in options.forms:
        for number, text in enumerate(texts):
            stem = options.folder / f"{form}-{number}"
            suffix = "" if form == "traced" else ".keras" if options.keras_3 else ".h5"
            if re.search(options.only, text):
                rows.append({"text": text, "form": form, "path": f"{stem}{suffix}", "truth": f"{stem}.npz"})
    problems = ask(options.python, "record", rows)
    (options.folder / "cases.json").write_text(json.dumps([row for row in rows if row["path"] not in problems]))
    (options.folder / "not_recorded.json").write_text(json.dumps(problems, indent=0))
    print(f"{len(rows) - len(problems)} of {len(rows)} cases exist in this Keras")


def convert(row, options):
    """The reason for a refusal, or None."""
    target = {"to": "keras2", "target_tf": options.target_tf} if options.target_tf else {}
    report = ckptscope.convert(row["path"], row["copy"], force=True, **target)
    return "; ".join(finding.message for finding in report.findings if finding.severity == "error") or None


def check(options):
    rows = json.loads((options.folder / "cases.json").read_text())
    rows = [
        {**row, "copy": f"{row['truth']}.copy{options.suffix}"} for row in rows if re.search(options.only, row["text"])
    ]
    reasons = {row["path"]: convert(row, options) for row in rows}
    refusals = {path: reason for path, reason in reasons.items() if reason}
    problems = ask(options.python, "check", [row for row in rows if row["path"] not in refusals])
    for label, found in (("refused", refusals), ("WRONG", problems)):
        for row in rows:
            if row["path"] in found:
                print(f"{label} {row['form']} {row['text']}: {found[row['path']]}")
    print(f"{len(rows)} cases: {len(refusals)} refused, {len(problems)} wrong")
    sys.exit(bool(problems))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["record", "check"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("python")
    parser.add_argument(
        "--forms", nargs="+", choices=["lambda", "operators", "traced"], default=["lambda", "operators"]
    )
    parser.add_argument("--keras-3", action="store_true", help="record the cases of keras.ops")
    parser.add_argument("--target-tf", help="convert for the Keras 2 of this release")
    parser.add_argument("--suffix", default=".keras", help="of the copies")
    parser.add_argument("--only", default="", help="a pattern for the cases")
    options = parser.parse_args()
    {"record": record, "check": check}[options.job](options)


if __name__ == "__main__":
    main()
