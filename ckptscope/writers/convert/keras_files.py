"""A planned Keras model as the contents of a `.keras` or `.h5` file."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ckptscope.keras.classes import LOOKUP_LAYERS
from ckptscope.keras.conversion import KerasPlan, KerasTarget
from ckptscope.keras.description import INPUT_LAYER, Layer, Model
from ckptscope.keras.groups import groups_of, holder_of, listed_children
from ckptscope.keras.ordering import hdf5_order
from ckptscope.keras.variables import variables_of
from ckptscope.keras.weight import Weight
from ckptscope.keras.writing import model_config, training_config
from ckptscope.model.tensor import Tensor
from ckptscope.readers.keras_zip import WEIGHTS
from ckptscope.releases import KERAS_3, Keras, Release
from ckptscope.writers.contents import ComputedValues, Contents, Hdf5Outline
from ckptscope.writers.formats.hdf5 import stream_hdf5, write_hdf5
from ckptscope.writers.formats.zip_archive import write_members
from ckptscope.writers.meter import Meter

_OWN_NUMBERS = {Release(1, 12): "2.1.6-tf", Release(2, 2): "2.3.0-tf", Release(2, 3): "2.4.0"}


class KerasContents(Contents):
    def __init__(self, plan: KerasPlan, model: Model, target: KerasTarget) -> None:
        super().__init__(plan.source.artifact, {})
        self.target, self._attributes = target, dict[str, dict[str, Any]]()
        self.outline = Hdf5Outline(self._attributes, {})
        self._config = model_config(model, target.keras)
        self._training = plan.training and training_config(plan.training, target.keras, target.is_hdf5)
        if target.is_hdf5:
            self._lay_out_by_layer(model, plan.optimizer_variables)
        else:
            self._lay_out_by_group(model, plan.optimizer_variables)

    def _add(self, name: str, weight: Weight) -> None:
        def chunks() -> Iterator[bytes]:
            return weight.sources[0].chunks() if weight.is_unchanged else (piece.tobytes() for piece in weight.arrays())

        self.tensors[name] = Tensor(name, weight.dtype, weight.shape, (), ComputedValues(self.artifact.path, chunks))

    def _lay_out_by_group(self, model: Model, optimizer: list[Weight]) -> None:
        for group, layer in groups_of(model):
            if layer.kind != INPUT_LAYER:
                self._attributes[f"{group}vars"] = {"name": layer.name}
            if layer.kind in LOOKUP_LAYERS:
                inner = ["_lookup_layer/"] if layer.kind == "TextVectorization" else []
                for home in ("", *inner) if "idf_weights" in layer.weights else ():
                    self._add(f"{group}{home}vars/idf_weights", layer.weights["idf_weights"])
                continue
            counts: Counter[str] = Counter()
            if layer.kind == "SpectralNormalization" and not layer.is_custom:
                self._add(f"{group}vars/0", next(iter(layer.children[0].weights.values())))
                counts[""] += 1
            for name in _weight_names(layer):
                holder = holder_of(layer, name, model.generation)
                self._add(f"{group}{holder and holder + '/'}vars/{counts[holder]}", layer.weights[name])
                counts[holder] += 1
        for number, weight in enumerate(optimizer):
            self._add(f"optimizer/vars/{number}", weight)

    def _lay_out_by_layer(self, model: Model, optimizer: list[Weight]) -> None:
        stamps = {"keras_version": version_of(self.target.keras), "backend": "tensorflow"}
        layers = listed_children(model)[1]
        self._attributes[""] = {**stamps, "model_config": json.dumps(self._config)}
        self._attributes["model_weights"] = {**stamps, "layer_names": [layer.name for layer in layers]}
        for layer in layers:
            named: dict[str, Weight] = {}
            for owner, variable, _ in hdf5_order(layer):
                name = f"{owner.name}/{variable.name}".replace("?", "sublayer")
                named[f"{name}_{len(named)}:0" if f"{name}:0" in named else f"{name}:0"] = owner.weights[variable.name]
            self._add_listed(f"model_weights/{layer.name}", named)
        if self._training:
            self._attributes[""]["training_config"] = json.dumps(self._training)
        if optimizer:
            self._add_listed("optimizer_weights", {f"optimizer/{n}:0": weight for n, weight in enumerate(optimizer)})

    def _add_listed(self, group: str, named: dict[str, Weight]) -> None:
        self._attributes[group] = {"weight_names": list(named)}
        for name, weight in named.items():
            self._add(f"{group}/{name}", weight)

    def write(self, path: Path, meter: Meter) -> None:
        if self.target.is_hdf5:
            write_hdf5(self, None, path, meter)
            return
        config = self._config
        if self.target.keras.release < KERAS_3:
            config = {**config, "module": "keras", "class_name": config["class_name"].replace("Functional", "Model")}
        side = {
            "metadata.json": {"keras_version": version_of(self.target.keras)},
            "config.json": {**config, "compile_config": self._training} if self._training else config,
        }
        weights = stream_hdf5(self, path.with_name(path.name + ".h5"), meter)
        members = [(name, 0, [json.dumps(content).encode()]) for name, content in side.items()]
        write_members(path, [*members, (WEIGHTS, *weights)])


def _weight_names(layer: Layer) -> list[str]:
    variables = variables_of(layer)
    return list(layer.weights) if variables is None else [variable.name for variable in variables]


def version_of(keras: Keras) -> str:
    """As that Keras stamps its files."""
    return _OWN_NUMBERS.get(keras.release, "2.2.4-tf" if keras.release < Release(2, 2) else f"{keras.release}.0")
