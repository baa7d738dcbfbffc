"""A Keras model beside its conversion.

The generations compute some things differently, so the same model has other layers and other weights in each. The two
are compared once one is in the other's terms.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ckptscope.analyzers.diff.configs import compare_models, described_model
from ckptscope.analyzers.diff.scope import Scope
from ckptscope.errors import CkptscopeError
from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.conversion import KerasTarget, plan_conversion
from ckptscope.keras.description import Layer, Model
from ckptscope.keras.reading import read_layer
from ckptscope.keras.weight import Weight
from ckptscope.keras.writing import model_config
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor
from ckptscope.releases import KERAS_3, Keras, Release, all_kerases, keras
from ckptscope.weights.matching import WeightSet


@dataclass(frozen=True)
class _Converted:
    path: str
    weight: Weight

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        return (piece.tobytes() for piece in self.weight.arrays())


def _writer_of(copy: Artifact, generation: int) -> Keras | None:
    release = Release.of(copy.producer)
    if generation == 3:
        return (release and release >= KERAS_3 and keras(release)) or all_kerases()[-1]
    return (release and release > Release(2, 4) and keras(release)) or keras(Release(2, 3))


def as_converted(source: Artifact, copy: Artifact) -> tuple[WeightSet, WeightSet] | None:
    """Their weights, under the keys of `copy`. None unless that has the structure that `convert` gives `source`."""
    model = described_model(copy)
    if not isinstance(model, Model) or not copy.keras or not (target := _writer_of(copy, model.generation)):
        return None
    try:
        planned = plan_conversion(source, KerasTarget(target, copy.keras.layout == "named")).model
        if planned is None or attach_weights(model, copy):
            return None
    except CkptscopeError:
        return None
    written = read_layer(json.loads(json.dumps(model_config(planned, target))), model.generation)
    if compare_models(written, model, Scope(()), same_writer=False).changes:
        return None
    made: dict[tuple[str, str], list[Weight]] = defaultdict(list)  # names repeat in nested models
    for layer, name, weight in _weights(planned):
        made[layer.name, name].append(weight)
    olds, news = [], []
    for layer, name, weight in _weights(model):
        if not made[layer.name, name]:
            return None
        own = made[layer.name, name].pop(0)
        news.append(stored := weight.sources[0])
        olds.append(replace(stored, dtype=own.dtype, shape=own.shape, pieces=(), source=_Converted(source.path, own)))
    return WeightSet(olds, "converted"), WeightSet(news, "converted")


def _weights(model: Layer) -> Iterator[tuple[Layer, str, Weight]]:
    """Without the vocabularies, which a conversion puts into the config."""
    return ((x, name, weight) for x in model.walk() for name, weight in x.weights.items() if name != "vocabulary")
