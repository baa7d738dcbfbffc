"""Bars of one scale, each in coloured segments."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from ckptscope.analyzers.sizes.words import ROLE_WORDS
from ckptscope.model.role import Role
from ckptscope.model.wording import size
from ckptscope.render.blocks import Picture

if TYPE_CHECKING:
    from ckptscope.analyzers.sizes.survey import Sizes

_VISIBLE_SHARE = 1 / 200


class Segment(NamedTuple):
    role: str
    share: float  # of the longest bar
    is_change: bool


class Bar(NamedTuple):
    label: str
    amount: str
    segments: list[Segment]


def before_and_after(result: Sizes) -> Picture:
    now = Counter({role.role: role.bytes + role.missing_bytes for role in result.roles})
    before = now.copy()
    for change in result.changes:
        before[change.role] -= change.bytes_added
    before = +before
    scale = max(now.total(), before.total(), 1)
    roles = [role for role in ROLE_WORDS if now[role] or before[role]]

    def bar(label: str, own: Counter[Role], other: Counter[Role]) -> Bar:
        """What both have, then hatched what only this one has."""
        shared = [Segment(role, min(own[role], other[role]) / scale, False) for role in roles]
        more = [Segment(role, (own[role] - other[role]) / scale, True) for role in roles]
        return Bar(label, size(own.total()), [segment for segment in shared + more if segment.share > 0])

    legend = [(role, ROLE_WORDS[role]) for role in roles if max(now[role], before[role]) > scale * _VISIBLE_SHARE]
    return Picture("bars", {"bars": [bar("baseline", before, now), bar("now", now, before)], "legend": legend})
