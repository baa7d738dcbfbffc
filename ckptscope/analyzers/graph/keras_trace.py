"""Runs a Keras config on shapes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ckptscope.analyzers.graph import keras_config as stored
from ckptscope.analyzers.graph import shapes
from ckptscope.analyzers.graph.keras_config import Link
from ckptscope.analyzers.graph.keras_rules import apply_layer
from ckptscope.analyzers.graph.request import Request
from ckptscope.analyzers.graph.result import Endpoint
from ckptscope.analyzers.graph.rules.table import MALFORMED
from ckptscope.analyzers.graph.shapes import MaybeShape, Size
from ckptscope.errors import LimitError
from ckptscope.formats.dtypes import item_size
from ckptscope.model.keras import Config, child_layers, settings

MAX_LAYER_CALLS = 200_000  # a nested model's layers count at each of its calls


class Flow(NamedTuple):
    layer: str
    shape: MaybeShape
    dtype: str | None = None


@dataclass
class TracedLayer:
    """Its costs are those of all its calls."""

    name: str
    config: Config
    shape: MaybeShape = None
    flops: Size = 0
    activation_bytes: Size = 0
    inputs: dict[str, Flow] = field(default_factory=dict)


def _in_order(layers: list[Config], first_call: dict[str, int]) -> Iterator[tuple[Config, int, list[Link]]]:
    """Each call after those that feed it. A shared layer is listed once, before what feeds its later calls."""
    work = [
        (layer, first_call[stored.layer_name(layer)] + number, links)
        for layer in layers
        for number, links in enumerate(stored.calls(layer) or [[]])
    ]
    known = {(stored.layer_name(layer), number) for layer, number, _ in work}
    done: set[tuple[str, int]] = set()
    waiting = defaultdict(list)
    work.reverse()
    while work:
        call = work.pop()
        lacking = next((link[:2] for link in call[2] if link[:2] in known and link[:2] not in done), None)
        if lacking:
            waiting[lacking].append(call)
        else:
            done.add(key := (stored.layer_name(call[0]), call[1]))
            work += reversed(waiting.pop(key, []))
            yield call
    yield from (call for stuck in waiting.values() for call in stuck)


class KerasTrace:
    def __init__(self, config: Config, request: Request, path: str, *, guess_lambdas: bool = False) -> None:
        self._request, self._path, self._calls_left = request, path, MAX_LAYER_CALLS
        self._trusts_stored, self._guesses_lambdas = True, guess_lambdas
        self.guessed: list[str] = []
        self.layers: dict[str, TracedLayer] = {}
        self.inputs: list[Endpoint] = []
        self.conflicts: dict[str, str] = {}
        self.outputs = self._model(config, "", None)

    def _batched(self, shape: MaybeShape) -> MaybeShape:
        return (self._request.batch or 1, *shape[1:]) if shape and shape[0] is None else shape

    def _input(self, name: str, layer: Config, declared: MaybeShape) -> Flow:
        shape = shapes.refined(self._request.shapes.get(name, self._batched(declared)), declared)
        self._trusts_stored &= shapes.agree(shape, declared)
        self.inputs.append(Endpoint(name, name, stored.dtype_of(layer), shape, declared))
        return Flow(name, shape, stored.dtype_of(layer))

    def _model(self, model: Config, prefix: str, given: list[Flow] | None) -> list[Flow]:
        layers = child_layers(model)
        if "output_layers" in settings(model):
            return self._functional(model, layers, prefix, given)
        if given is None and layers:
            first, name = layers[0], stored.layer_name(layers[0])
            declared = stored.input_shape(first) or stored.built_shape(model)
            declared = declared or stored.stored_shape(settings(model).get("build_input_shape"))
            given = [self._input(name if first.get("class_name") == "InputLayer" else f"{name}_input", first, declared)]
        flows = given or []
        for layer, following in zip(layers, [*layers[1:], {}], strict=False):
            if layer.get("class_name") != "InputLayer":
                flows = self._call(layer, prefix, flows, stored.built_shape(following))
        return flows

    def _functional(self, model: Config, layers: list[Config], prefix: str, given: list[Flow] | None) -> list[Flow]:
        entries = [link.layer for link in stored.links(settings(model).get("input_layers"))]
        results = {(name, 0): [flow] for name, flow in zip(entries, given or (), strict=False)}
        ends = list(stored.links(settings(model)["output_layers"]))
        used = [*ends, *(link for layer in layers for call in stored.calls(layer) for link in call)]
        hints = {link[:2]: link.shape for link in used if link.shape is not None and not link.output}
        # Keras 2 counts a nested model's own construction as its call 0.
        zeroth = {link.layer for link in used if not link.call}
        first_call = {
            (name := stored.layer_name(layer)): int(bool(child_layers(layer)) and name not in zeroth)
            for layer in layers
        }

        def flow(link: Link) -> Flow:
            flows = results.get(link[:2], [])
            return flows[link.output] if 0 <= link.output < len(flows) else Flow(prefix + link.layer, None)

        for layer, number, links in _in_order(layers, first_call):
            key = stored.layer_name(layer), number
            if layer.get("class_name") != "InputLayer":
                results[key] = self._call(layer, prefix, list(map(flow, links)), hints.get(key))
            elif given is None:
                results[key] = [self._input(key[0], layer, stored.input_shape(layer))]
        return list(map(flow, ends))

    def _call(self, layer: Config, prefix: str, inputs: list[Flow], hint: MaybeShape) -> list[Flow]:
        self._calls_left -= 1
        if self._calls_left < 0:
            raise LimitError(self._path, f"its layers are called more often than the limit of {MAX_LAYER_CALLS:,}")
        name = prefix + stored.layer_name(layer)
        if child_layers(layer):
            return self._model(layer, name + "/", inputs)
        outputs: list[MaybeShape] = [self._batched(hint) if self._trusts_stored else None]
        flops = None
        if len(inputs) == 1 and inputs[0].shape is None and self._trusts_stored:
            inputs = [inputs[0]._replace(shape=self._batched(stored.built_shape(layer)))]
        if self._guesses_lambdas and layer.get("class_name") == "Lambda" and outputs[0] is None and len(inputs) == 1:
            outputs = [inputs[0].shape]
            self.guessed.append(name)
        known = [flow.shape for flow in inputs if flow.shape is not None]
        try:
            if known and len(known) == len(inputs):
                outcome = apply_layer(layer, known)
                outputs, flops = list(outcome.shapes), outcome.flops
        except shapes.ConflictError as error:
            self.conflicts[name] = str(error)
        except (shapes.UnknownError, *MALFORMED):
            pass
        traced, dtype = self.layers.setdefault(name, TracedLayer(name, layer)), stored.dtype_of(layer)
        held = shapes.product([shapes.product(outputs[0]), item_size(dtype)])
        traced.shape, traced.flops = outputs[0], shapes.total([traced.flops, flops])
        traced.activation_bytes = shapes.total([traced.activation_bytes, held])
        traced.inputs.update((flow.layer, flow) for flow in inputs)
        return [Flow(name, shape, dtype) for shape in outputs]
