"""Straight-line bytecode to one Python expression, with each local variable replaced by its value."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.bytecode.instructions import WrongPythonError, python_of
from ckptscope.keras.operators.bytecode.machine import Function, Machine
from ckptscope.keras.operators.bytecode.marshalled import Code

MAX_DEPTH = 100
MAX_PRINTED_NODES = 2000


def decompile(code: Code) -> Function:
    """Every Python of the code's layout is tried, and those that can have written it must agree."""
    readings, reasons = [], []
    for version in code.pythons:
        try:
            readings.append(Machine(code, python_of(version)).run())
        except WrongPythonError:
            continue
        except NoExactFormError as reason:
            reasons.append(reason)
    if not readings:
        raise reasons[-1] if reasons else WrongPythonError()
    outlines = [_Outline.of(reading) for reading in readings]
    if any(outline.nodes != outlines[0].nodes for outline in outlines):
        raise NoExactFormError("its bytecode means different things in the Pythons that may have written it")
    if outlines[0].depth > MAX_DEPTH:
        raise NoExactFormError(f"its expression is nested deeper than the limit of {MAX_DEPTH}")
    return readings[0]


def source_of(function: Function) -> str | None:
    """The function as a Python lambda; None if writing out its local variables would make that too long."""
    if _Outline.of(function).printed_nodes > MAX_PRINTED_NODES:
        return None
    return f"lambda {', '.join(function.arguments)}: {ast.unparse(function.result)}"


@dataclass
class _Outline:
    """A function's nodes as flat, comparable data. Nodes are shared, so a walk of the tree might never end."""

    nodes: list[object]
    depth: int
    printed_nodes: int

    @classmethod
    def of(cls, function: Function) -> _Outline:
        nodes: list[object] = []
        seen: dict[int, tuple[int, int, int]] = {}  # position, depth, size
        pending: list[ast.AST] = [*function.assigned, function.result]
        while pending:
            node = pending[-1]
            children = list(ast.iter_child_nodes(node))
            if unseen := [child for child in children if id(child) not in seen]:
                pending += unseen
                continue
            if id(pending.pop()) in seen:
                continue
            below = [seen[id(child)] for child in children]
            fields = [value for _, value in ast.iter_fields(node) if not isinstance(value, ast.AST | list)]
            leaves = [value if isinstance(value, str | bytes) else repr(value) for value in fields]
            depth = 1 + max((entry[1] for entry in below), default=0)
            size = 1 + sum(map(len, leaves)) // 40 + sum(entry[2] for entry in below)
            seen[id(node)] = (len(nodes), depth, min(size, MAX_PRINTED_NODES + 1))
            nodes.append((type(node), leaves, [entry[0] for entry in below]))
        return cls(nodes, max(entry[1] for entry in seen.values()), seen[id(function.result)][2])
