"""What Keras stored about a model, beside its tensors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Config = dict[str, Any]
TOP_LEVEL_WEIGHTS = "top_level_model_weights"  # the group of an `.h5` file for weights outside any layer


class SavedLayer(NamedTuple):
    group: str  # its HDF5 path
    name: str  # its own name where that is stored, else the group's
    weights: tuple[str, ...]  # tensor names, in the order in which Keras loads them


class SavedObject(NamedTuple):
    """A layer, model or metric that a SavedModel describes."""

    path: str
    identifier: str
    metadata: Config
    node: int = 0  # in the object graph


@dataclass(frozen=True)
class KerasModel:
    """Configs come from an untrusted file: any value in them can have any JSON type.

    The layout `named` is that of `.h5`, with `layer_names` and `weight_names`. `positional` is that of `.weights.h5`
    and `.keras`, with `vars/0`, `vars/1`.
    """

    layout: Literal["named", "positional", "saved_model"]
    version: str | None = None
    backend: str | None = None
    config: Config | None = None  # with `class_name` and `config`
    training_config: Config | None = None  # `compile_config` in a `.keras` file
    layers: tuple[SavedLayer, ...] = ()  # named: top-level layers in order, weightless ones too; positional: each group
    optimizer_weights: tuple[str, ...] = ()  # named layout only, in order
    objects: tuple[SavedObject, ...] = ()
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)  # of HDF5 objects, by path
    assets: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)  # by the path below `assets/`

    @property
    def optimizer_config(self) -> Config:
        """With `class_name` and `config`, where stored."""
        training = self.training_config or {}
        stored = training.get("optimizer_config") or training.get("optimizer")
        return {"class_name": stored} if isinstance(stored, str) else stored if isinstance(stored, dict) else {}

    @property
    def optimizer_class(self) -> str:
        return str(self.optimizer_config.get("class_name")).rpartition(">")[2]


def settings(config: Config) -> Config:
    """The constructor arguments in a serialized object."""
    inner = config.get("config")
    return inner if isinstance(inner, dict) else {}
