"""Operations on images with their channels last."""

from __future__ import annotations

from functools import reduce
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.operators.algebra import arithmetic, arrays
from ckptscope.keras.operators.algebra.arithmetic import add, divide, multiply, subtract
from ckptscope.keras.operators.algebra.constants import dimension, integer, integers, listed, number
from ckptscope.keras.operators.algebra.core import apply, cast, ensure_dtype
from ckptscope.keras.operators.algebra.expression import Dimension, dimensions, quotient, rank, shape_of

_MAX_RADIUS = 64


def resize(
    images: Any, size: Any, method: Any, *, half_pixel: bool, align_corners: bool = False, antialias: bool = False
) -> Any:
    """TensorFlow 2 puts pixel centres at halves. TensorFlow 1 aligns the first pixel, or both corners."""
    if method not in ("bilinear", "nearest"):
        raise NoExactFormError(f"it resizes by the method {method}, which Keras's backends do not compute alike")
    if shape_of(images) is not None and rank(images) == 3:
        options = {"half_pixel": half_pixel, "align_corners": align_corners, "antialias": antialias}
        return arrays.get_item(resize(arrays.expand_dims(images, 0), size, method, **options), 0)
    height, width = map(dimension, listed(size))
    if method == "bilinear":
        images = ensure_dtype(images, "float32")
        if antialias or (half_pixel and isinstance(height, int) and isinstance(width, int)):
            return apply("resize", images, size=integers(size), antialias=bool(antialias))
    for axis, wanted in ((2, width), (1, height)):
        present = dimensions(images)[axis]
        factor = quotient(wanted, present)
        if factor == 1:
            continue
        if method == "nearest" and isinstance(factor, int) and not align_corners and not isinstance(present, int):
            images = arrays.repeat(images, factor, axis)
        else:
            images = _resample(images, axis, present, wanted, method, half_pixel, align_corners)
    return images


def _resample(
    images: Any, axis: int, present: Dimension, wanted: Dimension, method: str, half_pixel: bool, align_corners: bool
) -> Any:
    """One axis, with the float32 arithmetic of TensorFlow's kernels, on which the choice of a pixel can hang."""
    old, new = cast(present, "float32"), cast(wanted, "float32")
    last = subtract(old, 1)
    scale = divide(last, apply("maximum", subtract(new, 1), 1)) if align_corners else divide(old, new)
    places = multiply(add(arrays.arange(wanted, dtype="float32"), 0.5 if half_pixel else 0.0), scale)

    def pixels(at: Any) -> Any:
        return arrays.take(images, arithmetic.clip(at, 0.0, last), axis)

    if method == "nearest":
        return pixels(apply("floor", add(places, 0.5) if align_corners else places))
    places = subtract(places, 0.5) if half_pixel else places
    below = apply("floor", places)
    share = arrays.get_item(subtract(places, below), [slice(None), *[None] * (3 - axis)])
    low = pixels(below)
    return add(low, multiply(subtract(pixels(apply("ceil", places)), low), share))


def channels_last(data_format: Any) -> None:
    if data_format not in (None, "NHWC", "channels_last"):
        raise NoExactFormError("it works on images with their channels first")


def move_blocks(name: str, input: Any, block_size: Any, data_format: Any = None) -> Any:
    channels_last(data_format)
    return apply(name, input, block_size=integer(block_size))


def pool(name: str, input: Any, ksize: Any, strides: Any, padding: str, data_format: Any = None) -> Any:
    if rank(input) == 3 and data_format in (None, "NWC", "channels_last"):
        size, steps = ([1, integers(sizes)[len(integers(sizes)) // 2]] for sizes in (ksize, strides or ksize))
        return arrays.squeeze(pool(name, arrays.expand_dims(input, 1), size, steps, padding), 1)
    channels_last(data_format)
    if rank(input) != 4 or padding.lower() not in ("same", "valid"):
        raise NoExactFormError("it pools something other than a batch of images")
    window = {"pool_size": _sides(ksize), "strides": _sides(ksize if strides is None else strides)}
    return apply(name, input, **window, padding=padding.lower(), data_format="channels_last")


def _sides(sizes: Any) -> list[int]:
    match integers(sizes):
        case [side]:
            return [side, side]
        case [height, width] | [1, height, width, 1]:
            return [height, width]
    raise NoExactFormError("it pools across examples or channels")


def to_grayscale(images: Any, weights: tuple[float, ...] = (0.2989, 0.587, 0.114)) -> Any:
    if arithmetic.is_whole(images):
        raise NoExactFormError("it turns an image of integers to grey")
    return arithmetic.reduce("sum", multiply(images, weights), -1, True)


def standardize(image: Any) -> Any:
    x, axes = arithmetic.as_float(image), [-3, -2, -1]
    floor = apply("rsqrt", cast(arithmetic.reduce("prod", arrays.shape(x)[-3:]), "float32"))
    deviation = apply("maximum", arithmetic.deviation(x, axes, True), floor)
    return divide(subtract(x, arithmetic.reduce("mean", x, axes, True)), deviation)


def local_response_normalization(
    input: Any, depth_radius: Any = 5, bias: Any = 1, alpha: Any = 1, beta: Any = 0.5
) -> Any:
    radius = integer(depth_radius)
    if radius > _MAX_RADIUS:
        raise NoExactFormError(f"it normalizes over a radius past the limit of {_MAX_RADIUS}")
    squares = arrays.pad(apply("square", input), [[0, 0]] * 3 + [[radius, radius]])
    windows = (arrays.along(squares, -1, slice(start, start - 2 * radius or None)) for start in range(2 * radius + 1))
    return multiply(input, apply("power", add(multiply(reduce(add, windows), alpha), bias), -number(beta)))


def imagenet_input(x: Any, data_format: Any = None, mode: str = "caffe") -> Any:
    """`preprocess_input` of `keras.applications.imagenet_utils`."""
    x = arithmetic.as_float(x)
    if mode == "tf":
        return subtract(divide(x, 127.5), 1.0)
    # Without the argument it follows a setting of the machine, which the shape gives away.
    channels_last(data_format or ("channels_last" if dimensions(x)[-1] == 3 else "channels_first"))
    if mode == "torch":
        return divide(subtract(divide(x, 255.0), [0.485, 0.456, 0.406]), [0.229, 0.224, 0.225])
    return subtract(arrays.flip(x, -1), [103.939, 116.779, 123.68])
