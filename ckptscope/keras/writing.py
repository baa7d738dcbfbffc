"""A description to the config of Keras 2 or 3. The description must already be in that generation's terms."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ckptscope.keras.description import (
    INPUT_LAYER,
    OPERATOR_LAYERS,
    Call,
    Component,
    Constant,
    Layer,
    Link,
    Model,
    Training,
    map_leaves,
)
from ckptscope.keras.ordering import layers_by_depth
from ckptscope.model.keras import Config
from ckptscope.releases import KERAS_3, Keras, Release

_FIRST_WITH_INPUT_IN_SEQUENTIAL = Release(2, 3)


def model_config(model: Model, target: Keras) -> Config:
    return _Writer(target).layer(model)


def training_config(training: Training, target: Keras, is_hdf5: bool) -> Config:
    encode = _Writer(target, with_modules=not is_hdf5).value
    rest = {key: encode(getattr(training, key)) for key in ("loss", "loss_weights", "metrics", "weighted_metrics")}
    if is_hdf5:
        return {"optimizer_config": encode(training.optimizer), **rest, "sample_weight_mode": None}
    return {"optimizer": encode(training.optimizer), **rest}


class _Writer:
    def __init__(self, target: Keras, with_modules: bool = False) -> None:
        self._release, self._is_keras_3 = target.release, target.release >= KERAS_3
        # Without a module, Keras 2 takes the path of its `.h5` loader, which knows every one of its layers.
        self._with_modules = with_modules or self._is_keras_3

    def value(self, value: Any) -> Any:
        if isinstance(value, Layer):
            return self.layer(value)
        if isinstance(value, Component):
            if value.stored is not None:
                return value.stored
            return self._object(value.kind, self.value(value.arguments), value.module, value.registered_name)
        if isinstance(value, Constant):
            stored = {"class_name": "__numpy__", "config": {"value": value.value, "dtype": value.dtype}}
            return stored if self._with_modules else value.value
        if isinstance(value, Mapping):
            return {key: self.value(item) for key, item in value.items()}
        if isinstance(value, slice):
            parts = {"start": value.start, "stop": value.stop, "step": value.step}
            return {"class_name": "__slice__", "config": self.value(parts)}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return {"class_name": "__ellipsis__", "config": {}} if value is ... else value

    def _object(self, kind: str, config: Config, module: str | None, registered: str | None) -> Config:
        if not self._with_modules:
            return {"class_name": registered or kind, "config": config}
        return {"module": module, "class_name": kind, "config": config, "registered_name": registered}

    def layer(self, layer: Layer) -> Config:
        config = {"name": layer.name, **self.value(layer.arguments)}
        if not isinstance(layer, Model):
            if layer.is_custom:
                return self._object(layer.kind.rpartition(">")[2], config, None, layer.registered_name or layer.kind)
            module = layer.module or "keras.layers"
            return self._object(layer.kind, config, module, layer.kind if layer.is_operation else None)
        if not layer.is_sequential:
            kind = "Functional" if self._release >= Release(2, 3) else "Model"
            return self._object(kind, config | self._graph(layer), "keras.src.models.functional", kind)
        return self._sequential(layer, config)

    def _sequential(self, model: Model, config: Config) -> Config:
        first, *rest = model.layers
        config["layers"] = [self.layer(layer) for layer in rest]
        stored, shape = self._object("Sequential", config, "keras", None), self.value(first.input_shape)
        if shape is None:
            return stored
        if self._release >= _FIRST_WITH_INPUT_IN_SEQUENTIAL:
            config["layers"].insert(0, self.layer(first))
        else:
            config["layers"][0]["config"].update(batch_input_shape=shape, dtype=first.dtype)
        if self._is_keras_3:
            config["build_input_shape"], stored["build_config"] = shape, {"input_shape": shape}
        return stored

    def _graph(self, model: Model) -> Config:
        calls: dict[Layer, list[Call]] = defaultdict(list)
        numbers: dict[Call, int] = {}
        for call in model.calls:
            numbers[call] = len(calls[call.layer])
            calls[call.layer].append(call)

        def place(link: Link, is_end: bool = False) -> list[Any]:
            layer = link.call.layer
            if self._is_keras_3:
                is_from_one = is_end and isinstance(layer, Model) and not layer.is_sequential
            else:
                is_from_one = isinstance(layer, Model) and (
                    not layer.is_sequential or bool(layer.layers[0].input_shape)
                )
            return [layer.name, numbers[link.call] + is_from_one, link.output]

        def argument(value: Any) -> Any:
            if isinstance(value, Link):
                tensor = {"shape": list(value.shape or ()), "dtype": value.spec.dtype, "keras_history": place(value)}
                return {"class_name": "__keras_tensor__", "config": tensor} if self._is_keras_3 else place(value)
            if type(value) is tuple and self._is_keras_3:
                return {"class_name": "__tuple__", "config": [argument(item) for item in value]}
            if isinstance(value, slice):
                return self.value(map_leaves(argument, value))
            if type(value) in (list, tuple):
                return [argument(item) for item in value]
            return {key: argument(item) for key, item in value.items()} if type(value) is dict else self.value(value)

        def node(call: Call) -> Any:
            # tf_keras orders the layers by the keywords as stored, and tf.keras by the sorted ones.
            kwargs = argument(call.kwargs if self._is_keras_3 else dict(sorted(call.kwargs.items())))
            if self._is_keras_3:
                return {"args": argument(call.args), "kwargs": kwargs}
            first = map_leaves(
                lambda leaf: [
                    *(place(leaf) if isinstance(leaf, Link) else ["_CONSTANT_VALUE", -1, self.value(leaf)]),
                    kwargs,
                ],
                call.args[0],
            )
            keeps_nesting = call.layer.kind in OPERATOR_LAYERS - {"TensorFlowOpLayer"}
            return [first] if isinstance(call.args[0], Link) and not keeps_nesting else first

        def ends(nest: Any, is_end: bool) -> Any:
            places = map_leaves(lambda link: place(link, is_end), nest)
            return [places] if isinstance(nest, Link) and not self._is_keras_3 else places

        entries = [
            {
                **self.layer(layer),
                "name": layer.name,
                "inbound_nodes": [node(call) for call in calls[layer] if layer.kind != INPUT_LAYER],
            }
            for layer in layers_by_depth(model)
        ]
        return {
            "layers": entries,
            "input_layers": ends(model.inputs, False),
            "output_layers": ends(model.outputs, True),
        }
