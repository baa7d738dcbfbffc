"""The variables of the saved file, or those of the model that receives them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from ckptscope.errors import UnsupportedError
from ckptscope.formats.dtypes import Shape
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import KerasModel
from ckptscope.model.object_graph import OBJECT_GRAPH_KEY, ObjectGraph, readable_key
from ckptscope.model.tensor import Tensor

Layout = Literal["names", "objects", "named", "positional"]
ANY_SHAPE: Shape = (None,)  # of a variable that takes whatever is assigned to it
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
        """Before Keras 2.15, the layers of a `.keras` or `.weights.h5` file lay under another group."""
        layers = self.keras.layers if self.keras else ()
        return any(layer.group.startswith("_layer_checkpoint_dependencies") for layer in layers)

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
    return VariableSet(artifact.path, variables, artifact.object_graph, artifact.keras, configs)


def is_essential(tensor: Tensor) -> bool:
    """Whether the model's output depends on it."""
    return tensor.role == "weight" or tensor.purpose in _STATISTICS


def path_of(key: str) -> list[str]:
    return readable_key(key).split("/")


def natural(name: str) -> list[tuple[str, int]]:
    """A sort key that puts `dense/bias` before `dense_2/bias`, and that before `dense_10/bias`."""
    return [(text.rstrip("_"), int(digits or -1)) for text, digits in re.findall(r"([^\d/]*)(\d{0,18})/?", name)]


def unnumbered(name: str) -> str:
    """Without the suffixes that TensorFlow adds to keep names apart."""
    return re.sub(r"_\d+(?=/|$)", "", name)
