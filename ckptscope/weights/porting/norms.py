"""The layers that only scale and shift each channel, which a converter may fold into a neighbour."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ckptscope.keras.reading import read_model
from ckptscope.model.artifact import Artifact
from ckptscope.weights.porting.source import SourceWeight
from ckptscope.weights.streams import Array

INITIAL = {"gamma": 1.0, "beta": 0.0, "mean": 0.0, "variance": 1.0, "bias": 0.0}
_USUAL_EPSILONS = (1e-3, 1e-5, 1.001e-5, 1e-4, 2e-5, 1e-6)
_USUAL_RESCALINGS = ((1 / 255, 0.0), (1 / 127.5, 0.0), (1 / 127.5, -1.0))
_LEAST_FUSED_EPSILON = 1.001e-5  # TensorFlow's fused op raises a smaller one to this


class Settings(NamedTuple):
    """The numbers that a config states and no weight holds. Without a config, the usual ones are tried."""

    epsilons: tuple[float, ...] = _USUAL_EPSILONS
    rescalings: tuple[tuple[float, float], ...] = _USUAL_RESCALINGS

    @classmethod
    def of(cls, artifact: Artifact) -> Settings:
        model = artifact.keras and read_model(artifact.keras, artifact.path)
        layers = list(model.walk()) if model else []
        if not layers[1:] or any(layer.is_custom for layer in layers):
            return cls()
        stated = [layer.get("epsilon") for layer in layers if "BatchNorm" in layer.kind]
        epsilons = [
            e for value in stated if isinstance(value, float) for e in (value, max(value, _LEAST_FUSED_EPSILON))
        ]
        pairs = [(layer.get("scale"), layer.get("offset", 0.0)) for layer in layers if layer.kind == "Rescaling"]
        rescalings = [pair for pair in pairs if all(type(n) in (int, float) and abs(n) < 1e30 for n in pair)]
        # Arithmetic on the input, as `preprocess_input` does it, is no layer of its own kind.
        return cls(
            tuple(dict.fromkeys(epsilons)) or _USUAL_EPSILONS, tuple(dict.fromkeys(rescalings)) or _USUAL_RESCALINGS
        )


@dataclass(eq=False)
class Norm:
    members: dict[str, SourceWeight]  # some of gamma, beta, mean and variance
    epsilons: tuple[float, ...]
    replaced: dict[SourceWeight, Array] = field(default_factory=dict)  # by the values that the port has for them

    @property
    def size(self) -> int:
        return next(iter(self.members.values())).size

    def having(self, *variables: str) -> list[SourceWeight]:
        return [self.members[variable] for variable in variables if variable in self.members]

    def values(self, variable: str, reset: Collection[SourceWeight] = ()) -> Array:
        weight = self.members.get(variable)
        if not weight or weight in reset:
            return np.full(self.size, INITIAL[variable])
        return self.replaced.get(weight, weight.read()).astype("f8")

    def affines(self, reset: tuple[SourceWeight, ...] = ()) -> Iterator[Affine]:
        """One for each epsilon. Those in `reset` are taken at their initial values."""
        name = f"{next(iter(self.members.values())).scope.rstrip('/._')} folded in"
        for epsilon in self.epsilons:
            deviation = np.maximum(np.sqrt(self.values("variance", reset) + epsilon), 1e-7)
            words = f"{name} (epsilon {epsilon:g})" if epsilon else name
            yield Affine(self.values("gamma", reset) / deviation, words, self, reset=reset)


@dataclass(eq=False)
class Affine:
    """`x * scale + shift`"""

    scale: Array
    words: str
    norm: Norm | None = None
    offset: float = 0.0  # the shift, without a norm
    reset: tuple[SourceWeight, ...] = ()
    is_fitted: bool = False  # the scale is what the port has, and is not what the source gives

    def terms(self, reset: Collection[SourceWeight] = ()) -> tuple[Array, Array]:
        """The shift is their sum."""
        if not self.norm:
            return np.full(1, self.offset), np.zeros(1)
        return self.norm.values("beta", reset), -self.norm.values("mean", reset) * self.scale


def rescaling(scale: float, offset: float = 0.0) -> Affine:
    return Affine(np.full(1, float(scale)), f"a factor of {scale:.4g} folded in", offset=offset)


def subsets(weights: Iterable[SourceWeight]) -> Iterator[tuple[SourceWeight, ...]]:
    """The smallest first, without the empty one."""
    listed = list(weights)
    return (subset for count in range(1, len(listed) + 1) for subset in combinations(listed, count))


def norms_of(weights: Iterable[SourceWeight], settings: Settings) -> Iterator[Norm]:
    for layer in {weight.scope: weight.layer for weight in weights}.values():
        if not all(weight.is_vector and weight.size == layer[0].size for weight in layer):
            continue
        members = {{"kernel": "gamma", "bias": "beta"}.get(w.variable, w.variable): w for w in layer}
        # A `.keras` file does not name the one weight of a layer without scale or centre.
        if "gamma" in members and "beta" not in members and members["gamma"].read().mean() < 0.5:
            members["beta"] = members.pop("gamma")
        if len(members) == len(layer) > 1 and "" not in members:
            has_epsilon = "variance" in members and members["variance"].tensor.purpose != "statistic"
            yield Norm(
                members,
                (*settings.epsilons, *(() if members.keys() - {"mean", "variance"} else (0,))) if has_epsilon else (0,),
            )
