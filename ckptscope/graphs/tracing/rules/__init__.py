"""The table of rules by op. A rule gives a node's output shapes and its FLOPs; each module here adds one family."""

from ckptscope.graphs.tracing.rules import (  # noqa: F401
    arithmetic,
    containers,
    features,
    flow,
    indexing,
    layout,
    products,
    recurrent,
    windows,
)
from ckptscope.graphs.tracing.rules.table import RULES

__all__ = ["RULES"]
