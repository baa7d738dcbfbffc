"""Makes a copy of a graph write chosen tensors to files as they flow.

A session can fetch nothing from a function, a branch or a loop. A tap works in all of them, and holds no tensor in
memory: it sits between a tensor and its readers, and hands the tensor on once the file is written.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ckptscope.formats.dtypes import NUMBERS
from ckptscope.formats.protos import GraphDef, NodeDef
from ckptscope.graphs.body import OutputTensor
from ckptscope.graphs.index import GraphIndex
from ckptscope.model.graph import Graph

if TYPE_CHECKING:
    from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

# Those that SerializeTensor takes in every release.
_WRITABLE = frozenset({
    "float16", "bfloat16", "float32", "float64", "complex64", "complex128",
    "int8", "int16", "int32", "int64", "uint8", "uint16", "bool", "string",
})  # fmt: skip
_SCOPE = "ckptscope_tap"


class Probe(NamedTuple):
    """A tensor, spelled as an input of a node of `function` would spell it. The top level is the function None."""

    function: str | None
    tensor: str


class TappedOutput(OutputTensor):
    @property
    def can_be_tapped(self) -> bool:
        return self.dtype in _WRITABLE


class Tap(NamedTuple):
    function: str | None
    output: TappedOutput


class Record(NamedTuple):
    """One value that passed a tap: a serialized TensorProto."""

    time: float
    path: Path


def find_tap(graph: Graph, probe: Probe) -> Tap | None:
    if probe.function is not None and probe.function not in graph.functions:
        return None
    body, (name, _, suffix) = GraphIndex(graph).body(probe.function), probe.tensor.partition(":")
    for index, output in enumerate(body.outputs(body.nodes[name]) if name in body.nodes else ()):
        if probe.tensor == output.tensor or (suffix or "0") == str(index):
            return Tap(probe.function, TappedOutput(*output))
    return None


def _add_tap(
    nodes: RepeatedCompositeFieldContainer[NodeDef],
    in_function: bool,
    output: TappedOutput,
    scope: str,
    file_prefix: str,
) -> str:
    """Returns the tensor that takes the place of `output`."""

    def add(name: str, op: str, result: str, inputs: Sequence[str], **types: str) -> tuple[NodeDef, str]:
        node = nodes.add(name=f"{scope}/{name}", op=op, input=inputs)
        for key, dtype in types.items():
            node.attr[key].type = NUMBERS[dtype]
        return node, f"{node.name}:{result}:0" if in_function else node.name

    # The control inputs put the nodes that have no other input into the tensor's own loop and branch.
    arrival, seen = add("in", "Identity", "output", [output.tensor], T=output.dtype)
    _, now = add("time", "Timestamp", "ts", [f"^{arrival.name}"])
    node, stamp = add("stamp", "AsString", "output", [now], T="float64")
    node.attr["precision"].i = 6
    node, prefix = add("prefix", "Const", "output", [f"^{arrival.name}"], dtype="string")
    node.attr["value"].tensor.dtype = NUMBERS["string"]
    node.attr["value"].tensor.string_val.append(os.fsencode(file_prefix))
    node, path = add("path", "StringJoin", "output", [prefix, stamp])
    node.attr["N"].i = 2
    _, content = add("content", "SerializeTensor", "serialized", [seen], T=output.dtype)
    write, _ = add("write", "WriteFile", "", [path, content])
    return add("out", "Identity", "output", [seen, f"^{write.name}"], T=output.dtype)[1]


def tap_target(number: int) -> str:
    """The node to run for a tap at the top level."""
    return f"{_SCOPE}_{number}/out"


def insert_taps(graph_def: GraphDef, taps: Sequence[Tap], folder: Path) -> None:
    """Changes `graph_def`, so that each tap writes into `folder`."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    by_function = defaultdict(list)
    for number, tap in enumerate(taps):
        if tap.function is None or tap.function in functions:
            by_function[tap.function].append((number, tap.output))
    for name, outputs in by_function.items():
        nodes = functions[name].node_def if name else graph_def.node
        readers, replaced = list(nodes), {}
        for number, output in outputs:
            passed = _add_tap(nodes, bool(name), output, f"{_SCOPE}_{number}", str(folder / f"{number}_"))
            if not output.is_ref:  # An assignment needs the variable itself.
                replaced[output.tensor] = passed
        for node in readers:
            for position, reference in enumerate(node.input):
                node.input[position] = replaced.get(reference) or replaced.get(f"{reference}:0", reference)
        if name:
            results = functions[name].ret
            results.update({key: replaced.get(reference, reference) for key, reference in results.items()})


def records(folder: Path, count: int) -> list[list[Record]]:
    """What each tap wrote, oldest first."""
    found: list[list[Record]] = [[] for _ in range(count)]
    for path in folder.iterdir():
        number, _, time = path.name.partition("_")
        found[int(number)].append(Record(float(time), path))
    return [sorted(written) for written in found]
