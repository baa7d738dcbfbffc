"""Rewrites the test data, runs each copy in old TensorFlow releases, and compares it with the original's outputs.

    python scripts/rewrite_trials/run.py ENVS/1.12/bin/python ENVS/1.13/bin/python ...

scripts/releases/make_env.py makes the environments. Each release's rows go to tests/data/rewrite/RELEASE.jsonl.
"""

import collections
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import ckptscope
from ckptscope.releases import Release

HERE = Path(__file__).resolve().parent
DATA = HERE.parent.parent / "tests" / "data"


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


def downgrades(release):
    for case in map(load, sorted(DATA.glob("compat/expected/*.json"))):
        values = {
            "inputs": {case.get("input", "x"): case.get("x")},
            "outputs": {case.get("output", "y"): case.get("y")},
            "dtype": case.get("dtype"),
        }
        steps = {"target_tf": str(release), "cpu": True}
        if "graph" in case["actions"]:
            yield "compat/" + case["path"], steps, dict(values, use="graph")
        elif "keras" in case["actions"]:
            yield "compat/" + case["path"], steps, dict(values, use="keras")
        if "keras_nocompile" in case["actions"]:
            yield "compat/" + case["path"], dict(steps, drop="optimizer"), dict(values, use="keras")


def built(folder):
    """Models for the ops and layers that the test data lacks, written and run by the installed TensorFlow."""
    sys.path.insert(0, str(DATA.parent.parent))
    import tensorflow as tf

    from tests import rewrite_builders as builders

    random = np.random.RandomState(0)
    for name, x, build, twin in (
        ("newer_ops", random.randn(2, 3, 3, 2), builders.newer_ops, builders.newer_ops),
        (
            "channels_first",
            random.rand(2, 4, 4, 8),
            partial(builders.network, first=True),
            partial(builders.network, first=False),
        ),
    ):
        with tf.Graph().as_default() as graph:
            names = [tf.identity(y).op.name for y in build(tf, tf.compat.v1.placeholder(tf.float32, x.shape, "x"))]
        outputs = {name: y.numpy().tolist() for name, y in zip(names, twin(tf, tf.constant(x, tf.float32)))}
        path = builders.write_graph(graph, folder / f"{name}.pb", shapes=True)
        yield path, {"use": "graph", "inputs": {"x": x.tolist()}, "outputs": outputs}
    model, x = builders.keras_3_model(tf), random.randn(2, 4, 3).astype("float32")
    model.save(folder / "keras_3.h5")
    values = {"inputs": {"x": x.tolist()}, "outputs": {"y": model(x).numpy().tolist()}, "dtype": "float32"}
    yield folder / "keras_3.h5", dict(values, use="keras")


def trials(release, models):
    """Each input with its steps, and how to use the copy."""
    yield from downgrades(release)
    for path, job in models:
        yield str(path), {"target_tf": str(release), "cpu": True}, job
    for case in load(DATA / "cases/gpu_pinned/expected.json")["cases"].values():
        job = {"use": "graph", "inputs": case["inputs"], "outputs": case["outputs"]}
        steps = {"cpu": True, "target_tf": str(release), "drop": "optimizer"}
        yield "cases/gpu_pinned/" + case["model"], steps, job
    if release.major == 1:
        restores = {"use": "saver", "outputs": {"unrestored": 0, "other_keys": 0}}
        for meta in sorted(DATA.glob("formats/tf11*/*.meta")) + sorted(DATA.glob("cases/growth/*/*.meta")):
            steps = {"drop": ["optimizer", "initializers"], "target_tf": str(release)}
            yield meta.relative_to(DATA).as_posix(), steps, restores
        trained = load(DATA / "cases/silent_restore/expected.json")["trained"]["cudnn_tf113"]
        outputs = {"accuracy": trained["token_accuracy"], "first_logit": trained["first_logit"]}
        steps = {"convert_cudnn": True, "fix_state": True}
        for use in ("translator", "unbuilt_translator"):
            yield "cases/silent_restore/cudnn_tf113", steps, {"use": use, "outputs": outputs}


def measure(python, models, scratch):
    ask = [python, "-c", "import tensorflow; print(tensorflow.__version__)"]
    release = Release.parse(subprocess.run(ask, check=True, capture_output=True, text=True).stdout)
    rows, jobs = [], []
    for number, (path, steps, job) in enumerate(trials(release, models)):
        report = ckptscope.rewrite(DATA / path, scratch / str(number) / Path(path).name.replace(".meta", ""), **steps)
        row = {"path": Path(path).name if os.path.isabs(path) else path, "steps": steps, "use": job["use"]}
        if report.result.outcome == "refused":
            rows.append(dict(row, outcome="refused", code=report.findings[0].code))
        elif report.result.changes and not (job["use"] == "keras" and "keras-cannot-load" in report.to_json()):
            rows.append(dict(row, subjects=[len(change.subjects) for change in report.result.changes]))
            jobs.append((rows[-1], dict(job, path=report.result.output)))
    (scratch / "jobs.json").write_text(json.dumps([job for _, job in jobs]))
    work = [python, HERE / "worker.py", scratch / "jobs.json", scratch / "answers.json"]
    subprocess.run(work, check=True, capture_output=True)
    for (row, _), answer in zip(jobs, load(scratch / "answers.json")):
        row.update(answer)
    lines = "".join(json.dumps(row) + "\n" for row in rows).replace(str(scratch), "SCRATCH")
    (DATA / "rewrite" / f"{release}.jsonl").write_text(lines)
    print(release, dict(collections.Counter(row["outcome"] for row in rows)))


if __name__ == "__main__":
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
    with tempfile.TemporaryDirectory() as home:
        made = list(built(Path(home)))
        for interpreter in sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                measure(interpreter, made, Path(folder))
