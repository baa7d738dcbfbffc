"""Edges whose two ends disagree on the type, as the importer finds them. Freezing a training graph makes them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ckptscope.formats.dtypes import dtype_name
from ckptscope.graphs.body import Body
from ckptscope.graphs.ops import REFERENCE_OFFSET, OpPort, ports
from ckptscope.graphs.wiring import Node

_Types = tuple[int | None, ...]  # as TensorFlow numbers them, references included


class MistypedEdge(NamedTuple):
    node: Node
    source: Node
    passed: str
    expected: str  # such as `float32_ref` or `resource`
    wants_variable: bool


def _numbers(found: list[OpPort]) -> _Types:
    return tuple(
        dtype and (dtype % REFERENCE_OFFSET + REFERENCE_OFFSET if arg.is_ref else dtype) for arg, _, dtype in found
    )


def _name(number: int) -> str:
    return dtype_name(number % REFERENCE_OFFSET) + ("_ref" if number > REFERENCE_OFFSET else "")


def _signatures(body: Body) -> dict[Node, tuple[_Types, _Types]]:
    """The types of each node's inputs and outputs. Most nodes share theirs with many others."""
    known: dict[tuple[str | bytes | None, ...], tuple[_Types, _Types]] = {}
    deciding = {
        op: sorted(
            {
                name
                for arg in d.inputs + d.outputs
                for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)
                if name
            }
        )
        for op in body.wiring.ops
        if (d := body.definitions[op])
    }
    found = {}
    for node in body.wiring.nodes:
        if definition := body.definitions[node.op]:
            attributes = node.proto.attr
            key = (
                node.op,
                *[attributes[n].SerializeToString() if n in attributes else None for n in deciding[node.op]],
            )
            if key not in known:
                takes, gives = (ports(node.proto, side, definition) for side in (definition.inputs, definition.outputs))
                known[key] = _numbers(takes), _numbers(gives)
            found[node] = known[key]
    return found


def mistyped_edges(body: Body) -> Iterator[MistypedEdge]:
    """A reference may stand for a value, but not a value for a reference."""
    signatures = _signatures(body)
    for node, (taken, _) in signatures.items():
        for (source, port), expected in zip(node.edges, taken, strict=False):
            given = signatures[source][1] if source in signatures else ()
            passed = given[port] if port < len(given) else None
            if passed and expected and expected not in (passed, passed % REFERENCE_OFFSET):
                wants_variable = expected > REFERENCE_OFFSET or _name(expected) == "resource"
                yield MistypedEdge(node, source, _name(passed), _name(expected), wants_variable)
