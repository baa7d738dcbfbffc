"""Holds `compat` and `convert` against real TensorFlow releases, on graphs.

    python -m scripts.graph_trials.run FOLDER write RELEASE FIRST LAST   tutorial graphs from these seeds
    python -m scripts.graph_trials.run FOLDER stateful                   one small graph for each family of stateful ops
    python -m scripts.graph_trials.run FOLDER add GROUP PATH...          models that others wrote
    python -m scripts.graph_trials.run FOLDER convert GROUP...           both copies of each, in the group GROUP-copies
    python -m scripts.graph_trials.run FOLDER try RELEASE GROUP...       load and run each
    python -m scripts.graph_trials.run FOLDER score GROUP...             the verdicts of compat beside the real ones
    python -m scripts.graph_trials.run FOLDER count GROUP...             how the copies did
    python -m scripts.graph_trials.run FOLDER harvest                    record the ops that were seen to run
    python -m scripts.graph_trials.run FOLDER store GROUP...             keep a few with every trait as test data

A group is a folder in FOLDER; `write` names its own after the release. Each step goes on where it stopped.
TensorFlow stores paths in what it writes, so choose a neutral FOLDER.
"""

import subprocess
import sys
from pathlib import Path

from ckptscope.analyzers.compat.target import parse_release
from ckptscope.live.environments import environment_for
from ckptscope.releases import Release
from scripts.graph_trials import converting, harvest, public, score

_WORKER = Path(__file__).with_name("worker.py")


def work(folder, release, *arguments):
    """A worker stops early to bound its memory, and a graph can crash it."""
    python = (
        sys.executable
        if Release.parse(release) == parse_release("installed", "TensorFlow")
        else environment_for(release)
    )
    with open(folder / f"log-{release}.txt", "ab") as log:
        while status := subprocess.run([python, _WORKER, *arguments], cwd=folder, stderr=log).returncode:
            if status == 1:
                raise SystemExit(f"the worker failed; see {log.name}")


def main(folder, step, *arguments):
    folder = Path(folder).resolve()
    folder.mkdir(exist_ok=True)
    if step == "write":
        work(folder, arguments[0], "write", *map(str, range(int(arguments[1]), int(arguments[2]) + 1)))
    elif step == "stateful":
        work(folder, "1.15", "write", "stateful")
    elif step == "add":
        public.add_cases(folder / arguments[0], arguments[1:])
    elif step == "store":
        converting.store_sample(folder, *arguments)
    elif step == "count":
        converting.report(folder, *arguments)
    elif step == "try":
        work(folder, arguments[0], "try", *(f"{group}/*" for group in arguments[1:]))
    else:
        {"convert": converting.convert_cases, "score": score.report, "harvest": harvest.record}[step](
            folder, *arguments
        )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[2:] else __doc__)
