"""Layers that get a mask, and that a release treats otherwise than the writer did."""

from collections.abc import Iterator
from functools import partial
from operator import eq, le

from ckptscope.analyzers.compat.blocker import Answer, Blocker
from ckptscope.analyzers.compat.keras_names import USE_THE_WRITER
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.analyzers.compat.keras_wiring import Rule
from ckptscope.findings import codes
from ckptscope.keras.classes import is_standalone
from ckptscope.keras.description import Layer, Link, Model, links
from ckptscope.keras.translation.masks import (
    FIRST_WITH_MASKED_SOFTMAX,
    SKIP_MASKED_IN_KERAS_3,
    Mask,
    Masks,
    ignored_its_mask,
    output_mask,
    shows_masked_steps,
)
from ckptscope.releases import Release

WITHOUT_NESTED_MASKS = Release(1, 12)
FIRST_TO_ZERO_MASKED_STEPS = Release(1, 13)
FIRST_TO_SKIP_MASKED = Release(3, 4)


def mask_rules(saved: SavedKeras) -> Iterator[Rule]:
    if not isinstance(saved.root, Model) or saved.is_keras_3:
        return
    masked: dict[Layer, Model] = {}
    _follow_masks(saved.root, frozenset(), masked, {})
    for layer, model in masked.items():
        at_layer = partial(Blocker, nodes=(layer.name,), count=1)
        if isinstance(layer, Model) and not layer.is_sequential:
            message = f"TensorFlow {WITHOUT_NESTED_MASKS} refuses a mask at the input of a nested model."
            yield partial(eq, WITHOUT_NESTED_MASKS), at_layer(codes.KERAS_FORMAT, "no", message, "Use a newer release.")
        if ignored_its_mask(layer, saved.writer) and not _gets_mask_by_name(layer, model):
            first = FIRST_WITH_MASKED_SOFTMAX
            message = f"From {first} on, Softmax adds the mask of its input, which does not fit it."
            yield partial(le, first), at_layer(codes.KERAS_FORMAT, "no", message, USE_THE_WRITER, "Softmax")
        if not layer.is_custom and (change := _change(layer, saved)) and shows_masked_steps(model, layer):
            first, message = change
            # The layers behind a nested model may skip those steps again.
            answer: Answer = "no" if model is saved.root else "unknown"
            yield partial(le, first), at_layer(codes.CHANGED_MEANING, answer, message, USE_THE_WRITER, layer.kind)


def _gets_mask_by_name(layer: Layer, model: Model) -> bool:
    return any(links(call.kwargs.get("mask")) for call in model.calls if call.layer is layer)


def _change(layer: Layer, saved: SavedKeras) -> tuple[Release, str] | None:
    """The first release that treats the layer's masked steps otherwise than the writer, and how."""
    if layer.kind in SKIP_MASKED_IN_KERAS_3:
        first = FIRST_TO_SKIP_MASKED
        return first, f"From Keras {first} on, {layer.kind} leaves masked values out, so padding gives other numbers."
    gives_steps = layer.kind == "Bidirectional" and any(half.get("return_sequences") for half in layer.children)
    if gives_steps and is_standalone(saved.version):
        message = "At a masked step this Bidirectional repeated its last output. Now it gives zeros there."
        return FIRST_TO_ZERO_MASKED_STEPS, message
    return None


def _follow_masks(
    model: Model, given: frozenset[int], masked: dict[Layer, Model], done: dict[tuple[Model, frozenset[int]], list[int]]
) -> list[int]:
    """The numbers of the outputs with a mask, from those of the inputs. `masked` gains each layer that gets one."""
    if (model, given) not in done:
        masks: Masks = {link: Mask("given", link) for number, link in enumerate(links(model.inputs)) if number in given}
        for call in model.calls:
            arriving = frozenset(number for number, link in enumerate(links(call.args[:1])) if link in masks)
            if isinstance(call.layer, Model):
                ends = (Link(call, number) for number in _follow_masks(call.layer, arriving, masked, done))
                masks.update((end, Mask("given", end)) for end in ends)
            elif mask := output_mask(call.layer, call.args, call.kwargs, masks, 2):
                masks[Link(call)] = mask
            if arriving or links(call.kwargs.get("mask")):
                masked[call.layer] = model
        done[model, given] = [number for number, link in enumerate(links(model.outputs)) if link in masks]
    return done[model, given]
