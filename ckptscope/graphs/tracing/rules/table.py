"""What a rule is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ckptscope.graphs import shapes
from ckptscope.graphs.shapes import MaybeShape
from ckptscope.graphs.tracing.steps import Content, HandleData, Step, Value

# A shape; the values themselves; an input that is handed on; or what a new handle leads to.
Outcome = MaybeShape | Content | Value | HandleData
# What a rule raises on a node whose inputs or attributes are missing or of the wrong type.
MALFORMED = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError)


class Each:
    """The same outcome for every output."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


Outcomes = Outcome | Each | list[Any]
Flops = Callable[[Step], int]
ShapeRule = TypeVar("ShapeRule", bound=Callable[[Step], Outcomes])


class Rule(NamedTuple):
    shapes: Callable[[Step], Outcomes]
    flops: Flops | None  # None for an op that only moves, compares or makes up data
    is_view: bool  # its output takes no memory of its own


RULES: dict[str, Rule] = {}


def rule(ops: str, flops: Flops | None = None, *, view: bool = False) -> Callable[[ShapeRule], ShapeRule]:
    def register(function: ShapeRule) -> ShapeRule:
        RULES.update(dict.fromkeys(ops.split(), Rule(function, flops, view)))
        return function

    return register


def per_output(flops: int) -> Flops:
    return lambda step: flops * step.output_elements()


def per_input(flops: int, position: int = 0) -> Flops:
    return lambda step: flops * step.elements(position)


def like(position: int) -> Callable[[Step], Outcomes]:
    return lambda step: step.inputs[position].shape


def shape_input(position: int) -> Callable[[Step], Outcomes]:
    return lambda step: tuple(step.vector(position))


def fixed(*outcomes: MaybeShape) -> Callable[[Step], Outcomes]:
    return lambda step: list(outcomes)


def content(values: Any) -> Content:
    return np.array(values, object)


def partly_known(value: Value) -> Content:
    """A small tensor's values, all None if nothing is known of them."""
    return np.full(value.shape, None, object) if value.content is None else value.content  # type: ignore[arg-type]


def rearranged(value: Value, shape: MaybeShape) -> Outcome:
    """The same values in another shape."""
    if value.content is not None and shapes.product(shape) == value.content.size and len(shape or ()) <= 8:
        return value.content.reshape(shape)  # type: ignore[arg-type]
    return shape
