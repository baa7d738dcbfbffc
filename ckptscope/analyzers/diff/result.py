"""What `diff` answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from ckptscope.formats.dtypes import Shape
from ckptscope.model.location import Kind
from ckptscope.model.outline import OutlineNode
from ckptscope.model.role import TensorRole
from ckptscope.weights.gap import Gap as Gap

Scalar = str | int | float | bool | None
Value = Scalar | tuple[Scalar, ...]
# A consequence follows from a cause elsewhere. `values` are numbers that training or chance gave.
ChangeKind = Literal["cause", "consequence", "rename", "values"]
PortVerdict = Literal["faithful", "omitted", "unknown", "lost", "stale", "permuted", "ruined"]
Area = Literal["graph", "signature", "collection", "asset", "config", "training", "tensor"]


class ComparedFile(NamedTuple):
    path: str
    kind: Kind
    producer: str | None


class GraphChange(NamedTuple):
    """`a` or `b` is None on the side that lacks the thing."""

    function: str | None  # without its number; None at the top level
    node: str
    op: str
    field: str  # op, device, input:N, control, attr:NAME, node or function
    a: Value
    b: Value
    kind: ChangeKind
    function_a: str | None  # as stored
    function_b: str | None


class SettingChange(NamedTuple):
    """A change outside the nodes: of a signature, a collection, an asset or a Keras config."""

    area: Area
    name: str
    field: str
    a: Value
    b: Value
    kind: ChangeKind = "cause"


class TensorChange(NamedTuple):
    name: str  # in A, unless only B has it
    name_b: str | None
    label: str
    role: TensorRole
    # The first that applies. Against a port, it is one of the last four.
    change: Literal["only_a", "only_b", "shape", "dtype", "name", "values", "lost", "stale", "permuted", "ruined"]
    dtype_a: str | None
    dtype_b: str | None
    shape_a: Shape | None
    shape_b: Shape | None
    values: Gap | None = None
    detail: str | None = None  # against a port


class PortPair(NamedTuple):
    """A weight of the source, and where its port has it."""

    name: str
    name_b: str | None  # the first of `port_tensors`
    label: str
    port_tensors: tuple[str, ...]
    transform: str
    error: float | None  # the largest difference, once the transform is applied
    step: float | None  # the largest of the port's quantization
    verdict: PortVerdict
    doubt: str | None  # what could not be settled


class Noise(NamedTuple):
    """A difference that two exports of one model have too."""

    place: str
    field: str
    a: Value
    b: Value
    why: str


class FoldedChange(NamedTuple):
    """One change of structure with all its repeats."""

    area: Area
    kind: ChangeKind
    place: str  # the first
    text: str
    places: int


@dataclass(frozen=True)
class Divergence:
    """The first node whose output differs when both models run."""

    function: str | None
    node: str
    op: str
    run: int  # counted from 0, where the node runs several times
    shape_a: Shape | None  # None where the node did not run that often
    shape_b: Shape | None
    values: Gap | None
    explained_by: Literal["structure", "weights", "unknown"]
    explanation: str


@dataclass(frozen=True)
class LiveRun:
    tensorflow: str
    inputs: str | None  # None where they were made up
    weights: Literal["own", "a"]  # whether B ran with its own weights, or with those of A
    tensors_compared: int
    first: Divergence | None
    outputs: dict[str, Gap | None]  # those that differ; None where their shapes do


@dataclass(frozen=True)
class Difference:
    MAIN_TABLE: ClassVar[str] = "changes"

    summary: str
    a: ComparedFile
    b: ComparedFile
    same_structure: bool
    same_values: bool | None  # None where no values were compared, or not all
    changes: tuple[FoldedChange, ...]  # the structural ones of the next three lists, causes first
    graph: tuple[GraphChange, ...]
    settings: tuple[SettingChange, ...]
    tensors: tuple[TensorChange, ...]
    nodes_compared: int
    tensors_compared: int
    paired_by_order: dict[str, str]  # tensors that were paired by their place and shape, not by a name
    noise: tuple[Noise, ...]
    live: LiveRun | None = None
    pairs: tuple[PortPair, ...] = ()  # where one side is a port. That side is then B, and its source is A.
    outline: tuple[OutlineNode, ...] = ()  # of B, to draw what differs; empty where nothing does
