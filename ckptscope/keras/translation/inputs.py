"""A model's input layers. Keras 3 builds a model from them as it loads, so each needs a shape."""

from __future__ import annotations

import re

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs import shapes
from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import RECURRENT_LAYERS, present_kind
from ckptscope.keras.consistency import needs_open_size
from ckptscope.keras.description import INPUT_LAYER, Layer, Model, TensorSpec
from ckptscope.keras.translation.context import Context
from ckptscope.keras.variables import is_channels_first
from ckptscope.model.wording import shape_text

_NOT_STORED = "the file does not store the shape of the input; give it with --input-shape"
_KEEP_SHAPE = re.compile(
    r"Random(Flip|Rotation|Zoom|Translation|Contrast)|Rescaling|Dropout|Masking|Gaussian.*|Activation"
)


def input_layer(context: Context, model: Model, stored: Layer, name: str, fed: TensorSpec | None) -> Layer:
    """`fed` is what a nested model gets at its first call."""
    shape, dtype = stored.input_shape, stored.dtype
    if fed and stored.is_implied and (shape is None or "float" not in (fed.dtype or "float")):
        dtype = fed.dtype or dtype
    if fed and shape is None:
        shape = fed.shape
    elif fed and fed.shape and shape and len(shape) == len(fed.shape):
        # Keras 2 only warns where the sizes differ.
        shape = (
            shape[0] and fed.shape[0],
            *(own and (other or own) for own, other in zip(shape[1:], fed.shape[1:], strict=True)),
        )
    elif fed is None and shape is None:
        shape = _from_weights(model)
        if not _is_enough(model, shape):
            raise NoExactFormError(_NOT_STORED)
        context.note("assumed", f"the input has the shape {shape_text(shape)}, which the file does not store")
    elif fed is None and needs_open_size(model):
        raise NoExactFormError(_NOT_STORED)
    shapes.check(shape or ())
    flags = {key: True for key in ("sparse", "ragged") if stored.arguments.get(key)}
    arguments = {
        "batch_shape" if context.builder.generation == 3 else "batch_input_shape": shape,
        "dtype": dtype,
        **flags,
    }
    return Layer(INPUT_LAYER, arguments, name=name, generation=context.builder.generation)


def _from_weights(model: Model) -> Shape:
    """For a Sequential that was built by its first call: the least that its first layer tells."""
    for layer in model.walk():
        kind, kernel = present_kind(layer), layer.weights.get("kernel")
        if kind == "Embedding":
            return (None, None)
        if kernel and kind == "Dense":
            return (None, kernel.shape[0])
        if kernel and kind in RECURRENT_LAYERS and len(kernel.shape) == 2:
            return (None, None, kernel.shape[0])
        if kernel and re.fullmatch("Conv[123]D", kind):
            image = [None] * (len(kernel.shape) - 2)
            return (None, kernel.shape[-2], *image) if is_channels_first(layer) else (None, *image, kernel.shape[-2])
        if (
            not isinstance(layer, Model)
            and kind not in (INPUT_LAYER, "Bidirectional")
            and not _KEEP_SHAPE.fullmatch(kind)
        ):
            break
    raise NoExactFormError(_NOT_STORED)


def _is_enough(model: Model, shape: Shape) -> bool:
    """Flattening a tensor whose sizes are open leaves the next layer nothing to build from."""
    if None not in shape[1:]:  # a Dense layer's kernel does not tell the rank, which a later model may contradict
        return all(len(layer.input_shape or ()) <= len(shape) for layer in model.walk())
    return not any(layer.kind in ("Flatten", "Reshape") or layer.kind.startswith("Locally") for layer in model.walk())
