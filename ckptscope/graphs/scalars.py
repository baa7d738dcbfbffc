"""The value of a scalar that a graph computes from constants alone."""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ckptscope.errors import CkptscopeError
from ckptscope.formats.dtypes import dtype_name, item_size, numpy_dtype
from ckptscope.graphs.ops import attribute_value
from ckptscope.graphs.wiring import Node
from ckptscope.model.graph import READING_OPS, Graph

COPYING_OPS = READING_OPS | {"Squeeze", "Reshape", "StopGradient", "EnsureShape"}
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add, "AddV2": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Equal": operator.eq,
    "NotEqual": operator.ne, "Less": operator.lt, "LessEqual": operator.le, "Greater": operator.gt,
    "GreaterEqual": operator.ge, "LogicalAnd": min, "LogicalOr": max,
}  # fmt: skip
_BINARY = {**ARITHMETIC, "RealDiv": operator.truediv}
_MOST_DEPTH = 32


class Scalars:
    """Computes in each tensor's own dtype, as TensorFlow would."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._known: dict[Node, Any] = {}

    def of(self, node: Node, depth: int = 0) -> Any:
        """A numpy scalar, or None."""
        import numpy as np

        node = node.origin(COPYING_OPS)
        if node not in self._known and depth < _MOST_DEPTH:
            self._known[node] = None
            with suppress(CkptscopeError, TypeError), np.errstate(all="ignore"):
                self._known[node] = self._compute(node, depth + 1)
        return self._known.get(node)

    def _compute(self, node: Node, depth: int) -> Any:
        if tensor := self._graph.constant(node.proto):
            is_real = tensor.is_numeric and "complex" not in tensor.dtype
            return tensor.read().flat[0] if is_real and tensor.elements == 1 else None
        if len(node.inputs) != (2 if node.op in _BINARY else 1 if node.op in ("Cast", "LogicalNot") else -1):
            return None
        values = [self.of(source, depth) for source in node.inputs]
        if any(value is None for value in values):
            return None
        if node.op == "Cast":
            dtype = dtype_name(attribute_value(node.proto, "DstT"))
            return values[0].astype(numpy_dtype(dtype)) if item_size(dtype) and "complex" not in dtype else None
        return ~values[0] if node.op == "LogicalNot" else _BINARY[node.op](*values)
