"""Whether a model's config agrees with the weights beside it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from ckptscope.formats.dtypes import Shape
from ckptscope.graphs import shapes
from ckptscope.keras.attaching import attach_weights
from ckptscope.keras.classes import LOOKUP_LAYERS
from ckptscope.keras.description import Call, Layer, Model, TensorSpec
from ckptscope.keras.inference import output_specs
from ckptscope.keras.ordering import hdf5_order
from ckptscope.keras.variables import variables_of
from ckptscope.model.artifact import Artifact
from ckptscope.model.keras import TOP_LEVEL_WEIGHTS
from ckptscope.model.wording import shape_text


def contradictions(root: Layer | None, artifact: Artifact, attached: list[str] | None = None) -> list[str]:
    """Only those that are certain. `attached` is what `attach_weights` returned, if it has run already."""
    if not isinstance(root, Model) or not artifact.keras or not artifact.tensors or not artifact.is_whole:
        return []
    layers = list(root.walk())
    faults = [fault for layer in layers if isinstance(layer, Model) for fault in layer.faults]
    has_own_weights = any(saved.name == TOP_LEVEL_WEIGHTS for saved in artifact.keras.layers)
    if faults or root.generation == 1 or artifact.object_graph or has_own_weights or not all(map(_is_plain, layers)):
        return faults
    faults = attach_weights(root, artifact) if attached is None else attached
    return faults or [fault for layer in layers for fault in _misfits(layer)]


def stored_out_of_order(root: Model, artifact: Artifact) -> list[str]:
    """The nested models whose attached weights an `.h5` holds in another order than their config gives."""
    stored = (name for saved in (artifact.keras.layers if artifact.keras else ()) for name in saved.weights)
    position, found = {name: number for number, name in enumerate(stored)}, []
    for model in (layer for layer in root.layers if isinstance(layer, Model)):
        weights = (place.layer.weights.get(place.variable.name) for place in hdf5_order(model))
        order = [position.get(weight.sources[0].name, 0) for weight in weights if weight and weight.sources]
        if order != sorted(order):
            found.append(model.name)
    return found


def needs_open_size(model: Model) -> bool:
    """A Sequential whose writer left its InputLayer out, so that a layer has no size to build its weights on."""
    if not model.is_sequential or not model.layers[0].is_implied or None not in (model.layers[0].input_shape or ())[1:]:
        return False
    specs: dict[Call, list[TensorSpec]] = {}
    with suppress(shapes.ConflictError, IndexError):
        for call in model.calls:
            for link in call.inputs[:1]:
                if (given := specs[link.call][link.output].shape) is None:
                    return False
                if None in given[1:] and _is_sized_by_open_axis(call.layer, given):
                    return True
            specs[call] = output_specs(call, lambda link: specs[link.call][link.output])
    return False


def _is_sized_by_open_axis(layer: Layer, given: Shape) -> bool:
    def open_sizes(shape: Shape) -> int:
        return sum((variable.shape or ()).count(None) for variable in variables_of(layer, shape) or ())

    axes = layer.arguments.get("axis")
    if layer.kind.endswith("Normalization") and isinstance(axes, list | tuple):  # their shapes differ by generation
        return any(size is None and (axis in axes or axis - len(given) in axes) for axis, size in enumerate(given))
    closed = tuple(size or 1 for size in given)
    return layer.kind.startswith("LocallyConnected") or open_sizes(given) > open_sizes(closed)


def _is_plain(layer: Layer) -> bool:
    """Quantization and LoRA change a layer's variables, and newer layers have some that no rule lists."""
    is_changed = layer.arguments.get("lora_rank") or "_from_" in (layer.dtype_policy or "")
    return not is_changed and layer.kind not in (*LOOKUP_LAYERS, *_UNLISTED) and variables_of(layer) is not None


_UNLISTED = ("Discretization", "GroupedQueryAttention", "STFTSpectrogram", "ReversibleEmbedding", "Pipeline")


def _misfits(layer: Layer) -> Iterator[str]:
    for name, wanted, _ in variables_of(layer) or ():
        if (stored := layer.weights.get(name)) and wanted and not _can_fit(wanted, stored.shape, layer):
            shown = f"{shape_text(wanted)}, and the file holds {shape_text(stored.shape)}"
            yield f"the config makes the {name} of {layer.name} {shown}"


def _can_fit(wanted: tuple[int | None, ...], stored: tuple[int, ...], layer: Layer) -> bool:
    if not all(size is None or type(size) is int for size in wanted) or shapes.agree(wanted, stored):
        return True
    # Keras 2 transposes a convolution's kernel that does not fit.
    return len(stored) == 4 and layer.generation == 2 and shapes.agree(wanted, (stored[3], stored[2], *stored[:2]))
