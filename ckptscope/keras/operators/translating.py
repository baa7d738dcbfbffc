"""Operator calls to calls of the target. Sizes and constants stay symbolic until a layer needs them as tensors."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from ckptscope.formats.dtypes import is_float
from ckptscope.keras.builder import Builder, NoExactFormError
from ckptscope.keras.description import INPUT_LAYER, Call, Constant, Layer, Link, TensorSpec, leaves, map_leaves
from ckptscope.keras.operators import reading
from ckptscope.keras.operators.algebra.constants import DTYPES
from ckptscope.keras.operators.algebra.core import apply, as_tensor
from ckptscope.keras.operators.algebra.expression import Dimension, Expression, Size
from ckptscope.keras.operators.algebra.table import OPERATIONS
from ckptscope.keras.operators.sources.dialect import Dialect
from ckptscope.keras.operators.sources.names import call_named, sensible_arguments
from ckptscope.keras.operators.sources.traced import apply_traced
from ckptscope.keras.operators.targets import keras_2, keras_3
from ckptscope.model.traversal import reachable

MAX_CALLS = 20_000
# When these change nothing, JAX hands back the very tensor, on which a mask still hangs.
_MAY_CHANGE_NOTHING = frozenset(
    {"get_item", "reshape", "transpose", "tile", "repeat", "pad", "squeeze", "resize", "stop_gradient"}
)


class Origin(Protocol):
    """What wrote the model."""

    @property
    def version(self) -> str | None: ...
    @property
    def backend(self) -> str | None: ...
    @property
    def artifact(self) -> Any: ...


@dataclass(frozen=True, eq=False)
class _Deferred:
    """Sizes or a constant, and a tensor to hang them on should they have to become one."""

    value: Any
    anchor: Expression


@dataclass
class _Known:
    """What the operators of one model have met so far."""

    batch: Size = field(default_factory=Size)
    expressions: dict[Link, Expression] = field(default_factory=dict)
    links: dict[Expression, Link] = field(default_factory=dict)

    def value(self, leaf: Any) -> Any:
        if isinstance(leaf, Link):
            if leaf not in self.expressions:
                self.remember(reading.input_of(leaf, lambda: self.first_size(leaf)), leaf)
            return self.expressions[leaf]
        return leaf.value if isinstance(leaf, _Deferred) else leaf

    def remember(self, expression: Expression, link: Link) -> None:
        self.expressions.setdefault(link, expression)
        self.links[expression] = link

    def first_size(self, link: Link) -> Dimension:
        """Not always the batch size: an operator may have folded another axis into the first."""
        while link not in self.expressions:
            if link.call.layer.kind == INPUT_LAYER:
                return self.batch
            if not link.call.inputs or not reading.keeps_first_axis(link.call):
                return Size()
            link = link.call.inputs[0]
        return (self.expressions[link].shape or (Size(),))[0]


_known: WeakKeyDictionary[Builder, _Known] = WeakKeyDictionary()


def _known_to(builder: Builder) -> _Known:
    return _known.setdefault(builder, _Known())


def translate_operator(
    builder: Builder, layer: Layer, args: list[Any], kwargs: dict[str, Any], source: Origin
) -> list[Any]:
    """One value for each flat output: a link, or something that only this function and `as_link` take."""
    if layer.is_operation and builder.generation == 3:
        return _unchanged(builder, layer, args, kwargs)
    known, dialect = _known_to(builder), Dialect.of(layer.generation, source.version, source.backend)
    given = [leaf for leaf in leaves([args, kwargs]) if isinstance(leaf, Link | _Deferred)]
    if not given:
        raise NoExactFormError("Keras did not store its operands, and cannot load this file either")
    anchor = given[0].anchor if isinstance(given[0], _Deferred) else known.value(given[0])
    args, kwargs = map_leaves(known.value, [args, kwargs])
    outputs = _read(layer, args, kwargs, dialect, source)
    inputs = [known.value(leaf) for leaf in given if isinstance(leaf, Link)]
    return [
        _output(builder, output, inputs, dialect) if isinstance(output, Expression) else _Deferred(output, anchor)
        for output in outputs
    ]


def _unchanged(builder: Builder, layer: Layer, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
    args, kwargs = map_leaves(
        lambda leaf: as_link(builder, leaf) if isinstance(leaf, _Deferred) else leaf, [args, kwargs]
    )
    call = builder.call(layer, *args, **kwargs).call
    return [Link(call, output) for output in range(len(call.outputs) or 1)]


def _read(layer: Layer, args: list[Any], kwargs: dict[str, Any], dialect: Dialect, source: Origin) -> list[Any]:
    node = getattr(layer, "node", None)
    if layer.kind == "Lambda" and node is not None and layer.arguments.get("mask") is None:
        # The bytecode is the second choice, and the one whose refusal says more.
        with suppress(NoExactFormError):
            return apply_traced(source.artifact.graphs[0], node, list(leaves(reading.autocast(layer, args[:1]))))
    return reading.read_call(layer, args, kwargs, dialect)


def _output(builder: Builder, output: Expression, inputs: list[Expression], dialect: Dialect) -> Link:
    """Operators drop a mask, but for one that hands back the very tensor that it got."""
    inner, is_same_object = output, True
    while inner not in inputs and inner.operands and _may_change_nothing(inner):
        inner, is_same_object = inner.operands[0], is_same_object and inner.operation == "cast"
    if inner not in inputs:
        return _link(builder, output)
    if is_same_object and not dialect.is_standalone:
        link = _link(builder, output)
        if _may_be_masked(link):
            raise NoExactFormError("it hands back its masked input, and releases differ in whether the mask stays")
        if output is not inner:
            return link
        return builder.apply("Activation", link, activation="linear", **_layer_dtype(output))
    if output.dtype in (*DTYPES, None) and (is_same_object or builder.generation == 3):
        output = apply("logical_or", output, False) if output.dtype == "bool" else apply("multiply", output, 1)
    return _link(builder, output)


def _may_change_nothing(expression: Expression) -> bool:
    before = expression.operands[0]
    if not isinstance(before, Expression):
        return False
    if expression.operation == "cast":
        return before.dtype in (expression.dtype, None)
    if any(isinstance(part, slice) and part.step for part in expression.attributes.get("key", ())):
        return False
    is_alike = before.shape is None or reading.spec_of(before).shape == reading.spec_of(expression).shape
    return is_alike and expression.operation in _MAY_CHANGE_NOTHING


def _may_be_masked(link: Link) -> bool:
    calls = reachable([link.call], lambda call: [each.call for each in call.inputs])
    return any(inner.starts_mask for call in calls for inner in call.layer.walk())


def _layer_dtype(expression: Expression) -> dict[str, Any]:
    return {"dtype": expression.dtype} if is_float(expression.dtype or "") else {}


def as_link(builder: Builder, value: Any) -> Link:
    """The tensor for a value of `translate_operator`."""
    if isinstance(value, Link):
        return value
    with sensible_arguments("an operator"):
        return _link(builder, as_tensor(value.value, value.anchor))


def emit(builder: Builder, name: str, *args: Any, **kwargs: Any) -> Link:
    """A function of `keras.ops`, by its name and arguments, written for the builder's target."""
    args, kwargs = map_leaves(_known_to(builder).value, [args, kwargs])
    name = "get_item" if name == "getitem" else name
    return _link(builder, call_named(f"keras.ops.{name}", list(args), kwargs, Dialect(3, False, True)))


def _link(builder: Builder, result: Expression) -> Link:
    """Writes what `result` needs and is not written yet."""
    known, pending = _known_to(builder), [result]
    adapted: dict[Expression, Expression] = {}
    while pending:
        if (expression := pending[-1]) in known.links:
            pending.pop()
            continue
        if expression not in adapted:
            if len(adapted) > MAX_CALLS:
                raise NoExactFormError(f"it amounts to more than the limit of {MAX_CALLS:,} operations")
            adapted[expression] = keras_2.adapted(builder, expression) if builder.generation == 2 else expression
        form = adapted[expression]
        if lacking := [each for each in form.operands if isinstance(each, Expression) and each not in known.links]:
            pending += reversed(lacking)
            continue
        link = _write(
            builder,
            form,
            [known.links[each] if isinstance(each, Expression) else _stored(each) for each in form.operands],
        )
        link.call.outputs = [reading.spec_of(expression)]
        known.remember(expression, link)
    return known.links[result]


def _stored(constant: Any) -> Any:
    return Constant(constant.tolist(), str(constant.dtype)) if isinstance(constant, np.ndarray) else constant


def _write(builder: Builder, expression: Expression, operands: list[Any]) -> Link:
    entry = OPERATIONS[expression.operation]
    if entry.is_layer:
        return builder.apply(entry.keras_3, operands[0], **expression.attributes, **_layer_dtype(expression))
    write = keras_3.write if builder.generation == 3 else keras_2.write
    return write(builder, expression, operands)


def operator_specs(call: Call) -> list[TensorSpec] | None:
    """The shape and dtype of each flat output; None where they are not known."""
    try:
        return [reading.spec_of(output) for output in reading.outputs_of(call, Size())]
    except NoExactFormError:
        return None
