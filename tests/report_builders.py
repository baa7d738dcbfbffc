"""The JSON of every command, for tests of the page."""

import re
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import ckptscope
from tests.support import CASES, COMPAT, FORMATS, SAMPLES, SHARD, copy_checkpoint

LARGE, SMALL = CASES / "growth/large", CASES / "growth/small"


def damaged_copy(folder):
    """One flipped bit at byte 1,000, and the last quarter cut off."""
    prefix = copy_checkpoint(LARGE / "model.ckpt-120", folder / "model")
    shard = Path(f"{prefix}{SHARD}")
    data = bytearray(shard.read_bytes())
    data[1000] ^= 1
    shard.write_bytes(data[: len(data) * 3 // 4])
    return prefix


@cache
def every_report():
    small, graphs = SAMPLES / "history", CASES / "graph_diff"
    with TemporaryDirectory() as name:
        folder = Path(name)
        damaged = damaged_copy(folder / "in")
        reports = [
            ckptscope.why(SAMPLES / "gpu_model", error="Cannot assign a device for operation x"),
            ckptscope.info(graphs / "tf1_base"),
            ckptscope.ls(small),
            ckptscope.show(small, "net/features/kernel"),
            ckptscope.sizes(LARGE, baseline=SMALL),
            ckptscope.history(small),
            ckptscope.graph(CASES / "graph_metrics/convnet.pb"),
            ckptscope.compat(FORMATS / "tf222_k3_formats/model.keras", target_tf="2.3"),
            ckptscope.audit(SMALL, LARGE),
            ckptscope.diff(graphs / "tf1_weights", graphs / "tf1_changed"),
            ckptscope.verify(damaged),
            ckptscope.rewrite(small, folder / "slim", drop="optimizer"),
            ckptscope.convert(COMPAT / "2.8/hard_sigmoid_head_h5/model.h5", folder / "model.keras"),
            ckptscope.export(small, folder / "out.npz"),
            ckptscope.salvage(damaged, folder / "saved"),
            ckptscope.report(small, folder / "page.html"),
            ckptscope.scan(CASES / "growth", workers=1),
        ]
    return {report.command: report for report in reports}


@cache
def choices():
    """The strings that the schema fixes, keys, and values such as roles."""
    schema = (SAMPLES.parent / "docs/report.schema.json").read_text()
    return set(re.findall(r'"([\w -]+)"', schema))


def with_strings(value, change):
    """`value` with each string changed, the keys of lookups by name too."""
    if isinstance(value, dict):
        return {change(key): with_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [with_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
