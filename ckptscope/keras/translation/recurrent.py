"""Recurrent layers and the wrappers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import CUDNN_LAYERS, RECURRENT_LAYERS
from ckptscope.keras.cudnn import PLAIN_ARGUMENTS, plain_values
from ckptscope.keras.description import Layer, Link, Model, TensorSpec
from ckptscope.keras.translation.context import Context, Plan, changed
from ckptscope.keras.variables import GATES
from ckptscope.keras.weight import Weight


def cudnn(context: Context, layer: Layer, first: Link) -> Plan | None:
    """Keras also accepts cuDNN's weights for the config of a plain layer, and tells them by the bias."""
    kind, bias = CUDNN_LAYERS.get(layer.kind, layer.kind), layer.weights.get("bias")
    if kind not in PLAIN_ARGUMENTS or not bias:
        return None
    gates = GATES[kind]
    width = gates * layer.arguments["units"]
    if bias.shape != (2 * width,):
        return None
    sizes = {name: weight.shape for name, weight in layer.weights.items()} | {"bias": (2, width)[gates == 4 :]}
    weights = {
        name: Weight.derived(partial(plain_values, part=name, gates=gates), sizes[name], weight)
        for name, weight in layer.weights.items()
    }
    context.note("changed", "cuDNN's weights are laid out for the plain layer, which also runs without a GPU")
    arguments = {"activation": "tanh", **PLAIN_ARGUMENTS[kind]} if kind != layer.kind else {}
    return [changed(layer, kind, weights, **arguments)]


def time_major(context: Context, layer: Layer, first: Link) -> Plan | None:
    inner = layer.children if layer.kind == "Bidirectional" else [layer]
    if context.builder.generation == 2 or not inner or not inner[0].arguments.get("time_major"):
        return None
    context.note("changed", "Keras 3 has no time_major, so the sequences are transposed around the layer")
    if layer.kind == "Bidirectional":
        forward, backward = (changed(one, time_major=False) for one in inner)
        plain = changed(layer, layer=forward, backward_layer=backward)
    else:
        plain = changed(layer, time_major=False)

    def swapped(args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
        if kwargs.get("mask") is not None:
            raise NoExactFormError("it has both time_major and a mask")
        outputs = context.run(plain, context.op("transpose", args[0], [1, 0, 2]), **kwargs)
        return [context.op("transpose", one, [1, 0, 2]) if len(one.shape or ()) == 3 else one for one in outputs]

    return swapped


def open_unrolling(context: Context, layer: Layer, first: Link) -> Plan | None:
    steps = (first.shape or ())[1:2]
    if context.builder.generation == 3 or not layer.arguments.get("unroll") or layer.is_custom or steps != (None,):
        return None
    context.note("changed", "it runs as a loop, since Keras 2 unrolls only a fixed number of steps")
    return [changed(layer, unroll=False)]


def carried_outputs(context: Context, layer: Layer, first: Link) -> Plan | None:
    """At a masked step an old Bidirectional repeats its last output. From TensorFlow 1.13 on it always gives zeros."""
    halves, source = layer.children, context.source
    is_old = source.is_standalone or source.is_before(2, 2)
    if layer.kind != "Bidirectional" or not is_old or not halves or not halves[0].arguments.get("return_sequences"):
        return None
    # Unrolled, a newer one puts the zeros of its backward half at the mirrored steps, which are not masked.
    if not context.shows_masked_steps() and not halves[0].arguments.get("unroll"):
        return None
    context.note("changed", "its directions become two layers, which repeat their outputs at masked steps as it did")
    parts = [
        replace(half, name=context.builder.layer(half.kind).name, is_implied=False, arguments=dict(half.arguments))
        for half in halves
    ]
    op, mode = context.op, layer.arguments.get("merge_mode", "concat")

    def both(args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
        states = kwargs.get("initial_state") or []
        given = [
            {"initial_state": own} if own else {} for own in (states[: len(states) // 2], states[len(states) // 2 :])
        ]
        (ahead, *first_states), (back, *last_states) = (
            context.run(part, args[0], **kwargs | own) for part, own in zip(parts, given, strict=True)
        )
        back = op("getitem", back, (slice(None), slice(None, None, -1)))
        if mode is None:
            merged = [ahead, back]
        elif mode == "concat":
            merged = [op("concatenate", [ahead, back], axis=-1)]
        else:
            merged = [op("multiply" if mode == "mul" else "add", ahead, back)]
        return [*([op("multiply", merged[0], 0.5)] if mode == "ave" else merged), *first_states, *last_states]

    return both


def wrappers(context: Context, layer: Layer, first: Link) -> Plan | None:
    """Translates what a layer wraps."""
    step = TensorSpec(first.shape and (first.shape[0], *first.shape[2:]), first.spec.dtype)

    def single(inner: Any, given: TensorSpec) -> Layer:
        if not isinstance(inner, Layer):
            raise TypeError("it wraps no layer")
        if isinstance(new := context.wrapped(inner, given), Model) and not isinstance(inner, Model):
            raise NoExactFormError(f"its {inner.kind} takes several layers, which {layer.kind} cannot wrap")
        return new

    if layer.kind == "TimeDistributed":
        return [changed(layer, layer=context.wrapped(layer.arguments["layer"], step))]
    if layer.kind == "Bidirectional":
        halves = {key: single(layer.arguments.get(key), first.spec) for key in ("layer", "backward_layer")}
        is_implied = layer.arguments["backward_layer"].is_implied
        halves["backward_layer"].is_implied = is_implied and not halves["layer"].arguments.get("go_backwards")
        return [changed(layer, **halves)]
    if layer.kind == "SpectralNormalization":
        return [changed(layer, layer=single(layer.arguments.get("layer"), first.spec))]
    if layer.kind == "RNN":
        return [changed(layer, cell=single(layer.arguments.get("cell"), step))]
    if layer.kind == "StackedRNNCells":
        cells, given = [], first.spec
        for cell in layer.arguments["cells"]:
            cells.append(single(cell, given))
            given = TensorSpec((None, cells[-1].arguments.get("units")), given.dtype)
        return [changed(layer, cells=cells)]
    return None


def with_named_states(layer: Layer, args: list[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Keras 2 stores the initial states as further inputs, and Keras 3 takes them by name alone."""
    if layer.is_custom or layer.kind not in (*RECURRENT_LAYERS, "Bidirectional") or not args:
        return args, kwargs
    if layer.arguments.get("num_constants") or kwargs.get("constants"):
        raise NoExactFormError("it is called with constants, which Keras 3 does not pass to a cell")
    if len(args) > 1:
        return args[:1], {"initial_state": args[1], **kwargs}
    if isinstance(args[0], list | tuple):
        return [args[0][0]], {**kwargs, "initial_state": list(args[0][1:])}
    return args, kwargs
