"""From causes to the answer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ckptscope.analyzers.audit.causes.cause import Cause
from ckptscope.analyzers.audit.result import Audit, NamedCause
from ckptscope.model.finding import SEVERITIES, Analysis

_MOST_HEADLINES = 2


def conclude(
    verdict: str, causes: Sequence[Cause], checked: tuple[str, ...], unchecked: Iterable[str], *, ranked: bool = False
) -> Analysis[Audit]:
    """The summary is `verdict` and the first headlines: the gravest, unless the causes are `ranked` already."""
    told = [cause for cause in causes if cause.headline]
    if not ranked:
        told.sort(key=lambda cause: SEVERITIES.index(cause.severity))
    headlines = [headline for headline in dict.fromkeys(cause.headline for cause in told) if headline not in verdict]
    audit = Audit(
        " ".join([verdict, *headlines[:_MOST_HEADLINES]]).strip(),
        causes=tuple(NamedCause(cause.code, cause.headline) for cause in told),
        advice=tuple(dict.fromkeys(cause.advice for cause in told if cause.advice)),
        checked=checked,
    )
    return Analysis(audit, tuple(cause.finding for cause in causes), tuple(unchecked))
