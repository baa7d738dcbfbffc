"""The caller's own Keras model, module, checkpoint or graph as the model side of an audit. Nothing in it changes."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ckptscope.analyzers.audit.variable_set import VariableSet, stored_variables
from ckptscope.errors import UsageError
from ckptscope.live.trackables import trackable_side
from ckptscope.live.variables import describe, is_variable, own_name, tensor_of
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import TOP_LEVEL_WEIGHTS, Config, KerasModel, SavedLayer
from ckptscope.model.tensor import Tensor
from ckptscope.readers.opening import open_path
from ckptscope.readers.roles import keras_files, named

_ACCEPTED = (
    "a path, a Keras model, a tf.Module, a tf.train.Checkpoint, a graph, a session, or a list or dict of variables"
)


@contextmanager
def live_side(model: Any, saved: Artifact) -> Iterator[VariableSet]:
    """`model` as the loader of `saved` would see it. Its values can be read until the block ends."""
    layout = saved.keras.layout if saved.keras else None
    if layout not in ("named", "positional"):
        yield _tensorflow_side(model)
    elif not hasattr(model, "load_weights"):
        raise UsageError(
            saved.path, f"is a Keras file, which only a Keras model can load, and {describe(model)} is none"
        )
    elif layout == "named" or not model.built:
        yield _layered_side(model, layout, saved)
    else:
        # Only Keras knows the path that it gives each layer, and saving is its public way to tell.
        with tempfile.TemporaryDirectory() as folder:
            model.save_weights(path := os.path.join(folder, "model.weights.h5"))
            side = stored_variables(open_path(path))
            keras = side.keras and replace(side.keras, version=_version(model), config=_config(model))
            yield replace(side, path=describe(model), keras=keras, unbuilt=_unbuilt(model))


def _tensorflow_side(model: Any) -> VariableSet:
    if "tensorflow" in sys.modules:
        import tensorflow as tf

        v1 = tf.compat.v1
        if isinstance(model, v1.Session | v1.InteractiveSession):
            return _named_side(model, model.graph.get_collection(v1.GraphKeys.GLOBAL_VARIABLES), model)
        if isinstance(model, tf.Graph):
            return _named_side(model, model.get_collection(v1.GraphKeys.GLOBAL_VARIABLES))
        if hasattr(model, "_maybe_initialize_trackable") and not isinstance(model, list | Mapping):
            side = trackable_side(model)
            keras = (
                KerasModel("saved_model", _version(model), config=_config(model))
                if hasattr(model, "load_weights")
                else None
            )
            return replace(side, keras=keras)
        if isinstance(model, list | tuple | Mapping) and all(
            map(is_variable, model.values() if isinstance(model, Mapping) else model)
        ):
            return _named_side(model, model)
    raise UsageError("", f"cannot audit against {describe(model)}; pass {_ACCEPTED}")


def _named_side(owner: Any, var_list: Any, session: Any = None) -> VariableSet:
    """As a `Saver` with that `var_list` sees it: the parts of a partitioned variable count as one."""
    parts: dict[str, list[Any]] = {}
    for key, variable in var_list.items() if isinstance(var_list, Mapping) else ((None, one) for one in var_list):
        whole = getattr(variable, "_save_slice_info", None)
        parts.setdefault(key or (whole.full_name if whole else own_name(variable)), []).append(variable)
    variables = {key: tensor_of(key, held, session) for key, held in parts.items()}
    named.classify(variables, None)
    resources = (
        key
        for key, held in parts.items()
        if hasattr(held[0], "handle") and not getattr(held[0], "_save_slice_info", None)
    )
    # In eager mode, the shape is known in time to be checked.
    return VariableSet(
        describe(owner),
        variables,
        resources=frozenset(key for key in resources if getattr(parts[key][0], "_in_graph_mode", False)),
    )


def _version(model: Any) -> str:
    """Only the generation matters, and a program can hold models of both."""
    return "3" if hasattr(model, "get_state_tree") or hasattr(model, "stateless_call") else "2"


def _config(model: Any) -> Config | None:
    """That of a Sequential or functional model. Any other has none that lists its layers."""
    if not {"Sequential", "Functional"} & {kind.__name__ for kind in type(model).__mro__}:
        return None
    try:
        config: Config = json.loads(model.to_json())
    except (NotImplementedError, TypeError, ValueError):  # a custom layer that cannot describe itself
        return None
    return config


def _unbuilt(model: Any) -> tuple[str, ...]:
    return tuple(layer.name for layer in (model, *model.layers) if not layer.built)


def _weights(layer: Any) -> list[Any]:
    return [*layer.trainable_weights, *layer.non_trainable_weights]


def _layered_side(model: Any, layout: Any, saved: Artifact) -> VariableSet:
    """As it would lie in an `.h5` file."""
    held = {layer.name: _weights(layer) for layer in model.layers} if model.built else {}
    in_layers = {id(weight) for weights in held.values() for weight in weights}
    held[TOP_LEVEL_WEIGHTS] = [
        weight for weight in (_weights(model) if model.built else ()) if id(weight) not in in_layers
    ]
    variables: dict[str, Tensor] = {}
    layers = []
    for name, weights in held.items():
        keys: list[str] = []
        for weight in weights:
            key = f"{name}/{getattr(weight, 'path', weight.name)}"
            key += f"#{len(keys)}" if key in variables else ""
            variables[key] = tensor_of(key, [weight])
            keys.append(key)
        layers.append(SavedLayer(name, name, tuple(keys)))
    keras = KerasModel(layout, _version(model), config=_config(model) if model.built else None, layers=tuple(layers))
    keras_files.classify(variables, keras)
    return VariableSet(describe(model), variables, keras=keras, artifact=saved, unbuilt=_unbuilt(model))
