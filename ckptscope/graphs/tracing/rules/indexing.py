"""Ops that pick values out of a tensor, or put them in."""

from __future__ import annotations

from typing import Any

import numpy as np

from ckptscope.graphs import shapes
from ckptscope.graphs.shapes import ConflictError, Size, UnknownError
from ckptscope.graphs.tracing.rules.table import Outcomes, content, fixed, like, per_input, rule, shape_input
from ckptscope.graphs.tracing.steps import MAX_FOLDED_ELEMENTS, Step

rule("StridedSliceGrad")(shape_input(0))
rule("ScatterNd")(shape_input(2))
rule("TensorScatterUpdate TensorStridedSliceUpdate ScatterUpdate ScatterNdUpdate InplaceUpdate")(like(0))
rule("ResourceScatterUpdate ResourceScatterNdUpdate")(fixed())
rule(
    "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin ScatterAdd ScatterSub ResourceScatterAdd "
    "ResourceScatterSub",
    per_input(1, 2),
)(like(0))
rule("UpperBound LowerBound")(like(1))
rule("Where")(lambda step: (None, None if step.inputs[0].shape is None else len(step.dims())))
rule("Unique UniqueWithCounts")(lambda step: [(None,), step.inputs[0].shape, (None,)])
rule("DynamicPartition")(lambda step: [(None, *step.dims()[len(step.dims(1)) :])] * len(step.outputs))
rule("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3")(fixed((None,)))


@rule("NonMaxSuppressionV4 NonMaxSuppressionV5")
def _padded_suppression(step: Step) -> Outcomes:
    kept = (step.inputs[2].scalar if step.attr("pad_to_max_output_size") else None,)
    return [*[kept] * (len(step.outputs) - 1), ()]


@rule("CombinedNonMaxSuppression")
def _combined_suppression(step: Step) -> Outcomes:
    batch, kept = step.ranked(0, 4)[0], None if step.attr("pad_per_class") else step.inputs[3].scalar
    return [(batch, kept, 4), (batch, kept), (batch, kept), (batch,)]


@rule("Bincount")
def _bincount(step: Step) -> Outcomes:
    return (step.inputs[1].scalar,)


@rule("Slice")
def _slice(step: Step) -> Outcomes:
    sizes, values = step.vector(2), step.inputs[0].content
    starts = step.vector(1) if step.inputs[1].content is not None else [None] * len(sizes)
    for axis, (whole, start) in enumerate(zip(step.ranked(0, len(sizes)), starts, strict=True)):
        if sizes[axis] == -1:
            sizes[axis] = None if whole is None or start is None else whole - start
    if values is not None and None not in starts and None not in sizes:
        return content(values[tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))])
    return tuple(sizes)


@rule("StridedSlice")
def _strided_slice(step: Step) -> Outcomes:
    shape, begins, ends, strides = step.dims(), step.vector(1), step.vector(2), step.vector(3)
    open_begin, open_end, ellipsis, new, shrink = (
        step.attr(f"{name}_mask") for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    )
    taking = sum(not (ellipsis | new) >> n & 1 for n in range(len(begins)))
    if taking > len(shape):
        raise ConflictError(f"a tensor of rank {len(shape)} is sliced along {taking} axes")
    sizes: list[Size] = []
    index: list[Any] = []
    axis, is_exact = 0, True
    for n, (begin, end, stride) in enumerate(zip(begins, ends, strides, strict=True)):
        if ellipsis >> n & 1:
            sizes += shape[axis : axis + len(shape) - taking]
            axis += len(shape) - taking
            index.append(...)
        elif new >> n & 1:
            sizes.append(1)
            index.append(None)
        elif shrink >> n & 1:
            is_exact &= begin is not None
            index.append(begin)
            axis += 1
        else:
            part = slice(None if open_begin >> n & 1 else begin, None if open_end >> n & 1 else end, stride)
            is_known = None not in (open_begin >> n & 1 or begin, open_end >> n & 1 or end, stride)
            whole = shape[axis]
            sizes.append(len(range(whole)[part]) if is_known and whole is not None else None)
            is_exact &= is_known
            index.append(part)
            axis += 1
    if (values := step.inputs[0].content) is not None and is_exact:
        return content(values[tuple(index)])
    return (*sizes, *shape[axis:])


@rule("Gather GatherV2 ResourceGather")
def _gather(step: Step) -> Outcomes:
    table, indices = step.inputs[:2]
    if (shape := step.container().element if step.op == "ResourceGather" else table.shape) is None:
        raise UnknownError
    batch_axes = step.attr("batch_dims", 0)
    batch_axes += len(step.dims(1)) if batch_axes < 0 else 0
    axis = step.number(2) if step.op == "GatherV2" else batch_axes
    if table.content is not None and indices.content is not None and not batch_axes and None not in indices.content:
        return content(np.take(table.content, indices.content.astype(int), axis))
    return shapes.with_size(shape, axis, *step.dims(1)[batch_axes:])


@rule("GatherNd ResourceGatherNd")
def _gather_nd(step: Step) -> Outcomes:
    shape = step.container().element if step.op == "ResourceGatherNd" else step.dims()
    *outer, depth = step.dims(1)
    return None if shape is None or depth is None else (*outer, *shape[depth:])


@rule("ListDiff")
def _list_difference(step: Step) -> Outcomes:
    if any(value.content is None or None in value.content for value in step.inputs):
        return [(None,), (None,)]
    values, unwanted = step.ints(0), step.ints(1)
    kept = [position for position, value in enumerate(values) if value not in unwanted]
    return [content([values[position] for position in kept]), content(kept)]


@rule("DynamicStitch ParallelDynamicStitch")
def _stitch(step: Step) -> Outcomes:
    half = len(step.inputs) // 2
    row = step.dims(half)[len(step.dims(0)) :]
    if any(value.content is None for value in step.inputs[:half]):
        return (None, *row)
    places = [place for position in range(half) for place in step.ints(position)]
    length = max(places, default=-1) + 1
    if row or length > MAX_FOLDED_ELEMENTS:
        return (length, *row)
    values = [value for position in range(half, 2 * half) for value in step.vector(position)]
    stitched = dict(zip(places, values, strict=True))
    return content([stitched.get(place) for place in range(length)])
