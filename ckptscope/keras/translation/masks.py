"""Masks, which the generations pass on and combine differently. Where the target's differs, a layer gets it by name."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

from ckptscope.keras.builder import NoExactFormError
from ckptscope.keras.classes import RECURRENT_LAYERS
from ckptscope.keras.description import Layer, Link, Model, links, map_links
from ckptscope.keras.translation.context import Context
from ckptscope.releases import Release

FIRST_WITH_MASKED_SOFTMAX = Release(2, 4)
_PASSED_ON_BY_BOTH = {
    *("Activation", "ActivityRegularization", "AlphaDropout", "BatchNormalization", "Dense", "Dropout", "ELU"),
    *("GaussianDropout", "GaussianNoise", "GroupNormalization", "LayerNormalization", "LeakyReLU", "PReLU", "ReLU"),
    *("Softmax", "SpatialDropout1D", "SpatialDropout2D", "SpatialDropout3D", "UnitNormalization", "Attention"),
    *("AdditiveAttention", "MultiHeadAttention"),
}
PASSED_ON = {
    2: _PASSED_ON_BY_BOTH
    | {"ThresholdedReLU", "TimeDistributed", "TimeDistributedDense", "SReLU", "ParametricSoftplus"},
    3: _PASSED_ON_BY_BOTH | {"Identity", "Normalization", "Rescaling"},
}
_MERGES = {"Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate"}
SKIP_MASKED_IN_KERAS_3 = {"Multiply", "Maximum", "Minimum"}
_RECURRENT = {*RECURRENT_LAYERS, "Bidirectional"}
_USERS = {*_RECURRENT, "GlobalAveragePooling1D", "Attention", "AdditiveAttention", "MultiHeadAttention", "Softmax"}


@dataclass(frozen=True)
class Mask:
    """`ids` and `values` are what Embedding and Masking make of `link`; `given` comes into a nested model with it."""

    kind: Literal["ids", "values", "tensor", "given", "and", "or", "unknown"]
    link: Link | None = None
    value: Any = None
    parts: frozenset[Mask] = frozenset()


Masks = dict[Link, Mask]


def _combined(kind: Literal["and", "or"], masks: list[Mask]) -> Mask:
    parts = frozenset(part for mask in masks for part in (mask.parts if mask.kind == kind else [mask]))
    return next(iter(parts)) if len(parts) == 1 else Mask(kind, parts=parts)


def output_mask(layer: Layer, args: list[Any], kwargs: dict[str, Any], masks: Masks, generation: int) -> Mask | None:
    """That of the first output, by the rules of Keras 2 or 3."""
    inputs = links(args[:1])
    if not inputs:
        return None
    kind = {"sum": "Add", "mul": "Add", "ave": "Add", "concat": "Concatenate"}.get(str(layer.arguments.get("mode")))
    kind = kind if layer.kind == "Merge" else layer.kind
    given = [masks[link] for link in inputs if link in masks]
    named = links(kwargs.get("mask"))
    first = Mask("tensor", named[0]) if named else masks.get(inputs[0])
    inner = layer.children[0] if layer.children and kind in ("TimeDistributed", "Bidirectional") else layer
    if layer.is_custom:
        return Mask("given", inputs[0], layer.name) if given else None  # it is the same code in both
    if inner.kind == "Embedding" and (inner is layer or generation == 2):
        return Mask("ids", inputs[0]) if inner.arguments.get("mask_zero") else None
    if kind == "Masking":
        return Mask("values", inputs[0], layer.get("mask_value", 0.0))
    if kind in _RECURRENT:
        if not first or not inner.arguments.get("return_sequences"):
            return None
        # Releases of Keras 3 differ. Those that pass the mask on also name it in the config that they write.
        return first if generation == 2 else Mask("unknown", inputs[0])
    if kind == "TimeDistributed" and first and (generation == 3 or _uses_mask(inner)):
        return Mask("unknown", inputs[0], generation)
    if kind in _MERGES and given:
        rank = len(inputs[0].shape or ())
        if kind == "Concatenate" and layer.get("axis", layer.arguments.get("concat_axis", -1)) not in (-1, rank - 1):
            return Mask("given", inputs[0], tuple(masks.get(link) for link in inputs))
        if generation == 2:
            return _combined("and", given)
        return _combined("or", given) if len(given) == len(inputs) else None
    return first if kind in PASSED_ON[generation] else None


def through_model(mask: Mask | None, model: Model, inputs: list[Link], outer: Masks) -> Mask | None:
    """A mask at a nested model's output, in terms of the links outside."""
    if mask is None:
        return None
    outside = dict(zip(links(model.inputs), inputs, strict=False))
    if mask.kind in ("and", "or"):
        parts = [through_model(part, model, inputs, outer) for part in mask.parts]
        return _combined(mask.kind, [part for part in parts if part]) if any(parts) else None
    if mask.link in outside and mask.kind == "given" and mask.value is None:
        return outer.get(outside[mask.link])
    if mask.link in outside:
        return Mask(mask.kind, outside[mask.link], mask.value)
    return Mask("unknown" if mask.kind == "unknown" else "given", inputs[0], mask)


def _uses_mask(layer: Layer) -> bool:
    return any(inner.kind in _USERS or inner.is_custom for inner in layer.walk())


def ignored_its_mask(layer: Layer, writer: Release | None) -> bool:
    """A Softmax from before it took one. TensorFlow 2.3 stamps its files as Keras 2.4."""
    inner = layer.children[0] if layer.kind == "TimeDistributed" and layer.children else layer
    return (
        inner.kind == "Softmax" and not inner.is_custom and writer is not None and writer <= FIRST_WITH_MASKED_SOFTMAX
    )


def shows_masked_steps(model: Model, layer: Layer) -> bool:
    """Whether a layer's outputs at masked steps count for anything after it. A user's layer is taken to skip them."""
    showing = {call for call in model.calls if call.layer is layer}
    for call in model.calls:
        if any(link.call in showing and link.output == 0 for link in call.inputs):
            kind = call.layer.kind
            if kind in PASSED_ON[2] - _USERS or kind in _MERGES:
                showing.add(call)
            elif not call.layer.is_custom and kind not in (*_RECURRENT, "GlobalAveragePooling1D"):
                return True
    return any(link.call in showing and link.output == 0 for link in links(model.outputs))


class Reconciler:
    """`wanted` holds the source's mask of each link, and `actual` the target's."""

    def __init__(self, context: Context) -> None:
        self._context, self._built = context, dict[Mask, Link]()
        self.wanted: Masks = {}
        self.actual: Masks = {}
        self.generations = (max(context.source.generation, 2), context.builder.generation)
        self.is_rewired = False  # operations, which drop a mask, stand for a layer that passed it on

    def _tensor(self, mask: Mask) -> Link:
        op = self._context.op
        if mask not in self._built:
            if mask.kind in ("and", "or"):
                parts = sorted(map(self._tensor, mask.parts), key=lambda link: link.call.layer.name)
                self._built[mask] = reduce(lambda a, b: op(f"logical_{mask.kind}", a, b), parts)
            elif mask.link and mask.kind in ("ids", "values", "tensor"):
                link = mask.link if mask.kind == "tensor" else op("not_equal", mask.link, mask.value or 0)
                self._built[mask] = op("any", link, axis=-1) if mask.kind == "values" else link
            else:
                raise NoExactFormError("the target would give it another mask, and the right one cannot be reached")
        return self._built[mask]

    def _unmasked(self, link: Link) -> Link:
        if link not in self.actual:
            return link
        plain = self._context.op("multiply", link, 1)
        if link in self.wanted:
            self.wanted[plain] = self.wanted[link]
        return plain

    def _wanted(self, link: Link) -> Mask | None:
        mask = self.wanted.get(link)
        return None if mask and mask.kind == "unknown" and self.generations[0] == 3 else mask

    def prepared(self, layer: Layer, args: list[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The arguments with which the target's layer sees the mask that the source's saw."""
        inputs = links(args[:1])
        is_same = self.generations[0] == self.generations[1]
        is_old_softmax = ignored_its_mask(layer, Release.of(self._context.source.version))
        if is_old_softmax and not links(kwargs.get("mask")) and any(link in self.actual for link in inputs):
            if self._context.builder.target.release < FIRST_WITH_MASKED_SOFTMAX:
                return args, kwargs
            self._context.note("changed", "it gets no mask, which its writer ignored and the target would apply")
            self.is_rewired = True
            return map_links(self._unmasked, args), kwargs
        if layer.is_custom or (is_same and not (self.is_rewired and layer.kind in _USERS)):
            return args, kwargs
        kind = {"mul": "Multiply", "max": "Maximum"}.get(str(layer.arguments.get("mode")), layer.kind)
        if kind in SKIP_MASKED_IN_KERAS_3 or (kind == "GroupNormalization" and self.generations[0] == 2):
            if (self.generations[0] == 3 or kind == "GroupNormalization") and any(map(self._wanted, inputs)):
                raise NoExactFormError("it leaves masked values out, which the target's layer does not")
            return map_links(self._unmasked, args) if self.generations[1] == 3 else args, kwargs
        if kind == "MultiHeadAttention":
            return self._attention(args, kwargs)
        if not _uses_mask(layer) or links(kwargs.get("mask")):
            return args, kwargs
        # Keras 3 looks for a mask only where a call has a single argument with tensors.
        is_deaf = not is_same and kind in _RECURRENT and bool(links(kwargs))
        if is_deaf and self.generations[0] == 3:
            return map_links(self._unmasked, args), kwargs
        if all(self._wanted(x) == (None if is_deaf else self.actual.get(x)) for x in inputs):
            return args, kwargs
        self._context.note("changed", "it gets its mask by name, since the target would pass on another")
        args = map_links(lambda link: link if self._wanted(link) else self._unmasked(link), args)
        masks = map_links(lambda link: (mask := self._wanted(link)) and self._tensor(mask), args[0])
        masks = masks[:2] if kind in ("Attention", "AdditiveAttention") else masks
        return args, kwargs | ({"mask": masks} if links(masks) else {})

    def _attention(self, args: list[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """It takes the masks of its inputs from Keras 2.10 on. `query_mask` is left for `attend` to carry out."""
        op, kwargs = self._context.op, dict(kwargs)
        tensors: dict[str, Link] = {"query": args[0]}
        tensors.update((key, kwargs[key]) for key in ("value", "key") if key in kwargs)
        allowed = [kwargs["attention_mask"]] if "attention_mask" in kwargs else []
        for key, link in tensors.items():
            mask = None if self._context.source.is_before(2, 10) else self._wanted(link)
            own = kwargs.pop(f"{key}_mask", None) or (mask and self._tensor(mask))
            if own and key == "query":
                kwargs["query_mask"] = own
            elif own:
                allowed.append(op("expand_dims", own, 1))
        if len(allowed) > ("attention_mask" in kwargs):
            kwargs["attention_mask"] = reduce(lambda a, b: op("logical_and", a, b), allowed)
        plain = map_links(self._unmasked, tensors)
        return [plain.pop("query")], kwargs | plain

    def attend(self, layer: Layer, args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
        """In Keras 2 a masked query attends to all values alike. Keras 3 gives other numbers there."""
        context, rest = self._context, {key: value for key, value in kwargs.items() if key != "query_mask"}
        if self.generations[0] == 3 or kwargs.get("return_attention_scores") or len(args[0].shape or ()) != 3:
            raise NoExactFormError("the generations compute different numbers for its masked queries")
        context.note("changed", "masked queries get the mean of the values, as they did in Keras 2")
        (masked,) = context.run(layer, *args, **rest)
        mean = context.op("mean", kwargs["value"], axis=1, keepdims=True)
        key = {"key": context.op("mean", kwargs["key"], axis=1, keepdims=True)} if "key" in kwargs else {}
        (uniform,) = context.run(layer, *args, value=mean, **key)
        return [context.op("where", context.op("expand_dims", kwargs["query_mask"], -1), masked, uniform)]
