#!/usr/bin/env python3
"""Long fuzzing runs, from the test data.

fuzz.py parsers 1000000        coverage-guided, with atheris (pip install atheris)
fuzz.py commands 2000 [FIRST]  every command on so many damaged copies, from this seed on
"""

import signal
import sys
import tempfile
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
SECONDS_FOR_A_JOB = 20


def parsers(runs):
    import atheris

    with atheris.instrument_imports(include=["ckptscope"]):
        from ckptscope.readers import bundle, graphs, roles, v1  # noqa: F401
        from tests.fuzz.parsers import PARSERS, try_parser
    names, folder = list(PARSERS), Path(tempfile.mkdtemp())
    corpus = folder / "corpus"
    corpus.mkdir()
    for choice, name in enumerate(names):
        for number, seed in enumerate(PARSERS[name][1]()):
            (corpus / f"{choice}-{number}").write_bytes(bytes([choice]) + seed)
    flags = [
        f"-atheris_runs={runs}",
        "-seed=1",
        "-timeout=10",
        "-rss_limit_mb=1024",
        "-max_len=4096",
        f"-artifact_prefix={folder}/",
    ]
    atheris.Setup(
        [sys.argv[0], *flags, str(corpus)],
        lambda data: data and try_parser(names[data[0] % len(names)], data[1:], folder),
    )
    atheris.Fuzz()


class Hang(BaseException):
    pass


def commands(runs, first=0):
    from tests.fuzz.commands import JOBS, damaged_copy, try_job

    def interrupt(*_):
        raise Hang

    signal.signal(signal.SIGPROF, interrupt)
    faults = set()
    for seed in range(first, first + runs):
        with tempfile.TemporaryDirectory() as folder:
            path, good = damaged_copy(seed, Path(folder))
            for job in JOBS:
                signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_A_JOB)
                try:
                    try_job(job, path, good, Path(folder))
                except (Exception, Hang) as error:
                    frames = [
                        f for f in traceback.extract_tb(error.__traceback__) if "ckptscope" in Path(f.filename).parts
                    ]
                    place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else job
                    if place not in faults:
                        faults.add(place)
                        print(f"seed {seed}, {job}: {error!r:.200} at {place}", flush=True)
                signal.setitimer(signal.ITIMER_PROF, 0)
    print(f"{runs:,} damaged copies, {runs * len(JOBS):,} jobs, {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("parsers", "commands"):
        sys.exit(__doc__)
    sys.exit({"parsers": parsers, "commands": commands}[sys.argv[1]](*map(int, sys.argv[2:])))
