"""The large constants of a graph, and the variable that each one initialises."""

from __future__ import annotations

from typing import NamedTuple

from ckptscope.analyzers.sizes.ledger import Ledger
from ckptscope.formats.dtypes import Shape
from ckptscope.model.graph import FORWARDING_OPS, VARIABLE_OPS, Graph
from ckptscope.model.saver import saved_entries

_ASSIGN_OPS = ("Assign", "AssignVariableOp")
_PASSING_OPS = frozenset({"Identity", "Cast", "Reshape", "Transpose"})


class LargeConstant(NamedTuple):
    name: str
    dtype: str
    shape: Shape
    bytes: int
    initializes: str | None  # a tensor's name, or the variable's where it is not saved


def _initialised(graph: Graph) -> dict[str, str]:
    keys = {entry.variable.name: entry.key for entry in saved_entries(graph) if entry.variable is not None}
    found: dict[str, str] = {}
    for node in graph.graph_def.node:
        if node.op in _ASSIGN_OPS and len(node.input) > 1:
            variable, value = graph.origin(node.input[0], FORWARDING_OPS), graph.origin(node.input[1], _PASSING_OPS)
            if variable is not None and value is not None and variable.op in VARIABLE_OPS:
                found.setdefault(value.name, keys.get(variable.name, variable.name))
    return found


def large_constants(ledger: Ledger) -> list[LargeConstant]:
    sizes = {item.name: item.bytes for item in ledger.items if item.kind == "constant"}
    constants = []
    for graph in ledger.artifact.graphs if sizes else ():
        initialised = _initialised(graph)
        for function, node in graph.iter_nodes():
            name = f"{function}/{node.name}" if function else node.name
            if name in sizes and (tensor := graph.constant(node)):
                constants.append(
                    LargeConstant(name, tensor.dtype, tensor.shape, sizes.pop(name), initialised.get(name))
                )
    return sorted(constants, key=lambda constant: -constant.bytes)
