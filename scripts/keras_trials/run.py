"""Holds `ckptscope convert` against real Keras, on folders that have a truth.jsonl.

    run.py convert FOLDER...   converts each model, loads the copy with a plain load_model, and compares its predictions
    run.py sources FOLDER...   the same for the models as they are: what --target makes of them without a conversion
    run.py record FOLDER...    adds the truth for other people's models; generate.py writes that of random ones
    run.py constructs FOLDER...   counts the constructs of random models

Old releases come from the environments of --live-tf. Exit status 1 if a model fails.
"""

import argparse
import collections
import json
import math
import os
import re
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

import ckptscope
from ckptscope.errors import CkptscopeError

from comparing import disagreement
from real_keras import NEWEST, RealKeras
from recording import record
from truth import files_of, read_rows


class NotConverted(Exception):
    pass


def convert(source, output, **options):
    try:
        report = ckptscope.convert(source, output, **options)
    except CkptscopeError as error:
        raise NotConverted(f"refused: {error.cause}")
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise NotConverted(f"BUG in {Path(frame.filename).name} {frame.name}: {error!r}")
    if not output.exists():
        errors = [finding for finding in report.findings if finding.severity == "error"]
        raise NotConverted("refused: " + "; ".join(f"{finding.code}: {finding.message}" for finding in errors[:1]))
    return output


def copy_for(options, files, scratch):
    release, source = options.target.partition(":")[0], files["path"]
    given = {"weights": files["weights"]} if "weights" in files else {}
    if release == NEWEST or options.through_keras3:
        source, given = convert(source, scratch / "keras3.keras", to="keras3", **given), {}
    if release == NEWEST:
        return source
    if release != "2.15":
        given["target_tf"] = release
    suffix = options.suffix or (".keras" if release in ("2.13", "2.14", "2.15") else ".h5")
    return convert(source, scratch / f"keras2{suffix}", to="keras2", **given)


def problem_of(options, keras, folder, row, scratch):
    files = files_of(folder, row)
    if options.job == "convert":
        try:
            files = {"path": copy_for(options, files, scratch)}
        except NotConverted as error:
            return str(error)
        if options.no_load:
            return None
    else:
        files.update(own="seed" in row, compile=False)
    case = {key: row[key] for key in ("inputs", "sparse") if key in row}
    answer = keras.ask(train=options.train, traced=options.traced, **files, **case)
    return answer.get("error") or disagreement(row["outputs"], answer["outputs"])


def chosen(options, last):
    for folder in options.folders:
        for row in read_rows(folder):
            label, constructs = str(folder / row["path"]), "\n".join(row.get("constructs", ()))
            is_unwanted = (
                "outputs" not in row
                or (options.failed and not last.get(label))
                or (options.new and label in last)
                or not re.search(options.only, label)
                or not all(re.search(wanted, constructs, re.MULTILINE) for wanted in options.construct)
                or any(re.search(unwanted, constructs, re.MULTILINE) for unwanted in options.without)
            )
            if not is_unwanted:
                yield label, folder, row


def suspects(failed, passed):
    """The constructs that most set these failures apart from the models that passed."""
    in_failed = collections.Counter(name for row in failed for name in row.get("constructs", ()))
    in_passed = collections.Counter(name for row in passed for name in row.get("constructs", ()))
    scores = {name: count * count / (count + in_passed[name]) for name, count in in_failed.items()}
    best = sorted(scores, key=scores.get, reverse=True)[:4]
    return ", ".join(f"{name} ({in_failed[name]} failed, {in_passed[name]} passed)" for name in best)


def print_failures(outcomes, most):
    groups, passed = collections.defaultdict(list), [row for _, row, problem in outcomes if not problem]
    for label, row, problem in outcomes:
        if problem:
            groups[re.sub(r"[\w/]*\d[\w.+-]*|\[.*\]|\(.*\)", "#", problem)[:110]].append((label, row, problem))
    for members in sorted(groups.values(), key=len, reverse=True)[:most]:
        print(f"{len(members):4} {members[0][2][:300]}")
        print("       " + " ".join(label for label, _, _ in members[:3]))
        if "constructs" in members[0][1]:
            print("       suspects: " + suspects([row for _, row, _ in members], passed))
    unwritten = sum(bool(problem) and problem.startswith(("refused", "BUG")) for _, _, problem in outcomes)
    wrong = len(outcomes) - len(passed) - unwritten
    seconds = sum(os.times()[:4])
    print(f"{len(passed)} of {len(outcomes)} hold, {unwritten} not written, {wrong} wrong; {seconds:.0f} CPU-seconds")


def judge(options, deadline):
    """Returns whether all held."""
    mode = "-".join([options.job, options.target.replace(":", "-")] + ["unloaded"] * options.no_load)
    journal = options.work / f"{mode}.jsonl"
    options.work.mkdir(parents=True, exist_ok=True)
    last = dict(map(json.loads, journal.read_text().splitlines())) if journal.exists() else {}
    models, outcomes = list(chosen(options, last))[:: options.every], []
    with RealKeras(options.target) as keras, open(journal, "a", buffering=1) as log:
        for label, folder, row in models:
            if time.monotonic() > deadline:
                print(f"Out of time, with {len(models) - len(outcomes)} to go: --new goes on from here.")
                break
            scratch = options.work / "copies" / f"{folder.name}-{row['path'].replace('/', '-')}"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(parents=True)
            problem = problem_of(options, keras, folder, row, scratch)
            if not problem or not any(scratch.iterdir()):
                shutil.rmtree(scratch)
            outcomes.append((label, row, problem))
            log.write(json.dumps([label, problem]) + "\n")
    print_failures(outcomes, options.most)
    return bool(outcomes) and not any(problem for _, _, problem in outcomes)


def parsed_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("job", choices=["convert", "sources", "record", "constructs"])
    add("folders", nargs="+", metavar="FOLDER", type=lambda text: Path(text).absolute())
    add("--target", default=NEWEST, help="newest (this Python's Keras 3), newest:jax, or a release such as 2.15")
    add("--through-keras3", action="store_true", help="reach a Keras 2 target from the Keras 3 copy")
    add("--suffix", choices=[".h5", ".keras"], help="of a Keras 2 copy")
    add("--train", action="store_true", help="also train each copy for a step")
    add("--traced", action="store_true", help="predict as Keras does by default, which is slower than eagerly")
    add("--no-load", action="store_true", help="only convert, with no Keras")
    add("--failed", action="store_true", help="only those that failed last time")
    add("--new", action="store_true", help="only those not tried yet")
    add("--only", default="", metavar="REGEX", help="only paths that match")
    add("--construct", action="append", default=[], metavar="REGEX", help="only models with such a construct")
    add("--without", action="append", default=[], metavar="REGEX", help="only models with no such construct")
    add("--every", type=int, default=1, metavar="N", help="only each Nth model")
    add("--seconds", type=float, default=math.inf, help="stop after this long")
    add("--most", type=int, default=25, help="groups of failures to print")
    add("--work", type=Path, default=Path(tempfile.gettempdir(), "keras-trials"), help="for outcomes and wrong copies")
    return parser.parse_args()


def main():
    options = parsed_options()
    deadline = time.monotonic() + options.seconds
    if options.job == "record":
        return all([record(folder, deadline) for folder in options.folders])  # noqa: C419 (all are recorded)
    if options.job == "constructs":
        counts = collections.Counter(name for _, _, row in chosen(options, {}) for name in row.get("constructs", ()))
        print("\n".join(f"{count:5} {name}" for name, count in sorted(counts.items())))
        return True
    return judge(options, deadline)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
