"""The variables of the saved file, or those of the model that receives them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ckptscope.errors import UnsupportedError
from ckptscope.formats.dtypes import Shape
from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.description import Layer, Model
from ckptscope.keras.reading import read_model
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import KerasModel
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY, ObjectGraph, readable_key
from ckptscope.model.tensor import Tensor

Layout = Literal["names", "objects", "named", "positional"]
ANY_SHAPE: Shape = (None,)  # of a variable that takes whatever is assigned to it
EARLY_GROUP = "_layer_checkpoint_dependencies"  # where the layers lay before Keras 2.15
_STATISTICS = ("moving_mean", "moving_variance", "statistic", "table")
_KERAS_3_EDGES = frozenset({"_inbound_nodes", "_functional", "_operations", "_kernel", "_embeddings", "_all_variables"})
_KERAS_2_EDGES = frozenset({"layer-0", "layer_with_weights-0", "keras_api", "kernel", "embeddings"})


@dataclass(frozen=True)
class _NoValues:
    path: str

    def stream(self, tensor: Tensor) -> Iterator[bytes]:
        raise UnsupportedError(self.path, f"declares {tensor.name}, but holds no values for it")


def declared(path: str, key: str, dtype: str, shape: Shape) -> Tensor:
    """A variable that a graph asks for."""
    return Tensor(key, dtype, shape, (), _NoValues(path))


@dataclass(eq=False)
class VariableSet:
    path: str
    variables: dict[str, Tensor]
    graph: ObjectGraph | None = None
    keras: KerasModel | None = None
    configs: dict[str, Tensor] = field(default_factory=dict)  # what 1.12 and 1.13 store beside the variables
    resources: frozenset[str] = frozenset()  # whole resource variables, whose shapes a Saver never checks
    artifact: Artifact | None = None  # that holds the variables
    # Only live objects have these.
    unbuilt: tuple[str, ...] = ()  # layers that have not made their variables yet
    opaque: frozenset[int] = frozenset()  # nodes with state that is no variable: tables and iterators

    @property
    def layout(self) -> Layout:
        if self.keras and self.keras.layout != "saved_model":
            return self.keras.layout
        return "objects" if self.graph else "names"

    @cached_property
    def own_names(self) -> dict[str, str]:
        """By key, the name that each variable had in its program. It may repeat."""
        names = {key: tensor.label for key, tensor in self.variables.items()}
        if not self.graph:
            return names
        for node in self.graph.nodes:
            if (attribute := node.variable) and attribute.key in names:
                names[attribute.key] = attribute.full_name or names[attribute.key]
        return names

    @cached_property
    def config(self) -> Layer | None:
        return read_model(self.keras, self.path) if self.keras else None

    @cached_property
    def nested_models(self) -> set[str]:
        return {layer.name for layer in (self.config.children if self.config else ()) if isinstance(layer, Model)}

    @cached_property
    def attach_faults(self) -> list[str]:
        """Asking gives the layers of `config` their weights."""
        if not (isinstance(self.config, Model) and self.artifact):
            return ["no config lists its layers"]
        return attach_weights(
            self.config, replace(self.artifact, keras=self.keras, load_tensors=lambda: self.variables)
        )

    @cached_property
    def description(self) -> Model | None:
        """The config, with its weights, where every weight has its place in it."""
        if not isinstance(self.config, Model) or self.attach_faults:
            return None
        placed = {weight.sources[0].name for x in self.config.walk() for weight in x.weights.values() if weight.sources}
        return self.config if all(tensor.name in placed for tensor in self.weights) else None

    @cached_property
    def names_its_groups(self) -> bool:
        """Keras 3 stores each layer's name with its variables, and Keras 2 only in the config."""
        return self.keras is not None and any("name" in own for own in self.keras.attributes.values())

    @property
    def stores_layer_names(self) -> bool:
        return self.layout != "positional" or self.names_its_groups or self.description is not None

    @cached_property
    def keras_generation(self) -> Literal[2, 3] | None:
        """Whether Keras 3 or an older one wrote it, where that shows."""
        if self.keras and self.keras.version:
            return 3 if self.keras.version.startswith("3") else 2
        if self.keras and self.layout == "positional":
            return 2 if self.has_early_groups else 3 if "name" in self.keras.attributes.get("vars", ()) else None
        edges = {name for node in self.graph.nodes for name in node.children} if self.graph else set()
        return 3 if edges & _KERAS_3_EDGES else 2 if edges & _KERAS_2_EDGES else None

    @property
    def has_early_groups(self) -> bool:
        layers = self.keras.layers if self.keras else ()
        return any(layer.group.startswith(EARLY_GROUP) for layer in layers)

    @property
    def is_flat_export(self) -> bool:
        """`model.export` of Keras 3 keeps a list of the variables, and nothing of the layers."""
        return bool(self.graph and self.graph.nodes and "_all_variables" in self.graph.nodes[0].children)

    @property
    def weights(self) -> list[Tensor]:
        return [tensor for tensor in self.variables.values() if tensor.role == "weight"]


def stored_variables(artifact: Artifact) -> VariableSet:
    """The variables whose values the artifact holds."""
    tensors = {} if artifact.format.holds_constants else artifact.tensors
    configs = {key: tensor for key, tensor in tensors.items() if tensor.purpose == "config"}
    variables = {key: tensor for key, tensor in tensors.items() if key not in configs and key != OBJECT_GRAPH_KEY}
    return VariableSet(artifact.path, variables, artifact.object_graph, artifact.keras, configs, artifact=artifact)


def is_essential(tensor: Tensor) -> bool:
    """Whether the model's output depends on it."""
    return tensor.role == "weight" or tensor.purpose in _STATISTICS


def path_of(key: str) -> list[str]:
    return readable_key(key).split("/")
