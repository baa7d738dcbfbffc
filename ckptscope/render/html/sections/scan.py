from __future__ import annotations

from ckptscope.analyzers.sizes.words import ROLE_WORDS
from ckptscope.model import wording
from ckptscope.render.html.blocks import Bar, Bars, Documents, Leaf, Section, Segment, Treemap
from ckptscope.render.html.loose import Loose
from ckptscope.render.html.sections.generic import table

_COLUMNS = ("path", "kind", "health", "audit", "compat", "writer", "bytes", "reclaimable_bytes", "codes")
_STATES = {"current": "other artifacts", "superseded": "superseded checkpoints", "damaged": "damaged or unreadable"}
_MOST_BARS = 12


def _leaf(artifact: Loose, root: str) -> Leaf:
    is_damaged = artifact["health"].text in ("damaged", "unreadable")
    state = "damaged" if is_damaged else "superseded" if artifact["superseded"] else "current"
    name = artifact["path"].text.removeprefix(root.rstrip("/") + "/")
    return Leaf(name, state, artifact["bytes"].count, detail=f"{artifact['kind'].text}, {artifact['health'].text}")


def _bars(title: str, rows: Loose, role: str = "") -> Bars:
    bars = []
    for row in sorted(rows, key=lambda row: -row["bytes"].count)[:_MOST_BARS]:
        size, own = row["bytes"].count, row["role"].text
        label = ", ".join(filter(None, [row["label"].text, row["condition"].text]))
        bars.append(Bar(label, wording.size(size), [Segment(own if own in ROLE_WORDS else role or "container", size)]))
    return Bars(title, bars)


def section(document: Loose, others: Documents) -> Section:
    result, root = document["result"], document["path"].text
    leaves = [_leaf(artifact, root) for artifact in result["artifacts"]]
    ranked = sorted(zip(leaves, result["artifacts"], strict=True), key=lambda p: (p[0].role != "damaged", -p[0].bytes))
    rows = [{key: row[key].value for key in _COLUMNS} | {"path": leaf.name} for leaf, row in ranked]
    total = sum(leaf.bytes for leaf in leaves)
    return Section(
        "Artifacts",
        [
            Treemap(leaves, _STATES, [("name", "by folder"), ("role", "by state")]),
            _bars("By role", result["roles"]),
            _bars("Could be reclaimed", result["reclaimable"], "superseded"),
            table("Every artifact", Loose(rows)),
        ],
        topic="Scan",
        headline=f"{wording.counted(len(leaves), 'artifact')}, {wording.size(total)}",
        drawn=("artifacts", "roles", "reclaimable"),
    )
