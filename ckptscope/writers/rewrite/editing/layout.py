"""Channels-first ops as channels-last ones between two transposes.

The node's name goes to the result, so inputs, outputs and weights keep their layout. TensorFlow's optimizer
cancels the transposes that meet.
"""

from __future__ import annotations

from typing import NamedTuple

from ckptscope.formats.schema import Message
from ckptscope.model.graph import attribute, data_inputs
from ckptscope.releases import newest_op
from ckptscope.writers.rewrite.editing.scope import INT32, Scope, setting, type_of

_CHANNELS_LAST = {"NCHW": "NHWC", "NCDHW": "NDHWC", "CHANNELS_FIRST": "CHANNELS_LAST"}
_PER_AXIS = {"strides": 1, "ksize": 1, "dilations": 1, "explicit_paddings": 2}  # with the numbers for each axis


class _Form(NamedTuple):
    images: tuple[int, ...]  # the inputs that have the layout
    vectors: tuple[int, ...] = ()  # the inputs that have a number for each axis
    gives_image: bool = True  # whether the first output has the layout


_FORMS = {
    op: form
    for ops, form in {
        "AvgPool AvgPool3D MaxPool MaxPool3D BiasAdd Conv Conv2D Conv3D DepthwiseConv2dNative": _Form((0,)),
        "DepthToSpace SpaceToDepth FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": _Form((0,)),
        "MaxPoolV2": _Form((0,), (1, 2)),
        "AvgPoolGrad AvgPool3DGrad": _Form((1,), (0,)),
        "MaxPoolGrad MaxPoolGradGrad MaxPool3DGrad MaxPool3DGradGrad": _Form((0, 1, 2)),
        "MaxPoolGradV2 MaxPoolGradGradV2": _Form((0, 1, 2), (3, 4)),
        "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3": _Form((0, 1)),
        "BiasAddGrad": _Form((0,), gives_image=False),
        "Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput": _Form((2,), (0,)),
        "Conv2DBackpropInputV2": _Form((0, 2)),
        "Conv2DBackpropFilter Conv2DBackpropFilterV2": _Form((0, 2), gives_image=False),
        "Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter": _Form((0, 2), gives_image=False),
    }.items()
    for op in ops.split()
}


def layout_of(node: Message) -> str:
    stored = attribute(node, "data_format")
    return stored.s.decode("latin-1") if stored is not None else ""


def is_channels_first(node: Message) -> bool:
    return (layout := layout_of(node)).startswith("NC") or layout in _CHANNELS_LAST


def has_channels_last_form(node: Message) -> bool:
    form = _FORMS.get(node.op)
    is_complete = form is not None and max(form.images + form.vectors) < len(data_inputs(node))
    return is_complete and layout_of(node) in _CHANNELS_LAST


def _rank(scope: Scope, node: Message) -> int | None:
    if layout_of(node) == "CHANNELS_FIRST":
        return len(setting(node, "strides") or ()) or None
    if not node.op.startswith("BiasAdd"):
        return len(layout_of(node))
    # These two say NCHW at any rank.
    shape = scope.stored_shape(node.input[0])
    return None if shape is None else len(shape)


def _permutations(scope: Scope, node: Message, rank: int | None) -> tuple[str, str]:
    """To channels last, and back."""
    if rank:
        there, back = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
        return scope.constant(node, "to_last", INT32, there), scope.constant(node, "to_first", INT32, back)
    zero, one, two = (scope.constant(node, "axis", INT32, axis) for axis in range(3))
    count = scope.compute(node, "rank", "Rank", [node.input[0]], T=type_of(node))
    spatial = scope.compute(node, "spatial", "Range", [two, count, one], Tidx=INT32)
    batch, channels = (scope.constant(node, "axes", INT32, [axis]) for axis in range(2))
    joined = scope.add(node, "to_last", "ConcatV2", [batch, spatial, channels, zero], T=INT32, Tidx=INT32)
    joined.attr["N"].i = 3
    return scope.output(joined), scope.compute(node, "to_first", "InvertPermutation", [scope.output(joined)], T=INT32)


def _is_spatial_only(scope: Scope, reference: str) -> bool:
    """A transposed convolution may be told its height and width alone."""
    source = scope.nodes.get(scope.trace(reference, ["Identity"]))
    constant = scope.graph.constant(source) if source is not None else None
    return (list(constant.shape) if constant else scope.stored_shape(reference)) == [2]


def to_channels_last(scope: Scope, node: Message) -> None:
    form, definition, rank = _FORMS[node.op], newest_op(node.op), _rank(scope, node)
    assert definition
    there, back = _permutations(scope, node, rank)
    inner = scope.clone(node, "channels_last")
    inner.attr["data_format"].s = _CHANNELS_LAST[layout_of(node)].encode()
    for name in _PER_AXIS.keys() & set(inner.attr):
        numbers, width = list(inner.attr[name].list.i), _PER_AXIS[name]
        inner.attr[name].list.i[:] = numbers[:width] + numbers[2 * width :] + numbers[width : 2 * width]
    for position in form.images:
        dtype = type_of(node, definition.inputs[position].type_attr)
        inner.input[position] = scope.compute(
            node, "transpose", "Transpose", [node.input[position], there], T=dtype, Tperm=INT32
        )
    for position in form.vectors:
        if not _is_spatial_only(scope, node.input[position]):
            dtype = definition.inputs[position].type or type_of(node, definition.inputs[position].type_attr)
            inputs = [node.input[position], there, scope.constant(node, "axis", INT32, 0)]
            inner.input[position] = scope.compute(
                node, "reorder", "GatherV2", inputs, Tparams=dtype, Tindices=INT32, Taxis=INT32
            )
    types = [output.type or type_of(node, output.type_attr) for output in definition.outputs]
    values = [scope.output(inner, index) for index in range(len(types))]
    if form.gives_image:
        values[0] = scope.compute(node, "transpose", "Transpose", [values[0], back], T=types[0], Tperm=INT32)
    scope.forward(node, values, types)
