from ckptscope.graphs.body import function_stem
from ckptscope.graphs.index import called_functions

__all__ = ["called_functions", "function_stem"]
