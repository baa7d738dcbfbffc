from ckptscope.graphs.shapes import *  # noqa: F403
