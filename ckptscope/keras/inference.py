"""The shapes and dtypes that a call gives, from those that it gets."""

from __future__ import annotations

from collections.abc import Callable

from ckptscope.graphs import shapes
from ckptscope.graphs.tracing.rules.table import MALFORMED
from ckptscope.keras.classes import LOOKUP_LAYERS
from ckptscope.keras.description import INPUT_LAYER, Call, Layer, Link, Model, TensorSpec, links
from ckptscope.keras.shape_rules import apply_layer

_ENCODERS = {*LOOKUP_LAYERS, "Hashing", "Discretization", "CategoryEncoding", "HashedCrossing"}


def data_inputs(call: Call) -> list[Link]:
    """The inputs that decide the output's shape, in the order of the layer's signature."""
    if call.layer.kind == "MultiHeadAttention":
        return links([call.args, call.kwargs.get("query"), call.kwargs.get("value")])[:2]
    return links(call.args) or call.inputs


def output_specs(call: Call, spec_of: Callable[[Link], TensorSpec] = lambda link: link.spec) -> list[TensorSpec]:
    """Raises ConflictError where Keras would refuse the shapes. What no rule knows stays as the call has it."""
    if call.layer.kind == INPUT_LAYER:
        return [TensorSpec(shapes.possible(call.layer.input_shape), call.layer.dtype)]
    return _layer_specs(call.layer, [spec_of(link) for link in data_inputs(call)]) or call.outputs


def _layer_specs(layer: Layer, given: list[TensorSpec]) -> list[TensorSpec]:
    if isinstance(layer, Model):
        return _model_specs(layer, given)
    if layer.is_custom or layer.is_operation or not given:
        return []
    if layer.kind in _ENCODERS:
        return [_encoded(layer, given[0])]
    known = [spec.shape for spec in given if spec.shape is not None]
    if len(known) < len(given):
        return []
    if layer.kind == "TimeDistributed" and len(known[0]) > 2 and layer.children:
        step = TensorSpec((known[0][0], *known[0][2:]), given[0].dtype)
        inner = _layer_specs(layer.children[0], [step])
        return [spec._replace(shape=spec.shape and (*known[0][:2], *spec.shape[1:])) for spec in inner]
    try:
        outputs = apply_layer(layer, known).shapes
    except (shapes.UnknownError, *MALFORMED):
        return []
    # A layer casts floats to its own dtype, and one that only moves values leaves integers as they are.
    moves = not layer.weights and not layer.children and layer.kind not in ("Rescaling", "Resizing", "Normalization")
    dtype = given[0].dtype if moves and "float" not in (given[0].dtype or "float") else layer.dtype
    return [TensorSpec(shape, dtype) for shape in outputs]


def _model_specs(model: Model, given: list[TensorSpec]) -> list[TensorSpec]:
    results = {
        link.call: [TensorSpec(shapes.refined(spec.shape, link.shape), link.spec.dtype)]
        for link, spec in zip(links(model.inputs), given, strict=False)
    }

    def spec_of(link: Link) -> TensorSpec:
        outputs = results.get(link.call, [])
        return outputs[link.output] if link.output < len(outputs) else TensorSpec()

    for call in model.calls:
        if call not in results:
            results[call] = output_specs(call, spec_of)
    return [spec_of(link) for link in links(model.outputs)]


def _encoded(layer: Layer, given: TensorSpec) -> TensorSpec:
    mode, shape = layer.arguments.get("output_mode", "int"), given.shape
    if mode == "int":
        dtype = "string" if layer.arguments.get("invert") and layer.kind == "StringLookup" else "int64"
        if layer.kind == "TextVectorization" and shape:
            shape = (shape[0], layer.arguments.get("output_sequence_length"))
        return TensorSpec(shape, dtype)
    width = layer.arguments.get("num_tokens") if layer.kind == "CategoryEncoding" else None
    if shape and mode == "one_hot" and shape[-1] != 1:
        return TensorSpec((*shape, width), "float32")
    return TensorSpec(shape and (*shape[: max(len(shape) - 1, layer.kind == "TextVectorization")], width), "float32")
