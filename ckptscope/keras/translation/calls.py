"""The names of layers and the arguments of calls, as each generation has them."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs import shapes
from ckptscope.keras import operators
from ckptscope.keras.builder import Builder, NoExactFormError
from ckptscope.keras.classes import RECURRENT_LAYERS
from ckptscope.keras.description import Call, Component, Constant, Layer, Link, Model, leaves, links
from ckptscope.keras.ordering import places
from ckptscope.keras.translation.context import ContradictionError, Source
from ckptscope.keras.translation.recurrent import with_named_states
from ckptscope.keras.variables import variables_of
from ckptscope.model.wording import shape_text
from ckptscope.releases import Release

_ATTENTION_PARAMETERS = ("query", "value", "key")
_FIRST_WITH_CAUSAL_MASK = Release(2, 10)
_FIRST_WITH_TENSOR_KEYWORDS = Release(1, 15)


def valid_name(name: str) -> str:
    return name.replace("/", "_")


def valid_names(layers: list[Layer]) -> dict[Layer, str]:
    """A name for each, no two alike. Those that are valid already come first."""
    names: dict[Layer, str] = {}
    taken: set[str] = set()
    for layer in sorted(dict.fromkeys(layers), key=lambda layer: "/" in layer.name):
        name, number = valid_name(layer.name), 0
        while (free := f"{name}_{number}" if number else name) in taken:
            number += 1
        taken.add(names.setdefault(layer, free))
    return names


def tensor_or_plain(builder: Builder, value: Any) -> Any:
    is_plain = value is None or isinstance(value, Link | Component | Constant | str | int | float)
    return value if is_plain else operators.as_link(builder, value)


def _has_frozen_batch_norm(layer: Layer) -> bool:
    return any(place.variable.name == "gamma" and not place.is_trained for place in places(layer))


def normal_form(
    layer: Layer, args: list[Any], kwargs: dict[str, Any], source: Source
) -> tuple[list[Any], dict[str, Any]]:
    """One positional argument, and by name whatever else counts."""
    kwargs = {key: value for key, value in kwargs.items() if any(leaf is not None for leaf in leaves(value))}
    if source.generation == 3 and kwargs.get("training") is False:
        del kwargs["training"]  # Keras 3 notes its own default
    if kwargs.get("training") is True and source.is_standalone and _has_frozen_batch_norm(layer):
        raise NoExactFormError("it is frozen and called with training=True, which later releases take for inference")
    if layer.kind == "MultiHeadAttention" and not layer.is_custom:
        kwargs = dict(zip(_ATTENTION_PARAMETERS, args, strict=False)) | kwargs
        args = [kwargs.pop("query")]
    elif not args:
        args = [kwargs.pop(next(key for key in kwargs if links(kwargs[key])))]
    if not layer.is_custom and any(not isinstance(leaf, Link) for leaf in leaves(args[0])):
        raise NoExactFormError("one of its inputs is a constant")
    return with_named_states(layer, args, kwargs)


def stored_form(
    layer: Layer, args: list[Any], kwargs: dict[str, Any], builder: Builder
) -> tuple[list[Any], dict[str, Any]]:
    if builder.generation == 3:
        return args, kwargs
    if len(args) > 1:
        raise NoExactFormError("Keras 2 stores further arguments by name, and their names are in the layer's code")
    if "initial_state" in kwargs and layer.kind in (*RECURRENT_LAYERS, "Bidirectional"):
        kwargs = dict(kwargs)
        args = [[args[0], *links(kwargs.pop("initial_state"))]]
    if kwargs.get("use_causal_mask") and builder.target.release < _FIRST_WITH_CAUSAL_MASK:
        raise NoExactFormError(f"{builder.target} has no use_causal_mask")
    if links(kwargs) and builder.target.release < _FIRST_WITH_TENSOR_KEYWORDS:
        raise NoExactFormError(f"{builder.target} cannot store a tensor that is passed by name")
    return args, {key: value for key, value in kwargs.items() if value is not False or key == "training"}


def output_count(call: Call) -> int:
    if "Attention" in call.layer.kind and not call.kwargs.get("return_attention_scores"):
        return 1
    return len(links(call.layer.outputs)) if isinstance(call.layer, Model) else max(len(call.outputs), 1)


def check_weights(layer: Layer, given: Shape | None) -> None:
    for variable in variables_of(layer, given) or ():
        if (weight := layer.weights.get(variable.name)) is None:
            raise ContradictionError(f"the file holds no {variable.name} for it")
        if not shapes.agree(variable.shape, weight.shape):
            stored, needed = shape_text(weight.shape), shape_text(variable.shape)
            raise ContradictionError(f"its {variable.name} is stored as {stored}, and the config needs {needed}")


def is_chain(model: Model) -> bool:
    """Whether a Sequential can hold it."""
    return (
        len(model.calls) > 1
        and model.outputs == Link(model.calls[-1])
        and len(model.layers) == len(model.calls)
        and all(
            call.args == [Link(before)] and not call.kwargs and not call.layer.is_operator
            for before, call in pairwise(model.calls)
        )
    )
