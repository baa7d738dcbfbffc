"""One step's outputs: their dtypes from the op's definition, and their shapes from its rule."""

from __future__ import annotations

import numpy as np

from ckptscope.errors import CkptscopeError
from ckptscope.formats.dtypes import dtype_name, is_integer
from ckptscope.graphs import shapes
from ckptscope.graphs.ops import CONSTANT_OPS, ports
from ckptscope.graphs.tracing.rules import RULES
from ckptscope.graphs.tracing.rules.table import MALFORMED, Each, Outcome
from ckptscope.graphs.tracing.steps import MAX_FOLDED_ELEMENTS, HandleData, Step, Value
from ckptscope.model.graph import Graph, attribute

_MOST_FOLDED_FLOATS = 4  # scale factors, not weights


def add_outputs(step: Step) -> None:
    if step.node is not None and step.definition:
        step.outputs = [
            Value(step, index, None if dtype is None else dtype_name(dtype), dead=step.dead)
            for index, (_, _, dtype) in enumerate(ports(step.node, step.definition.outputs, step.definition))
        ]


def evaluate(step: Step, graph: Graph) -> None:
    if (rule := RULES.get(step.op)) is None:
        for value in step.outputs:
            if value.dtype == "resource" or (value.dtype == "variant" and "Dataset" in step.op):
                value.shape = ()
        return
    try:
        outcome = rule.shapes(step)
        if isinstance(outcome, Each):
            outcome = [outcome.outcome] * len(step.outputs)
        for value, one in zip(step.outputs, outcome if isinstance(outcome, list) else [outcome], strict=False):
            assign(value, one)
    except shapes.UnknownError:
        return
    except shapes.ConflictError as error:
        step.conflict = str(error)
    except MALFORMED:
        step.conflict = "its inputs or attributes are not those that the op takes"
    if step.op in CONSTANT_OPS and step.outputs:
        _read_small_constant(step.outputs[0], graph)


def assign(value: Value, outcome: Outcome) -> None:
    if isinstance(outcome, tuple):
        shapes.check(outcome)
        value.shape = outcome
    elif isinstance(outcome, Value):
        value.shape, value.content, value.container = outcome.shape, outcome.content, outcome.container
        value.dtype = value.dtype or outcome.dtype
    elif isinstance(outcome, HandleData):
        shapes.check((outcome.length,))
        shapes.check(outcome.declared or ())
        value.shape, value.container = (), outcome
    elif isinstance(outcome, np.ndarray):
        value.shape = outcome.shape
        value.content = outcome if outcome.size <= MAX_FOLDED_ELEMENTS else None


def _read_small_constant(value: Value, graph: Graph) -> None:
    elements, dtype = shapes.product(value.shape), value.dtype or ""
    is_index = is_integer(dtype) or dtype == "bool"
    most = MAX_FOLDED_ELEMENTS if is_index else _MOST_FOLDED_FLOATS if dtype in ("float32", "float64") else -1
    if elements is not None and elements <= most and (node := value.step.node) and (tensor := graph.constant(node)):
        try:
            value.content = tensor.read().astype(object) if tensor.dtype == dtype else None
        except CkptscopeError as error:
            value.step.conflict = error.cause


def fill_from_stored(step: Step) -> None:
    """Fills gaps with the shapes that TensorFlow noted when it wrote the graph."""
    if all(shapes.is_known(value.shape) for value in step.outputs):
        return
    if (stored := attribute(step.node, "_output_shapes")) is not None:
        for value, proto in zip(step.outputs, stored.list.shape, strict=False):
            if value.step is step:
                value.shape = shapes.refined(value.shape, shapes.possible(shapes.from_proto(proto)))
