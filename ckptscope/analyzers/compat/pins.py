from ckptscope.graphs.devices import *  # noqa: F403
