"""What is wrong with one graph by itself. The comparison goes on, since it needs no graph to be runnable."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from ckptscope.analyzers.diff.bodies import called_functions
from ckptscope.analyzers.graph.wiring import Wiring, op_definitions
from ckptscope.model.finding import Finding
from ckptscope.model.graph import Graph
from ckptscope.model.wording import listed


def _recursive(calls: dict[str, set[str]]) -> list[str]:
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def graph_flaws(graph: Graph, path: str) -> Iterator[Finding]:
    definitions = op_definitions(graph)
    wirings = [Wiring(graph.graph_def.node, definitions)]
    wirings += [Wiring.of_function(function, definitions) for function in graph.functions.values()]
    calls = {
        name: {callee for node in function.node_def for _, callee in called_functions(graph, node)}
        for name, function in graph.functions.items()
    }
    dangling = [f"{reference} (read by {node})" for wiring in wirings for node, reference in wiring.dangling]
    repeated = [name for w in wirings for number, name in enumerate(w.names) if w.numbers[name] != number]
    unknown = [op for op in dict.fromkeys(op for wiring in wirings for op in wiring.ops) if not definitions(op)]
    for code, what, subjects in (
        ("dangling-input", "inputs that name no node", dangling),
        ("graph-cycle", "a cycle that is no loop, through", [name for wiring in wirings for name in wiring.cycles]),
        ("duplicate-node", "several nodes of one name, of which only the last was compared", repeated),
        ("recursive-function", "functions that call themselves", _recursive(calls)),
        ("unknown-op", "ops that no TensorFlow release defines, whose defaults are therefore unknown", unknown),
    ):
        if names := tuple(dict.fromkeys(subjects)):
            yield Finding(code, "warning", f"{path} has {what}: {listed(names)}.", names)
