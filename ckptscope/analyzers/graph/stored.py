"""The values that an artifact stores for a graph's variables and constants."""

from __future__ import annotations

import itertools
import math
from functools import cached_property

import numpy as np

from ckptscope.analyzers.graph.result import Scalar, StoredValues
from ckptscope.errors import CkptscopeError
from ckptscope.formats.dtypes import is_float
from ckptscope.graphs.ops import CONSTANT_OPS
from ckptscope.graphs.tracing.feeding import Feeding
from ckptscope.graphs.tracing.steps import Step
from ckptscope.graphs.tracing.trace import Trace
from ckptscope.model.artifact import Artifact
from ckptscope.model.graph import VARIABLE_OPS
from ckptscope.model.saver import saved_entries
from ckptscope.model.tensor import Tensor
from ckptscope.model.wording import listed

MOST_VALUES = 16
_LONGEST_STRING = 200


def summarize(tensor: Tensor) -> StoredValues:
    """The first values, and the range and mean of all, in one streamed pass."""
    if not tensor.is_numeric:
        strings = itertools.islice(tensor.strings(), MOST_VALUES)
        texts = tuple(text[:_LONGEST_STRING].decode("utf-8", "backslashreplace") for text in strings)
        return StoredValues(tensor.name, texts, tensor.elements)
    first: list[Scalar] = []
    low, high, total, finite = math.inf, -math.inf, 0.0, 0
    for chunk in tensor.arrays():
        head = chunk[: MOST_VALUES - len(first)]
        if tensor.dtype.startswith("complex"):
            first += map(str, head)
            chunk = np.abs(chunk)
        else:
            first += [float(str(value)) for value in head] if is_float(tensor.dtype) else head.tolist()
        with np.errstate(all="ignore"):
            numbers = chunk.astype(np.float64)
            if (numbers := numbers[np.isfinite(numbers)]).size:
                low, high = min(low, float(numbers.min())), max(high, float(numbers.max()))
                total, finite = total + float(numbers.sum()), finite + numbers.size
    values = StoredValues(tensor.name, tuple(first), tensor.elements, not_finite=tensor.elements - finite)
    return values._replace(min=low, max=high, mean=total / finite) if finite else values


class Store:
    def __init__(self, artifact: Artifact) -> None:
        self._artifact = artifact
        self._summaries: dict[str, StoredValues | None] = {}
        self._unread: dict[str, list[str]] = {}

    def gaps(self) -> list[str]:
        """Why values could not be shown."""
        return [f"the values of {listed(dict.fromkeys(names))}: {why}" for why, names in self._unread.items()]

    def summary(self, tensor: Tensor) -> StoredValues | None:
        if tensor.name not in self._summaries:
            try:
                self._summaries[tensor.name] = summarize(tensor)
            except CkptscopeError as error:
                self._summaries[tensor.name] = None
                self._unread.setdefault(error.cause, []).append(tensor.label)
        return self._summaries[tensor.name]


class GraphStore(Store):
    def __init__(self, artifact: Artifact, trace: Trace) -> None:
        super().__init__(artifact)
        self._trace = trace

    @cached_property
    def _keys(self) -> dict[str, str]:
        """Each variable's key. The saver knows it, and in TensorFlow 2 the saver is a function."""
        graph, index = self._trace.graph, self._trace.index
        keys = {entry.variable.name: entry.key for entry in saved_entries(graph) if entry.variable is not None}
        saver = index.top.wiring.named([graph.meta.saver_def.save_tensor_name]) if graph.meta and not keys else []
        for step in Trace(index, Feeding(), saver).steps:
            if step.op == "SaveV2" and len(step.inputs) > 3:
                names = step.inputs[1].origin().step
                if names.op in CONSTANT_OPS and names.node is not None and "value" in names.node.attr:
                    for key, value in zip(names.node.attr["value"].tensor.string_val, step.inputs[3:], strict=False):
                        keys[value.origin().step.name] = key.decode("utf-8", "surrogateescape")
        return keys

    def values(self, step: Step) -> StoredValues | None:
        if step.op in CONSTANT_OPS and step.node and (constant := self._trace.graph.constant(step.node)):
            constant.name = step.name
            return self.summary(constant)
        if step.op not in VARIABLE_OPS:
            return None
        has_checkpoint = not self._artifact.format.is_graph_only
        tensors = self._artifact.tensors if has_checkpoint else {}
        names = (self._keys.get(step.name), step.name, step.attr("shared_name")) if tensors else ()
        if tensor := next((tensors[name] for name in names if isinstance(name, str) and name in tensors), None):
            return self.summary(tensor)
        why = "the checkpoint lacks them" if has_checkpoint else "a graph alone holds no trained values"
        self._unread.setdefault(why, []).append(step.name)
        return None
