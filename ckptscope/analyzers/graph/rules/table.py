from ckptscope.graphs.tracing.rules.table import *  # noqa: F403
