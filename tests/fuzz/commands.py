"""Every command on a damaged copy of a sample. Only a CkptscopeError may come out."""

import shutil
from contextlib import suppress
from random import Random

import ckptscope
from tests.fuzz.mutations import damage
from tests.support import CASES, FORMATS, SAMPLES

# The folder to copy, and the path in it that the user gives.
VICTIMS = [
    (SAMPLES / "growth/large", ""),
    (FORMATS / "tf113_tables_iterator", ""),
    (FORMATS / "tf115_partitioned", ""),
    (FORMATS / "tf112_v1_sharded", ""),
    (FORMATS / "tf112_v1_dtypes", ""),
    (FORMATS / "tf222_k3_manager", ""),
    (FORMATS / "tf23_v2_manager", ""),
    (FORMATS / "tf222_stateful", ""),
    (FORMATS / "tf222_k2_formats/saved", ""),
    (FORMATS / "tf115_graph_exports/binary", ""),
    (FORMATS / "tf115_graph_exports", "frozen.pb"),
    (FORMATS / "tf115_graph_exports", "frozen.pbtxt"),
    (FORMATS / "tf222_k2_formats", "model.h5"),
    (FORMATS / "tf222_k3_formats", "model.keras"),
    (FORMATS / "tf222_k3_formats", "model.weights.h5"),
    (FORMATS / "tf222_k3_formats/unzipped", ""),
    (FORMATS / "tf222_k3_sharded", ""),
    *((CASES / "gpu_pinned" / name, "") for name in ("nchw", "towers", "branch_pins", "tf2_function_pins")),
    *((CASES / "graph_metrics", name) for name in ("attention.pb", "convnet_frozen.pb", "mlp_training.pb")),
    (CASES / "graph_metrics/tf2_attention", ""),
]


def _show_one(path):
    return ckptscope.show(path, min(ckptscope.open(path).tensors, default=""))


JOBS = {
    "info": lambda path, good, out: ckptscope.info(path),
    "ls": lambda path, good, out: ckptscope.ls(path, sha256=True),
    "show": lambda path, good, out: _show_one(path),
    "sizes": lambda path, good, out: ckptscope.sizes(path, baseline=good, by="role,scope,shard"),
    "history": lambda path, good, out: ckptscope.history(path),
    "graph": lambda path, good, out: ckptscope.graph(path),
    "compat": lambda path, good, out: ckptscope.compat(path),
    "compat with a target": lambda path, good, out: ckptscope.compat(path, target_tf="1.12"),
    "audit": lambda path, good, out: ckptscope.audit(path),
    "audit against": lambda path, good, out: ckptscope.audit(path, against=good),
    "audit as the model": lambda path, good, out: ckptscope.audit(good, against=path),
    "diff": lambda path, good, out: ckptscope.diff(good, path),
    "verify": lambda path, good, out: ckptscope.verify(path),
    "drop": lambda path, good, out: ckptscope.rewrite(path, out, drop=["optimizer"]),
    "cpu": lambda path, good, out: ckptscope.rewrite(path, out, cpu=True),
    "downgrade": lambda path, good, out: ckptscope.rewrite(path, out, target_tf="1.15"),
    "average": lambda path, good, out: ckptscope.rewrite(good, out, average_with=path),
    "use the averages": lambda path, good, out: ckptscope.rewrite(path, out, use_ema=True),
    "cast": lambda path, good, out: ckptscope.rewrite(path, out, cast="float16"),
    "take from it": lambda path, good, out: ckptscope.rewrite(good, out, take_from=path, overlap=True),
    "take into it": lambda path, good, out: ckptscope.rewrite(path, out, take_from=good, overlap=True),
    "export": lambda path, good, out: ckptscope.export(path, f"{out}.npz"),
    "salvage": lambda path, good, out: ckptscope.salvage(path, out, repair_bits=True),
    "report": lambda path, good, out: ckptscope.report(path, f"{out}.html"),
}


def damaged_copy(seed, folder):
    """The damaged artifact's path and the good one's."""
    random = Random(seed)
    source, name = VICTIMS[seed % len(VICTIMS)]
    copy = folder / "damaged"
    if name:
        copy.mkdir()
        shutil.copyfile(source / name, copy / name)
    else:
        shutil.copytree(source, copy)
    files = sorted(path for path in copy.rglob("*") if path.is_file())
    # Most of a shard is values, which no parser looks at.
    damage(random.choices(files, [1 if ".data-" in path.name else 3 for path in files])[0], random)
    return copy / name, source / name


def try_job(job, path, good, folder):
    with suppress(ckptscope.CkptscopeError):
        report = JOBS[job](path, good, folder / "output" / job / path.name)
        assert report.to_json()
        assert report.to_text()
