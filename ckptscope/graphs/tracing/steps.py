"""A graph with its functions inlined: steps, and what is known of the values between them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ckptscope.formats.dtypes import Shape, item_size
from ckptscope.formats.limits import MAX_RANK
from ckptscope.formats.protos import NodeDef
from ckptscope.graphs import shapes
from ckptscope.graphs.ops import NEXT_ITERATION_OPS, attribute_value
from ckptscope.graphs.shapes import MaybeShape, Size, UnknownError
from ckptscope.model.graph import READING_OPS
from ckptscope.model.traversal import reachable
from ckptscope.releases import OpDef

Content = NDArray[Any]  # of Python numbers, with None for an unknown one
MAX_FOLDED_ELEMENTS = 256

# Steps that stand for no node.
INPUT, LOOP_VARIABLE, BRANCH_RESULT = "(input)", "(loop variable)", "(branch result)"
_PASSING_OPS = READING_OPS | NEXT_ITERATION_OPS | {"LoopCond", "StopGradient", "Snapshot"}


@dataclass(eq=False, slots=True)
class HandleData:
    """What a handle leads to: a variable, a list, a queue or a table. All copies of the handle share it."""

    declared: MaybeShape = None
    length: Size = None
    written: list[MaybeShape] = field(default_factory=list)  # at most one: what all writes have in common
    starts_empty: bool = False
    components: Sequence[MaybeShape] = ()

    @property
    def element(self) -> MaybeShape:
        return shapes.refined(self.declared, self.written[0]) if self.written else self.declared

    def write(self, shape: MaybeShape) -> None:
        self.written = [shapes.either(self.written[0], shape) if self.written else shape]


@dataclass(eq=False, slots=True)
class Loop:
    name: str
    parent: Loop | None
    trips: int | None = None
    may_stop_early: bool = False
    filled: dict[str, int] = field(default_factory=dict)  # by the step that writes it, the length of a growing list


@dataclass(eq=False, slots=True)
class Value:
    step: Step
    index: int
    dtype: str | None = None
    shape: MaybeShape = None
    content: Content | None = None
    container: HandleData | None = None
    dead: bool = False  # on a branch that is not taken

    @property
    def name(self) -> str:
        return f"{self.step.name}:{self.index}" if self.index else self.step.name

    @property
    def scalar(self) -> Any:
        return self.content.item() if self.content is not None and self.content.size == 1 else None

    @property
    def nbytes(self) -> int | None:
        elements = shapes.product(self.shape)
        return None if elements is None else elements * item_size(self.dtype or "")

    @property
    def copy_of(self) -> Value | None:
        """The input that its step hands on unchanged."""
        step = self.step
        if step.op == "IdentityN" and self.index < len(step.inputs):
            return step.inputs[self.index]
        return step.inputs[0] if step.inputs and (step.op in _PASSING_OPS or step.passes_on) else None

    def origin(self) -> Value:
        """Where a chain of such copies starts."""
        value = self
        while (earlier := value.copy_of) is not None:
            value = earlier
        return value


@dataclass(frozen=True, slots=True)
class Place:
    """Where a body of nodes runs."""

    function: str | None = None
    calls: tuple[str, ...] = ()  # the nodes that lead here from the top level
    functions: tuple[str, ...] = ()  # and their functions
    prefix: str = ""
    loop: Loop | None = None


@dataclass(eq=False, slots=True)
class Step:
    """One node at one place. The methods serve the rules, and raise UnknownError for what is not known."""

    name: str
    op: str
    inputs: list[Value]
    place: Place
    loop: Loop | None = None
    node: NodeDef | None = None
    definition: OpDef | None = None
    outputs: list[Value] = field(default_factory=list)
    after: Sequence[Step] = ()  # control inputs
    dead: bool = False
    passes_on: bool = False  # its output is its first input, though its op does not say so
    conflict: str | None = None

    @property
    def is_joint(self) -> bool:
        """Whether it only connects others: an input, a call that was followed, a loop variable, a branch's result."""
        return self.op.startswith("(")

    def attr(self, name: str, default: Any = None) -> Any:
        value = None if self.node is None else attribute_value(self.node, name, self.definition)
        return default if value is None else value

    def dims(self, position: int = 0) -> Shape:
        if (shape := self.inputs[position].shape) is None:
            raise UnknownError
        return shape

    def ranked(self, position: int, rank: int) -> Shape:
        """The shape of an input whose rank the op dictates."""
        shape = self.inputs[position].shape
        if shape is not None and len(shape) != rank:
            raise shapes.ConflictError(f"input {position} has rank {len(shape)}, not {rank}")
        return (None,) * rank if shape is None else shape

    def vector(self, position: int) -> list[Any]:
        """The values of a small input, with None for each unknown one."""
        value = self.inputs[position]
        if value.content is not None:
            return list(value.content.flat)
        if (length := shapes.product(value.shape)) is None or length > 2 * MAX_RANK:
            raise UnknownError
        return [None] * length

    def ints(self, position: int) -> list[int]:
        if None in (values := self.vector(position)):
            raise UnknownError
        return values

    def number(self, position: int) -> int:
        return self.ints(position)[0]

    def elements(self, position: int = 0) -> int:
        return shapes.count(*self.dims(position))

    def output_elements(self) -> int:
        if (shape := self.outputs[0].shape) is None:
            raise UnknownError
        return shapes.count(*shape)

    def container(self, position: int = 0) -> HandleData:
        return self.inputs[position].container or HandleData()


def needed_by(targets: Iterable[Step], *, effects: bool = False) -> set[Step]:
    """The steps whose values reach the targets; with `effects`, those that merely have to run first as well."""

    def sources(step: Step) -> list[Step]:
        found = [value.step for value in step.inputs if not value.dead]
        return found + [other for other in step.after if not other.dead] if effects else found

    return reachable(targets, sources)
