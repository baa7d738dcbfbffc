"""Convolutions, pooling and the other ops on images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs import shapes
from ckptscope.graphs.shapes import Size
from ckptscope.graphs.tracing.rules.table import Outcomes, fixed, like, per_input, per_output, rule, shape_input
from ckptscope.graphs.tracing.steps import Step


def _is_channels_first(step: Step) -> bool:
    return bool(step.attr("data_format", "NHWC").startswith("NC"))


def _spatial(step: Step, items: Sequence[Any]) -> Sequence[Any]:
    return items[2:] if _is_channels_first(step) else items[1:-1]


def _channels(step: Step, shape: Shape) -> Size:
    return shape[1 if _is_channels_first(step) else -1]


def _image(step: Step, batch: Size, sizes: Sequence[Size], channels: Size) -> Shape:
    return (batch, channels, *sizes) if _is_channels_first(step) else (batch, *sizes, channels)


def _slide(step: Step, shape: Shape, window: Sequence[Size], strides: Sequence[int]) -> list[Size]:
    padding, explicit = step.attr("padding"), step.attr("explicit_paddings") or [0] * 2 * len(shape)
    added = _spatial(step, [a + b for a, b in zip(explicit[::2], explicit[1::2], strict=True)])
    rates = _spatial(step, step.attr("dilations") or step.attr("rates") or [1] * len(shape))
    return [
        shapes.window_count(size, extent and (extent - 1) * rate + 1, stride, None if padding == "SAME" else extra)
        for size, extent, stride, rate, extra in zip(
            _spatial(step, shape), window, _spatial(step, strides), rates, added, strict=True
        )
    ]


def _operands(step: Step) -> tuple[Shape, Shape]:
    rank = 5 if "3D" in step.op else 4
    return step.inputs[0].shape or (None,) * rank, step.ranked(1, rank)


@rule(
    "Conv2D Conv3D QuantizedConv2D _FusedConv2D",
    lambda step: shapes.count(2, step.output_elements(), *step.dims(1)[:-1]),
)
def _convolution(step: Step) -> Outcomes:
    shape, kernel = _operands(step)
    outer, shape = shape[: -len(kernel)], shape[-len(kernel) :]
    if (channels := _channels(step, shape)) and kernel[-2] and channels % kernel[-2]:
        raise shapes.ConflictError(f"its input has {channels} channels, and its filter takes {kernel[-2]}")
    sizes = _slide(step, shape, kernel[:-2], step.attr("strides"))
    return [(*outer, *_image(step, shape[0], sizes, kernel[-1])), (), ()]


@rule("DepthwiseConv2dNative", lambda step: shapes.count(2, step.output_elements(), *step.dims(1)[:2]))
def _depthwise(step: Step) -> Outcomes:
    shape, kernel = _operands(step)
    channels = shapes.product([shapes.same_size(_channels(step, shape), kernel[2]), kernel[3]])
    return _image(step, shape[0], _slide(step, shape, kernel[:2], step.attr("strides")), channels)


@rule("Dilation2D", lambda step: shapes.count(2, step.output_elements(), *step.dims(1)[:2]))
def _dilation(step: Step) -> Outcomes:
    shape = step.ranked(0, 4)
    return (shape[0], *_slide(step, shape, step.ranked(1, 3)[:2], step.attr("strides")), shape[3])


def _backward_flops(step: Step) -> int:
    """As tf.profiler counts it: each value on the input's side meets one in `stride` of the filter's taps."""
    values, kernel = (step.elements(), step.ints(1)) if "Filter" in step.op else (step.output_elements(), step.dims(1))
    return shapes.count(2, values, *kernel[:-2], kernel[-1]) // shapes.count(*step.attr("strides"))


@rule("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", _backward_flops)
def _transposed(step: Step) -> Outcomes:
    rank = 5 if "3D" in step.op else 4
    sizes = step.vector(0) if step.inputs[0].content is not None else [None] * rank
    batch, channels = step.ranked(2, rank)[0], step.ranked(1, rank)[-2]
    if len(sizes) == rank - 2:
        return _image(step, batch, sizes, channels)
    return shapes.refined(tuple(sizes), _image(step, batch, [None] * (rank - 2), channels))


rule("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter", _backward_flops)(shape_input(1))


def _window(step: Step) -> list[int]:
    return step.ints(1) if step.op == "MaxPoolV2" else step.attr("ksize")


@rule(
    "MaxPool MaxPoolV2 MaxPool3D MaxPoolWithArgmax AvgPool AvgPool3D",
    lambda step: shapes.count(step.output_elements(), *_window(step)),
)
def _pool(step: Step) -> Outcomes:
    window = _window(step)
    shape, strides = step.ranked(0, len(window)), step.ints(2) if step.op == "MaxPoolV2" else step.attr("strides")
    channels = shapes.divided(_channels(step, shape), _channels(step, tuple(window)))
    return [_image(step, shape[0], _slide(step, shape, _spatial(step, window), strides), channels)] * 2


rule("MaxPoolGrad MaxPool3DGrad", lambda step: shapes.count(step.elements(1), *_window(step)))(like(0))
rule("AvgPoolGrad AvgPool3DGrad", lambda step: shapes.count(2, step.elements(1), *_window(step)))(shape_input(0))
rule("ResizeBilinearGrad", per_input(9))(like(1))


@rule("ExtractImagePatches ExtractVolumePatches")
def _patches(step: Step) -> Outcomes:
    window = step.attr("ksizes")
    shape = step.ranked(0, len(window))
    return (shape[0], *_slide(step, shape, window[1:-1], step.attr("strides")), shapes.product([shape[-1], *window]))


def _pair(step: Step, position: int) -> list[Size]:
    return step.vector(position) if step.inputs[position].content is not None else [None, None]


@rule("ResizeNearestNeighbor")
@rule("ResizeBilinear ResizeArea ScaleAndTranslate", per_output(9))
@rule("ResizeBicubic", per_output(35))
def _resize(step: Step) -> Outcomes:
    shape = step.ranked(0, 4)
    return (shape[0], *_pair(step, 1), shape[3])


rule("CropAndResize", per_output(9))(lambda step: (step.ranked(1, 2)[0], *_pair(step, 3), step.ranked(0, 4)[3]))
rule("ImageProjectiveTransformV2 ImageProjectiveTransformV3", per_output(9))(
    lambda step: (step.ranked(0, 4)[0], *_pair(step, 2), step.ranked(0, 4)[3])
)
rule("DecodeJpeg DecodePng DecodeBmp DecodeAndCropJpeg")(lambda step: (None, None, step.attr("channels") or None))
rule("DecodeGif")(fixed((None, None, None, 3)))


@rule("SpaceToDepth DepthToSpace")
def _blocks(step: Step) -> Outcomes:
    shape, block = step.ranked(0, 4), step.attr("block_size")
    sizes, channels = _spatial(step, shape), _channels(step, shape)
    if step.op == "SpaceToDepth":
        return _image(step, shape[0], [shapes.divided(n, block) for n in sizes], channels and channels * block**2)
    return _image(step, shape[0], [n and n * block for n in sizes], shapes.divided(channels, block**2))


@rule("SpaceToBatchND BatchToSpaceND")
def _batch_blocks(step: Step) -> Outcomes:
    shape, blocks, margins = step.dims(), step.ints(1), step.vector(2)
    sizes: list[Size] = []
    for size, block, before, after in zip(shape[1:], blocks, margins[::2], margins[1::2], strict=False):
        if size is None or before is None or after is None:
            sizes.append(None)
        elif step.op == "SpaceToBatchND":
            sizes.append(shapes.divided(size + before + after, block))
        else:
            sizes.append(size * block - before - after)
    factor = shapes.count(*blocks)
    batch = shapes.product([shape[0], factor]) if step.op == "SpaceToBatchND" else shapes.divided(shape[0], factor)
    return (batch, *sizes, *shape[1 + len(blocks) :])
