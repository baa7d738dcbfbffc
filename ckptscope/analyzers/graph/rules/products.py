from ckptscope.graphs.tracing.rules.products import *  # noqa: F403
