"""Channels-first ops as channels-last ones between two transposes.

The node's name goes to the result, so inputs, outputs and weights keep their layout. TensorFlow's optimizer
cancels the transposes that meet.
"""

from __future__ import annotations

from typing import NamedTuple

from ckptscope.formats.protos import NodeDef
from ckptscope.graphs.batch_norm import FUSED_NORM_OPS
from ckptscope.graphs.body import OUTPUT_SHAPES
from ckptscope.graphs.ops import attribute_value
from ckptscope.model.graph import attribute, data_inputs
from ckptscope.releases import newest_op
from ckptscope.writers.rewrite.editing.body_editor import INT32, BodyEditor, type_of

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


def layout_of(node: NodeDef) -> str:
    stored = attribute(node, "data_format")
    return stored.s.decode("latin-1") if stored is not None else ""


def is_channels_first(node: NodeDef) -> bool:
    return (layout := layout_of(node)).startswith("NC") or layout in _CHANNELS_LAST


def has_channels_last_form(node: NodeDef) -> bool:
    form = _FORMS.get(node.op)
    is_complete = form is not None and max(form.images + form.vectors) < len(data_inputs(node))
    return is_complete and layout_of(node) in _CHANNELS_LAST


def _rank(body: BodyEditor, node: NodeDef) -> int | None:
    if layout_of(node) == "CHANNELS_FIRST":
        return len(attribute_value(node, "strides") or ()) or None
    if not node.op.startswith("BiasAdd"):
        return len(layout_of(node))
    # These two say NCHW at any rank.
    shape = body.stored_shape(node.input[0])
    return None if shape is None else len(shape)


def _permutations(body: BodyEditor, node: NodeDef, rank: int | None) -> tuple[str, str]:
    """To channels last, and back."""
    if rank:
        there, back = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
        return body.constant(node, "to_last", INT32, there), body.constant(node, "to_first", INT32, back)
    zero, one, two = (body.constant(node, "axis", INT32, axis) for axis in range(3))
    count = body.compute(node, "rank", "Rank", [node.input[0]], T=type_of(node))
    spatial = body.compute(node, "spatial", "Range", [two, count, one], Tidx=INT32)
    batch, channels = (body.constant(node, "axes", INT32, [axis]) for axis in range(2))
    joined = body.add(node, "to_last", "ConcatV2", [batch, spatial, channels, zero], T=INT32, Tidx=INT32)
    joined.attr["N"].i = 3
    return body.output(joined), body.compute(node, "to_first", "InvertPermutation", [body.output(joined)], T=INT32)


def _is_spatial_only(body: BodyEditor, reference: str) -> bool:
    """A transposed convolution may be told its height and width alone."""
    source = body.nodes.get(body.trace(reference, ["Identity"]))
    constant = body.graph.constant(source) if source is not None else None
    return (list(constant.shape) if constant else body.stored_shape(reference)) == [2]


def all_to_channels_last(body: BodyEditor) -> list[str]:
    """Returns the nodes."""
    nodes = [node for node in body.stored if is_channels_first(node) and has_channels_last_form(node)]
    with body.editing():
        for node in nodes:
            _to_channels_last(body, node)
    return [body.label(node.name) for node in nodes]


def _to_channels_last(body: BodyEditor, node: NodeDef) -> None:
    form, definition, rank = _FORMS[node.op], newest_op(node.op), _rank(body, node)
    assert definition
    there, back = _permutations(body, node, rank)
    inner = body.clone(node, "channels_last")
    inner.attr["data_format"].s = _CHANNELS_LAST[layout_of(node)].encode()
    for name in _PER_AXIS.keys() & set(inner.attr):
        numbers, width = list(inner.attr[name].list.i), _PER_AXIS[name]
        inner.attr[name].list.i[:] = numbers[:width] + numbers[2 * width :] + numbers[width : 2 * width]
    for position in form.images:
        dtype = type_of(node, definition.inputs[position].type_attr)
        inner.input[position] = body.compute(
            node, "transpose", "Transpose", [node.input[position], there], T=dtype, Tperm=INT32
        )
    for position in form.vectors:
        if not _is_spatial_only(body, node.input[position]):
            dtype = definition.inputs[position].type or type_of(node, definition.inputs[position].type_attr)
            inputs = [node.input[position], there, body.constant(node, "axis", INT32, 0)]
            inner.input[position] = body.compute(
                node, "reorder", "GatherV2", inputs, Tparams=dtype, Tindices=INT32, Taxis=INT32
            )
    types = [output.type or type_of(node, output.type_attr) for output in definition.outputs]
    values = [body.output(inner, index) for index in range(len(types))]
    if form.gives_image:
        values[0] = body.compute(node, "transpose", "Transpose", [values[0], back], T=types[0], Tperm=INT32)
    if node.op in FUSED_NORM_OPS and not attribute_value(node, "is_training"):
        # Nobody fetches its other outputs by name, and old TFLite converters refuse an IdentityN.
        for index in range(1, len(values)):
            body.redirect(body.output(node, index), values[index])
        node.attr.pop(OUTPUT_SHAPES, None)
        del values[1:]
    body.forward(node, values, types)
