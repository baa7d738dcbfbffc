"""Records, for each op with state or functions, the newest release in which a trial ran it."""

import json
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import ckptscope
from ckptscope.analyzers.compat.graph import needs_trial
from ckptscope.analyzers.compat.loader import Loader
from ckptscope.analyzers.compat.placement import CALLBACK_OPS
from ckptscope.analyzers.compat.target import Target
from ckptscope.analyzers.compat.usage import survey
from ckptscope.releases import Release, tensorflow
from ckptscope.releases.tensorflows import GRAPH_TRIALS
from scripts.graph_trials.score import outcomes

_TEST_DATA = Path(__file__).parents[2] / "tests" / "data"


def _successes(folder):
    for path, errors in outcomes(folder).items():
        yield from ((folder / path, *trial) for trial, error in errors.items() if error is None)


def _stored_successes(scratch):
    with tarfile.open(_TEST_DATA / "compat_trials.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    yield from _successes(scratch)
    for row in map(json.loads, (_TEST_DATA / "compat" / "truth.jsonl").read_bytes().splitlines()):
        if row["outcome"] == "ok":
            yield _TEST_DATA / "compat" / row["path"], row["consumer"], row["action"]


@cache
def _usage(path):
    artifact = ckptscope.open(path)
    return survey(artifact.graph, is_saved_model=artifact.format.is_saved_model)


def record(folder):
    """Adds to what is on record."""
    seen = {op: Release.parse(release) for op, release in json.loads(GRAPH_TRIALS.read_bytes()).items()}
    with tempfile.TemporaryDirectory() as scratch:
        for path, release, action in (*_successes(folder), *_stored_successes(Path(scratch))):
            if action not in ("graph", "graph_v1"):
                continue
            loader = Loader.of(tensorflow(Release.parse(release)), _usage(path), Target(v1_loader=action == "graph_v1"))
            # A callback cannot have run, so it was not among what the trial fetched.
            for usage in (u for u in loader.graph.usages if loader.runs(u) and u.op not in CALLBACK_OPS):
                if (definition := loader.tensorflow.op(usage.op)) and needs_trial(definition):
                    seen[usage.op] = max(loader.release, seen.get(usage.op, loader.release))
    GRAPH_TRIALS.write_text(json.dumps({op: str(seen[op]) for op in sorted(seen)}, indent=0) + "\n")
    print(len(seen), "ops are on record")
