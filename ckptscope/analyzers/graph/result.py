"""What `graph` answers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs.endpoints import Candidate
from ckptscope.graphs.switches import TrainingSwitch
from ckptscope.model.capture import Capture

Scalar = bool | int | float | str


class Endpoint(NamedTuple):
    name: str  # the signature's key, else the node's or the layer's name
    tensor: str
    dtype: str | None
    shape: Shape | None  # as measured
    declared_shape: Shape | None = None  # of an input, as the file has it


class OpCost(NamedTuple):
    op: str
    nodes: int
    parameters: int
    flops: int
    activation_bytes: int
    uncosted_nodes: int


class ScopeCost(NamedTuple):
    scope: str
    nodes: int
    parameters: int
    flops: int
    activation_bytes: int
    uncosted_nodes: int
    inputs: tuple[str, ...]  # the scopes and the inputs that feed it


class NodeCost(NamedTuple):
    name: str  # with the scopes of the calls that lead to it
    op: str
    function: str | None
    shape: Shape | None
    runs: int
    parameters: int
    flops: int | None  # of all its runs
    activation_bytes: int | None


class LoopRow(NamedTuple):
    name: str
    trips: int | None
    may_stop_early: bool


class Layer(NamedTuple):
    name: str  # `outer/inner` in a nested model
    class_name: str
    output_shape: Shape | None
    parameters: int
    flops: int | None
    activation_bytes: int | None
    inputs: tuple[str, ...]


class StoredValues(NamedTuple):
    key: str  # the checkpoint's key, or the constant's node
    first: tuple[Scalar, ...]
    elements: int
    min: float | None = None  # of the finite values
    max: float | None = None
    mean: float | None = None
    not_finite: int = 0


class Feed(NamedTuple):
    depth: int
    node: str  # that is fed
    role: str  # what the op calls this input
    source: str
    op: str
    kind: Literal["input", "variable", "constant", "computed"]
    dtype: str | None
    shape: Shape | None
    values: StoredValues | None


class FedNode(NamedTuple):
    name: str
    op: str
    function: str | None
    attributes: dict[str, Scalar | tuple[Scalar, ...]]
    inputs: tuple[str, ...] = ()  # the other nodes of the scope that feed it


@dataclass(frozen=True)
class InputsOf:
    name: str
    nodes: tuple[FedNode, ...]
    feeds: tuple[Feed, ...]
    captured: Capture | None = None


@dataclass(frozen=True)
class GraphMeasure:
    """Costs are those of the nodes that the outputs need. For a Keras file, read layers for nodes."""

    MAIN_TABLE: ClassVar[str] = "by_scope"

    summary: str
    inputs: tuple[Endpoint, ...]
    outputs: tuple[Endpoint, ...]
    outputs_from: Literal["signature", "inference", "argument", "config"]
    batch: int
    parameters: int
    parameter_bytes: int
    flops: int
    flops_by_op: dict[str, int]
    activation_bytes: int
    peak_activation_bytes: int | None
    total_nodes: int  # in the file, functions included
    needed_nodes: int
    uncosted_nodes: int
    uncosted_share: float
    known_shape_share: float
    by_op: tuple[OpCost, ...]
    by_scope: tuple[ScopeCost, ...]
    op_counts: dict[str, int]  # in the file, functions included
    by_node: tuple[NodeCost, ...] = ()
    layers: tuple[Layer, ...] = ()
    loops: tuple[LoopRow, ...] = ()
    candidates: tuple[Candidate, ...] = ()  # the likeliest first
    training_inputs: tuple[Endpoint, ...] = ()
    optional_inputs: tuple[Endpoint, ...] = ()
    training_switches: tuple[TrainingSwitch, ...] = ()  # those that the outputs need
    signature: str | None = None
    signatures: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    tag_sets: tuple[tuple[str, ...], ...] = ()
    devices: dict[str, int] = field(default_factory=dict)  # nodes by the device that they are pinned to
    functions: int = 0
    inputs_of: InputsOf | None = None
    parameters_note: str | None = None  # why `info` gives another count
    drawing: str | None = None  # the file that `dot` wrote
