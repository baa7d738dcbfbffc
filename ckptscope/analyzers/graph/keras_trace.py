"""Runs a Keras model on shapes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ckptscope.analyzers.graph.request import Request
from ckptscope.analyzers.graph.result import Endpoint
from ckptscope.errors import LimitError
from ckptscope.formats.dtypes import item_size
from ckptscope.graphs import shapes
from ckptscope.graphs.shapes import MaybeShape, Size
from ckptscope.graphs.tracing.rules.table import MALFORMED
from ckptscope.keras.description import INPUT_LAYER, Call, Layer, Link, Model, TensorSpec, as_shape, links
from ckptscope.keras.inference import data_inputs
from ckptscope.keras.shape_rules import apply_layer

MAX_LAYER_CALLS = 200_000  # a nested model's layers count at each of its calls


class Flow(NamedTuple):
    layer: str
    shape: MaybeShape
    dtype: str | None = None


@dataclass
class TracedLayer:
    """Its costs are those of all its calls."""

    name: str
    layer: Layer
    shape: MaybeShape = None
    flops: Size = 0
    activation_bytes: Size = 0
    inputs: dict[str, Flow] = field(default_factory=dict)


class KerasTrace:
    """It leaves the shapes that it finds in the model's calls, where operators look for them."""

    def __init__(self, model: Layer, request: Request, path: str, *, guess_lambdas: bool = False) -> None:
        self._request, self._path, self._calls_left = request, path, MAX_LAYER_CALLS
        self._trusts_stored, self._guesses_lambdas = True, guess_lambdas
        self._stored: dict[Call, MaybeShape] = {}
        self.guessed: list[str] = []
        self.layers: dict[str, TracedLayer] = {}
        self.inputs: list[Endpoint] = []
        self.conflicts: dict[str, str] = {}
        self.outputs = self._model(model, "", None) if isinstance(model, Model) and len(model.layers) > 1 else []

    def _batched(self, shape: MaybeShape) -> MaybeShape:
        shape = shapes.possible(shape)
        return (self._request.batch or 1, *shape[1:]) if shape and shape[0] is None else shape

    def _input(self, layer: Layer) -> Flow:
        declared = shapes.possible(layer.input_shape)
        shape = shapes.refined(self._request.shapes.get(layer.name, self._batched(declared)), declared)
        self._trusts_stored &= shapes.agree(shape, declared)
        self.inputs.append(Endpoint(layer.name, layer.name, layer.dtype, shape, declared))
        return Flow(layer.name, shape, layer.dtype)

    def _model(self, model: Model, prefix: str, given: list[Flow] | None) -> list[Flow]:
        results = {link.call: [flow] for link, flow in zip(links(model.inputs), given or (), strict=False)}
        following = dict(zip(model.calls, model.calls[1:], strict=False)) if model.is_sequential else {}

        def flow(link: Link) -> Flow:
            flows = results.get(link.call, [])
            return flows[link.output] if link.output < len(flows) else Flow(prefix + link.call.layer.name, None)

        for call in model.calls:
            built = as_shape(following[call].layer.built_shape) if call in following else None
            stored = self._stored.setdefault(call, Link(call).shape or built)
            if call.layer.kind != INPUT_LAYER:
                results[call] = self._call(call, prefix, {link: flow(link) for link in call.inputs}, stored)
            elif given is None:
                results[call] = [self._input(call.layer)]
            call.outputs = [TensorSpec(one.shape, one.dtype) for one in results.get(call, ())]
        return list(map(flow, links(model.outputs)))

    def _call(self, call: Call, prefix: str, flows: dict[Link, Flow], stored: MaybeShape) -> list[Flow]:
        self._calls_left -= 1
        if self._calls_left < 0:
            raise LimitError(self._path, f"its layers are called more often than the limit of {MAX_LAYER_CALLS:,}")
        layer, name = call.layer, prefix + call.layer.name
        inputs = [flows[link] for link in data_inputs(call)]
        if isinstance(layer, Model):
            return self._model(layer, name + "/", inputs)
        outputs, flops = [TensorSpec(self._batched(stored) if self._trusts_stored else None, layer.dtype)], None
        if len(flows) == 1 and inputs[0].shape is None and self._trusts_stored:
            flows = dict.fromkeys(flows, inputs[0]._replace(shape=self._batched(as_shape(layer.built_shape))))
            inputs = list(flows.values())
        known = [flow.shape for flow in inputs if flow.shape is not None]
        try:
            if known and len(known) == len(inputs):
                outcome = apply_layer(layer, known)
                outputs, flops = [TensorSpec(shape, layer.dtype) for shape in outcome.shapes], outcome.flops
        except shapes.ConflictError as error:
            self.conflicts[name] = str(error)
        except (shapes.UnknownError, *MALFORMED):
            if layer.is_operator:
                from ckptscope.keras.operators import operator_specs

                outputs = operator_specs(call) or outputs
        if self._guesses_lambdas and layer.kind == "Lambda" and outputs[0].shape is None and len(inputs) == 1:
            outputs = [TensorSpec(inputs[0].shape, layer.dtype)]
            self.guessed.append(name)
        traced = self.layers.setdefault(name, TracedLayer(name, layer))
        held = shapes.product([shapes.product(outputs[0].shape), item_size(layer.dtype)])
        traced.shape, traced.flops = outputs[0].shape, shapes.total([traced.flops, flops])
        traced.activation_bytes = shapes.total([traced.activation_bytes, held])
        traced.inputs.update((flow.layer, flow) for flow in flows.values())
        return [Flow(name, shape, dtype or layer.dtype) for shape, dtype in outputs]
