"""Whether a release loads and runs a graph."""

from collections.abc import Iterator

from ckptscope.analyzers.compat.blocker import Blocker
from ckptscope.analyzers.compat.loader import Loader
from ckptscope.analyzers.compat.placement import placement_blockers
from ckptscope.analyzers.compat.registry import found, registry_blockers, stamp_blockers
from ckptscope.releases import Release

BROKEN_OPS = {"BatchDataset": (Release(2, 7), "tf.data cannot serialize it to optimize the pipeline")}
"""Ops that a release registers and has a kernel for, and that fail all the same: since when, and why."""


def graph_blockers(loader: Loader, run: bool = True) -> Iterator[Blocker]:
    """Without `run`, only what keeps the graph from loading."""
    yield from stamp_blockers(loader)
    for usage in loader.graph.usages:
        refusals = list(registry_blockers(usage, loader))
        yield from refusals
        if not run:
            continue
        # A type that the op refuses has no kernel either; once is enough.
        is_refused = any(blocker.code == "refused-value" for blocker in refusals)
        yield from (b for b in placement_blockers(usage, loader) if not (is_refused and b.code == "no-cpu-kernel"))
        since, cause = BROKEN_OPS.get(usage.op, (None, ""))
        if since and loader.release >= since and loader.runs(usage):
            message = f"{usage.op} fails from {since} on: {cause}."
            yield found(usage, "broken-op", "no", message, "Export the graph again from a newer release.")
