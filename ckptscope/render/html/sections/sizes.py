from __future__ import annotations

from collections import Counter

from ckptscope.analyzers.sizes.words import ROLE_WORDS
from ckptscope.model import wording
from ckptscope.model.object_graph import readable_key
from ckptscope.render.html.blocks import Bar, Bars, Block, Documents, Leaf, Section, Segment, Table, Text, Treemap
from ckptscope.render.html.loose import Loose

_ROLES: dict[str, str] = {str(role): label for role, label in ROLE_WORDS.items()}
_KINDS = {"node": "graph nodes", "function": "a function"}
_MOST_CAUSES = 6


def _signed(count: int) -> str:
    return ("+" if count > 0 else "−" if count else "") + wording.size(abs(count))


def _reshaping(change: Loose) -> str:
    old, new = change["old_shape"].shape, change["new_shape"].shape
    return f"{old} → {new}" if old and new and old != new else new or old


def _leaves(result: Loose, tensors: Loose) -> list[Leaf]:
    listed = {row["name"].text: row for row in tensors}
    changes = {(row["name"].text, row["role"].text): row for row in result["changes"]}
    leaves = []
    for item in result["items"]:
        name, role = item["name"].text, item["role"].text
        tensor, change = listed.get(name) if role != "constant" else None, changes.get((name, role))
        detail = _reshaping(change) if change else f"{tensor['shape'].shape} {tensor['dtype'].text}" if tensor else ""
        detail = detail or _KINDS.get(item["kind"].text, "")
        if missing := item["missing_bytes"].count:
            detail += f", {wording.size(missing)} missing"
        label = (tensor["label"].text if tensor else "") or readable_key(name)
        added = change["bytes_added"].integer if change else 0
        leaves.append(Leaf(label, role, item["bytes"].count + missing, added, detail.lstrip(", ")))
    return leaves


def _before_and_after(result: Loose, leaves: list[Leaf]) -> Bars:
    now: Counter[str] = Counter()
    added: Counter[str] = Counter()
    for leaf in leaves:
        now[leaf.role] += leaf.bytes
    for change in result["changes"]:
        added[change["role"].text] += change["bytes_added"].integer
    roles = [role for role in _ROLES if now[role] or added[role]]
    before = {role: max(now[role] - added[role], 0) for role in roles}

    def bar(label: str, own: dict[str, int], other: dict[str, int]) -> Bar:
        """What both have, then hatched what only this one has."""
        shared = [Segment(role, min(own[role], other[role])) for role in roles]
        more = [Segment(role, max(own[role] - other[role], 0), is_change=True) for role in roles]
        return Bar(label, wording.size(sum(own.values())), shared + more)

    visible = [role for role in roles if max(now[role], before[role]) * 200 > max(now.total(), sum(before.values()))]
    legend = tuple((role, _ROLES[role]) for role in visible)
    return Bars("", [bar("baseline", before, now), bar("now", now, before)], legend)


def _causes(result: Loose) -> list[Block]:
    """One cause is told in the verdict already."""
    causes = [(row["text"].text, row["bytes_added"].integer) for row in result["causes"]][:_MOST_CAUSES]
    bars = [Bar(text, _signed(added), [Segment("graph", abs(added), is_change=True)]) for text, added in causes]
    return [Bars("Causes", bars)] if len(bars) > 1 else []


def _changes(result: Loose) -> Table:
    return Table(
        f"What changed since {result['baseline']['path'].text}",
        [("name", "name"), ("role", "role"), ("shape", "text"), ("added", "added")],
        [
            [row["label"].text or row["name"].text, row["role"].text, _reshaping(row), row["bytes_added"].integer]
            for row in result["changes"]
        ],
    )


def _growth_headline(result: Loose) -> str:
    """The amount, and the dimension where one accounts for most of it."""
    added = sum(change["bytes_added"].integer for change in result["changes"])
    main = next(iter(result["dimensions"]), None)
    if not added or main is None or main["bytes_added"].integer / added < 0.5:
        return _signed(added) if added else "No change"
    what = "vocabulary" if main["is_vocabulary"] else "dimension"
    return f"{_signed(added)}: {what} {main['from'].text} → {main['to'].text}"


def section(document: Loose, others: Documents) -> Section:
    result = document["result"]
    leaves = _leaves(result, others.get("ls", Loose(None))["result"]["tensors"])
    sizes = Section(
        "Where the bytes are",
        [
            Treemap(leaves, _ROLES, [("role", "by role"), ("name", "by name")]),
            Text([line.text for line in result["explanation"]]),
        ],
        topic="Size",
        headline=wording.size(result["total_bytes"].count),
        drawn=("explanation", "total_bytes", "changes"),
    )
    if result["baseline"] or result["changes"]:
        sizes.topic = "Size against the baseline"
        sizes.headline = _growth_headline(result)
        sizes.lead = [_before_and_after(result, leaves)]
        sizes.blocks += [*_causes(result), _changes(result)]
    return sizes
