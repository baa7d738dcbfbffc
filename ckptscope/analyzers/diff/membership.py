"""The differences in a meta graph's collections, which say what is trained, updated and run on loading."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ckptscope.analyzers.diff.result import SettingChange
from ckptscope.model.graph import Graph


def collection_changes(a: Graph, b: Graph, partners: Mapping[str, str]) -> Iterator[SettingChange]:
    """`partners` gives B's name for each top-level node of A. A node that one side lacks is a change already."""
    assert a.meta and b.meta
    in_a = {y: x for x, y in partners.items()}
    for name in sorted({*a.meta.collection_def, *b.meta.collection_def}):
        members_a = dict.fromkeys(node for node in a.collected_nodes(name) if node in partners)
        members_b = dict.fromkeys(in_a[node] for node in b.collected_nodes(name) if node in in_a)
        for node in members_a | members_b:
            if (node in members_a) != (node in members_b):
                sides = (name, None) if node in members_a else (None, name)
                yield SettingChange("collection", node, "collection", *sides)
