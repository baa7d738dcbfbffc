from ckptscope.graphs.interface import *  # noqa: F403
