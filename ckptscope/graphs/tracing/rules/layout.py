"""Ops that ask for a shape, make a tensor of one, or put the same values in another."""

from __future__ import annotations

from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from ckptscope.formats.dtypes import Shape, item_size
from ckptscope.graphs import shapes
from ckptscope.graphs.shapes import ConflictError, MaybeShape
from ckptscope.graphs.tracing.rules.table import (
    Each,
    Outcome,
    Outcomes,
    content,
    like,
    partly_known,
    rearranged,
    rule,
)
from ckptscope.graphs.tracing.steps import MAX_FOLDED_ELEMENTS, Step, Value
from ckptscope.model.wording import shape_text


def _as_tensor(shape: MaybeShape) -> Outcome:
    return (None,) if shape is None else content(shape)


def _is_small(shape: MaybeShape) -> bool:
    elements = shapes.product(shape)
    return elements is not None and 0 <= elements <= MAX_FOLDED_ELEMENTS and len(shape or ()) <= 2


rule("Shape ShapeN")(lambda step: [_as_tensor(value.shape) for value in step.inputs])
rule("VariableShape")(lambda step: _as_tensor(step.container().element))
rule("Size")(lambda step: content(shapes.product(step.inputs[0].shape)))
rule("Rank")(lambda step: content(None if step.inputs[0].shape is None else len(step.dims())))
rule("Reverse ReverseSequence Roll RandomShuffle MatrixBandPart MatrixSetDiag MatrixSetDiagV3 DeepCopy")(like(0))
rule("LinSpace")(lambda step: (step.inputs[2].scalar,))
rule("Diag")(lambda step: step.dims() * 2)
rule("MatrixDiag")(lambda step: (*step.dims(), step.dims()[-1]))
rule("BroadcastArgs")(lambda step: content(shapes.broadcast(tuple(step.vector(0)), tuple(step.vector(1)))))
rule("InvertPermutation")(lambda step: np.argsort(step.ints(0)).astype(object))


def _filled(step: Step, shape: MaybeShape, value: object) -> Outcome:
    if _is_small(shape) and value is not None and step.outputs[0].dtype in ("int32", "int64", "bool"):
        return np.full(shape, value, object)  # type: ignore[arg-type]
    return shape


rule("Fill")(lambda step: _filled(step, tuple(step.vector(0)), step.inputs[1].scalar))
rule("BroadcastTo")(lambda step: _filled(step, tuple(step.vector(1)), step.inputs[0].scalar))
rule("ZerosLike OnesLike")(lambda step: _filled(step, step.inputs[0].shape, int(step.op == "OnesLike")))


@rule("MatrixDiagV2 MatrixDiagV3")
def _diagonal(step: Step) -> Outcomes:
    (offset,), shape = set(step.ints(1)), step.dims()
    rows, columns = step.number(2), step.number(3)
    if offset or rows >= 0 or columns >= 0:
        return (*shape[:-1], rows if rows >= 0 else None, columns if columns >= 0 else None)
    return (*shape, shape[-1])


@rule("Range")
def _range(step: Step) -> Outcomes:
    start, limit, delta = (value.scalar for value in step.inputs)
    if None in (start, limit, delta):
        return (None,)
    length = max(int(-((start - limit) // delta)), 0)
    return content([start + n * delta for n in range(length)]) if length <= MAX_FOLDED_ELEMENTS else (length,)


@rule("Reshape", view=True)
def _reshape(step: Step) -> Outcomes:
    value, sizes = step.inputs[0], step.vector(1)
    elements = shapes.product(value.shape)
    gaps = [axis for axis, size in enumerate(sizes) if size is None or size == -1]
    rest = shapes.count(*(size for axis, size in enumerate(sizes) if axis not in gaps))
    if elements is not None and (elements % rest if gaps and rest else elements != rest):
        raise ConflictError(f"{shape_text(value.shape)} cannot be reshaped to {shape_text(sizes)}")
    for axis in gaps:
        sizes[axis] = elements // rest if elements is not None and rest and len(gaps) == 1 else None
    return rearranged(value, tuple(sizes))


@rule("ExpandDims", view=True)
def _expand(step: Step) -> Outcomes:
    shape = step.dims()
    axis = shapes.axis_in(step.number(1), len(shape) + 1)
    return rearranged(step.inputs[0], (*shape[:axis], 1, *shape[axis:]))


@rule("Squeeze", view=True)
def _squeeze(step: Step) -> Outcomes:
    shape = step.dims()
    axes = {shapes.axis_in(axis, len(shape)) for axis in step.attr("squeeze_dims")}
    if not axes and None in shape:
        return None
    for axis in axes:
        shapes.same_size(shape[axis], 1)
    return rearranged(step.inputs[0], tuple(n for a, n in enumerate(shape) if (a not in axes if axes else n != 1)))


@rule("Bitcast", view=True)
def _bitcast(step: Step) -> Outcomes:
    before, after = item_size(step.inputs[0].dtype or ""), item_size(step.outputs[0].dtype or "")
    return (*step.dims(), before // after) if before > after else step.dims()[: -1 if before < after else None]


@rule("Transpose ConjugateTranspose")
def _transpose(step: Step) -> Outcomes:
    order = step.vector(1)
    shape, values = step.ranked(0, len(order)), step.inputs[0].content
    if values is not None and None not in order:
        return values.transpose(order)
    return tuple(None if axis is None else shape[axis] for axis in order)


@rule("ReverseV2")
def _reverse(step: Step) -> Outcomes:
    value, axes = step.inputs
    return value.shape if value.content is None or axes.content is None else np.flip(value.content, (*step.ints(1),))


def _can_fold(parts: list[Value], shape: Shape) -> bool:
    is_sized = all(shapes.is_known(part.shape) for part in parts)
    return is_sized and _is_small(shape) and any(part.content is not None for part in parts)


@rule("Pack")
def _pack(step: Step) -> Outcomes:
    if (each := reduce(shapes.refined, [value.shape for value in step.inputs])) is None:
        return None
    axis = shapes.axis_in(step.attr("axis"), len(each) + 1)
    shape = (*each[:axis], len(step.inputs), *each[axis:])
    if each == ():
        return content([value.scalar for value in step.inputs])
    return np.stack([partly_known(value) for value in step.inputs], axis) if _can_fold(step.inputs, shape) else shape


@rule("Unpack")
def _unpack(step: Step) -> Outcomes:
    axis, values = step.attr("axis"), step.inputs[0].content
    shapes.same_size(step.dims()[axis], len(step.outputs))
    if values is not None:
        return [content(part) for part in np.moveaxis(values, axis, 0)]
    return Each(shapes.with_size(step.dims(), axis))


@rule("Concat ConcatV2")
def _concatenate(step: Step) -> Outcomes:
    parts, axis = (step.inputs[1:], step.number(0)) if step.op == "Concat" else (step.inputs[:-1], step.number(-1))
    if not (known := [part.shape for part in parts if part.shape is not None]):
        return None
    if not known[0]:  # old graphs concatenate scalars
        return content([part.scalar for part in parts])
    others = [shapes.with_size(shape, axis, None) for shape in known]
    if not all(shapes.agree(others[0], other) for other in others):
        raise ConflictError(f"{' and '.join(map(shape_text, known[:4]))} cannot be joined along axis {axis}")
    size = shapes.total(shape[axis] for shape in known) if len(known) == len(parts) else None
    shape = shapes.with_size(reduce(shapes.refined, others) or (), axis, size)  # type: ignore[arg-type]
    return np.concatenate([partly_known(part) for part in parts], axis) if _can_fold(parts, shape) else shape


@rule("ConcatOffset")
def _offsets(step: Step) -> Outcomes:
    axis, offset, offsets = step.number(0), 0, []
    for position in range(1, len(step.inputs)):
        sizes = step.ints(position)
        offsets.append(content(shapes.with_size((0,) * len(sizes), axis, offset)))
        offset += sizes[axis]
    return offsets


@rule("Split")
def _split(step: Step) -> Outcomes:
    axis, shape, values = step.number(0), step.dims(1), step.inputs[1].content
    each = shapes.with_size(shape, axis, shapes.divided(shape[axis], len(step.outputs)))
    return Each(each) if values is None else list(np.split(values, len(step.outputs), axis))


@rule("SplitV")
def _split_unevenly(step: Step) -> Outcomes:
    shape, axis, values = step.dims(), step.number(2), step.inputs[0].content
    sizes: list[Any] = step.vector(1) if step.inputs[1].content is not None else [None] * len(step.outputs)
    if -1 in sizes:
        whole, rest = shape[axis], shapes.total(sizes)
        sizes[sizes.index(-1)] = None if whole is None or rest is None else whole - rest - 1
    if values is not None and None not in sizes:
        return list(np.split(values, list(accumulate(sizes[:-1])), axis))
    return [shapes.with_size(shape, axis, size) for size in sizes]


@rule("Tile")
def _tile(step: Step) -> Outcomes:
    times, values = step.vector(1), step.inputs[0].content
    shape = tuple(map(shapes.product, zip(step.ranked(0, len(times)), times, strict=True)))
    return np.tile(values, times) if values is not None and values.size and _is_small(shape) else shape


@rule("Pad PadV2 MirrorPad")
def _pad(step: Step) -> Outcomes:
    amounts, values = step.vector(1), step.inputs[0].content
    sizes = step.ranked(0, len(amounts) // 2)
    shape = tuple(map(shapes.total, zip(sizes, amounts[::2], amounts[1::2], strict=True)))
    if step.op == "Pad" and values is not None and values.ndim == 1 and _is_small(shape) and min(amounts) >= 0:
        return content([0] * amounts[0] + list(values) + [0] * amounts[1])
    return shape


@rule("OneHot")
def _one_hot(step: Step) -> Outcomes:
    shape = step.dims()
    axis = shapes.axis_in(step.attr("axis"), len(shape) + 1)
    return (*shape[:axis], step.inputs[1].scalar, *shape[axis:])


@rule("BroadcastGradientArgs")
def _summed_axes(step: Step) -> Outcomes:
    if step.inputs[0].content is None or step.inputs[1].content is None:
        return Each((None,))
    a, b = step.ints(0), step.ints(1)
    rank = max(len(a), len(b))
    padded = [[1] * (rank - len(sizes)) + sizes for sizes in (a, b)]
    return [content([axis for axis in range(rank) if sizes[axis] == 1 and a != b]) for sizes in padded]
