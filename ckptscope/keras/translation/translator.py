"""Walks a model's calls in order, and passes each layer through the rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ckptscope.graphs import shapes
from ckptscope.graphs.tracing.rules.table import MALFORMED
from ckptscope.keras import operators
from ckptscope.keras.builder import Builder, NoExactFormError
from ckptscope.keras.classes import SIDE_LAYERS
from ckptscope.keras.description import INPUT_LAYER, Call, Layer, Link, Model, TensorSpec, links, map_leaves, map_links
from ckptscope.keras.inference import output_specs
from ckptscope.keras.ordering import layers_by_depth, needed_calls
from ckptscope.keras.translation import (
    activations,
    backends,
    calls,
    keras_1,
    meanings,
    modes,
    preprocessing,
    recurrent,
    retired,
)
from ckptscope.keras.translation.arguments import for_target
from ckptscope.keras.translation.context import ContradictionError, Log, Plan, Rule, Source, Topic
from ckptscope.keras.translation.inputs import input_layer
from ckptscope.keras.translation.masks import Mask, Masks, Reconciler, output_mask, shows_masked_steps, through_model
from ckptscope.keras.weight import Weight
from ckptscope.model.wording import counted
from ckptscope.releases import Keras

# In order: what one rule makes is seen by the later ones alone.
_RULES: tuple[Rule, ...] = (
    recurrent.carried_outputs,
    keras_1.respell,
    backends.implied_data_format,
    backends.theano,
    backends.corner_upsampling,
    retired.compose,
    recurrent.cudnn,
    recurrent.time_major,
    recurrent.open_unrolling,
    recurrent.wrappers,
    preprocessing.state_into_config,
    activations.rename,
    activations.hard_sigmoid,
    meanings.adjust,
    backends.channels_first_on_cpu,
)


@dataclass
class Translation:
    """What the translators of a model and of those inside it share."""

    source: Source
    target: Keras
    replacements: Mapping[str, str] = field(default_factory=dict)  # the user's own class, by layer
    log: Log = field(default_factory=Log)
    homes: dict[Layer, Model] = field(default_factory=dict)  # the first model in which each layer was met

    def model(self, model: Model) -> Model:
        """The model for the target. It is of no use if the log has refusals or contradictions."""
        return _Translator(self, model, is_frozen=False).translate(None)


class _Translator:
    def __init__(self, translation: Translation, model: Model, is_frozen: bool, path: str = "") -> None:
        self._translation, self._model, self._path = translation, model, path
        self._is_frozen = is_frozen or not model.is_trainable
        self.source, self.log = translation.source, translation.log
        self._names = calls.valid_names(model.layers)
        self.builder = Builder(translation.target, set(self._names.values()), output_specs)
        self.masks = Reconciler(self)
        self._current: Layer = model
        self._plans: dict[Layer, Plan | Layer] = {}  # a Layer is one that is ready for the target
        self._next_rule: dict[Layer, int] = {}
        self._nested: dict[Layer, _Translator] = {}
        self._renamed: dict[Layer, Layer] = {}
        self._following = 0  # the first rule for what the plan that is being followed makes
        self._has_failed = False
        self._is_masked = False  # whether the source gave the present call a mask
        self.result = model

    # What the rules use

    def note(self, topic: Topic, text: str) -> None:
        self.log.note(topic, text, self._path + self._current.name)

    def new(self, kind: str, weights: dict[str, Weight] | None = None, **arguments: Any) -> Layer:
        own = {key: self._current.arguments[key] for key in ("trainable", "dtype") if key in self._current.arguments}
        layer = self.builder.layer(kind, own | arguments)
        layer.weights, layer.generation = weights or {}, 2
        return layer

    def op(self, name: str, *args: Any, **kwargs: Any) -> Link:
        return operators.emit(self.builder, name, *args, **kwargs)

    def shows_masked_steps(self) -> bool:
        is_shown = self._is_masked and shows_masked_steps(self._model, self._current)
        self.masks.is_rewired |= is_shown
        return is_shown

    def wrapped(self, layer: Layer, given: TensorSpec) -> Layer:
        start = Call(Layer(INPUT_LAYER, name=f"{layer.name}_input", is_implied=True))
        own = Call(layer, [Link(start)])
        holder = Model(
            "Sequential", name=layer.name, layers=[start.layer, layer], calls=[start, own], is_sequential=True
        )
        holder.inputs, holder.outputs = Link(start), Link(own)
        inner = _Translator(self._translation, holder, self._is_frozen or not self._current.is_trainable, self._path)
        model = inner.translate([given], is_wrapped=True)
        self._has_failed |= inner._has_failed
        return model.calls[1].layer if len(model.calls) == 2 and not model.calls[1].layer.is_operator else model

    def run(self, layer: Layer, *args: Any, **kwargs: Any) -> list[Link]:
        return self._apply(layer, list(args), kwargs, self._following)

    # The walk

    def translate(
        self, given: list[TensorSpec] | None, masks: list[Mask | None] | None = None, is_wrapped: bool = False
    ) -> Model:
        model, values = self._model, dict[Call, list[Any]]()
        for number, link in enumerate(links(model.inputs)):
            with self._translating(link.call.layer):
                values[link.call] = [Link(Call(link.call.layer))]
                fed = given[number] if given and number < len(given) else None
                layer = input_layer(self, model, link.call.layer, self._names[link.call.layer], fed)
                values[link.call] = [start := self.builder.call(layer)]
                if masks and masks[number : number + 1] != [None]:
                    self.masks.wanted[start] = self.masks.actual[start] = Mask("given", start)

        def value_of(link: Link) -> Any:
            outputs = values[link.call]
            if link.output < len(outputs):
                return outputs[link.output]
            if outputs[0].call.outputs and not outputs[0].call.layer.is_custom:
                raise ContradictionError(
                    f"it takes output {link.output} of {link.call.layer.name}, which has {len(outputs)}"
                )
            return Link(outputs[0].call, link.output)

        needed = set(needed_calls(links(model.outputs))[0])
        for call in model.calls:
            if call.layer.kind in SIDE_LAYERS:
                self.log.note("left out", "what add_loss and add_metric were given", call.layer.name)
            if call in needed and call not in values:
                values[call] = [Link(Call(call.layer))]
                with self._translating(call.layer):
                    values[call] = self._source_call(call, *map_links(value_of, [call.args, call.kwargs]))
        new = Model("Functional", name=calls.valid_name(model.name), generation=self.builder.generation)
        with self._translating(model):
            new.inputs = map_links(value_of, model.inputs)
            new.outputs = map_links(lambda link: operators.as_link(self.builder, value_of(link)), model.outputs)
            self._finish(new, is_wrapped)
        self.result = new
        return new

    def _finish(self, new: Model, is_wrapped: bool) -> None:
        kept = {*needed_calls(links(new.outputs))[0], *(link.call for link in links(new.inputs))}
        new.calls = [call for call in self.builder.calls if call in kept]
        new.layers = layers_by_depth(new)
        if self.source.generation < self.builder.generation == 3:
            self._confine_training(new.calls)
        elif self.builder.generation < self.source.generation and modes.reached_by_training(self._model.calls):
            raise NoExactFormError("Keras 3's releases differ in which layers its call with training=True reaches")
        if self._is_frozen and self.builder.generation == 3:
            new.arguments["trainable"] = False
        new.is_sequential = self._model.is_sequential and calls.is_chain(new)
        if new.is_sequential:
            new.kind = "Sequential"
        elif self._has_failed or (is_wrapped and len(new.calls) == 2 and not new.calls[1].layer.is_operator):
            return
        elif any(link.shape is None for link in links(new.inputs)):
            raise NoExactFormError("the shape of its input is not stored, and its operations need it")
        elif self._model.is_sequential and not is_wrapped:
            self.note("changed", "the Sequential becomes a functional model, which alone can hold operations")

    def _confine_training(self, calls: list[Call]) -> None:
        for call in calls:
            if not modes.depends_on_mode(call.layer):
                call.kwargs.pop("training", None)
        for call in modes.reached_by_training(calls):
            call.kwargs["training"] = False
            self.log.note("pinned", "", self._path + call.layer.name)

    @contextmanager
    def _translating(self, layer: Layer) -> Iterator[None]:
        """Logs what stops a layer and goes on, so that the user learns of every one at once."""
        self._current, self.builder.stem = layer, self._names.get(layer, layer.name)
        name = self._path + layer.name if layer is not self._model else self._path[:-1] or layer.name
        try:
            yield
        except NoExactFormError as error:
            if not self._has_failed or "not known" not in str(error):
                self.log.refusals.setdefault(name, str(error))
            self._has_failed = True
        except (ContradictionError, shapes.ConflictError) as error:
            self.log.contradictions.setdefault(name, str(error))
            self._has_failed = True
        except MALFORMED as error:
            if not self._has_failed:
                self.log.contradictions.setdefault(name, f"its config makes no sense for a {layer.kind} ({error!r})")
            self._has_failed = True

    def _source_call(self, call: Call, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
        layer = self._named(call.layer)
        if layer.kind == INPUT_LAYER:
            raise ContradictionError("the outputs need it, but it is none of the model's inputs")
        if layer.is_operator:
            return self._operator(layer, args, kwargs)
        args, kwargs = map_leaves(lambda leaf: calls.tensor_or_plain(self.builder, leaf), [args, kwargs])
        args, kwargs = calls.normal_form(layer, args, kwargs, self.source)
        original = args, kwargs
        self._is_masked = bool(links(kwargs.get("mask"))) or any(x in self.masks.wanted for x in links(args[:1]))
        args, kwargs = self.masks.prepared(layer, args, kwargs)
        outputs = (
            self.masks.attend(layer, args, kwargs)
            if "query_mask" in kwargs and len(set(self.masks.generations)) > 1
            else self._apply(layer, args, kwargs, 0)
        )
        if isinstance(layer, Model):
            self._masks_of_model(layer, links(original[0]), outputs, self.masks.wanted, lambda inner: inner.wanted)
        else:
            self.masks.wanted.pop(outputs[0], None)
            if mask := output_mask(layer, *original, self.masks.wanted, self.masks.generations[0]):
                self.masks.wanted[outputs[0]] = mask
        return outputs

    def _masks_of_model(self, model: Model, inputs: list[Link], outputs: list[Link], outer: Masks, pick: Any) -> None:
        inner = self._nested[model]
        for output, end in zip(outputs, links(inner.result.outputs), strict=False):
            if mask := through_model(pick(inner.masks).get(end), inner.result, inputs, outer):
                outer[output] = mask

    def _named(self, layer: Layer) -> Layer:
        """The source's layer under a name that the target takes, or the user's replacement for it."""
        if layer not in self._renamed:
            new = replace(layer, name=self._names.get(layer) or calls.valid_name(layer.name))
            if new.name != layer.name and not layer.is_operator:
                self.note("changed", "a slash in its name becomes an underscore, since Keras 3 takes none")
            if own := self._translation.replacements.get(layer.name):
                kept = {key: layer.arguments[key] for key in ("trainable", "dtype") if key in layer.arguments}
                arguments = layer.arguments.get("arguments") if layer.kind == "Lambda" else layer.arguments
                new = Layer(own, kept | (arguments or {}), name=new.name, is_custom=True, weights=layer.weights)
            if self._translation.homes.setdefault(layer, self._model) is not self._model and any(
                one.weights for one in layer.walk()
            ):
                self.note("untied", "each model that shares it gets a copy of its own")
            self._renamed[layer] = new
        return self._renamed[layer]

    def _operator(self, layer: Layer, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
        before = len(self.builder.calls)
        outputs: list[Any] = operators.translate_operator(self.builder, layer, args, kwargs, self.source)
        if layer.kind == "Lambda":
            self.note("changed", "the Lambda's code becomes operations, so the model loads in safe mode")
        last = self.builder.calls[-1].layer
        if len(self.builder.calls) > before and layer not in self._plans and last.kind != "TensorFlowOpLayer":
            last.name, self._plans[layer] = layer.name, []
        return outputs

    def _apply(self, layer: Layer, args: list[Any], kwargs: dict[str, Any], first_rule: int) -> list[Link]:
        if layer.kind == "Lambda" and not layer.is_custom:
            return [operators.as_link(self.builder, value) for value in self._operator(layer, args, kwargs)]
        if layer not in self._plans:
            self._next_rule.setdefault(layer, first_rule)
            self._plans[layer] = self._plan(layer, args)
        plan = self._plans[layer]
        if isinstance(plan, Layer):
            return self._final_call(layer, plan, args, kwargs)
        following, self._following = self._following, self._next_rule[layer]
        try:
            return self._follow(layer, plan, args, kwargs) if isinstance(plan, list) else plan(args, kwargs)
        finally:
            self._following = following

    def _follow(self, layer: Layer, steps: list[Any], args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
        value, states = args[0], []
        for step in steps:
            if not isinstance(step, Layer):
                value = step(value)
            elif step.name == layer.name:
                value, *states = self.run(step, value, *args[1:], **kwargs)
            else:
                (value,) = self.run(step, value)
        return [value, *states]

    def _plan(self, layer: Layer, args: list[Any]) -> Plan | Layer:
        inputs = links(args)
        if isinstance(layer, Model):
            path = f"{self._path}{layer.name}/"
            inner = self._nested[layer] = _Translator(self._translation, layer, self._is_frozen, path)
            model = inner.translate([link.spec for link in inputs], [self.masks.wanted.get(link) for link in inputs])
            self._has_failed |= inner._has_failed
            if len(inputs) != len(links(layer.inputs)):
                raise ContradictionError(f"it has {counted(len(links(layer.inputs)), 'input')}, and gets {len(inputs)}")
            return model
        if layer.is_custom:
            self.log.custom_objects[layer.registered_name or layer.kind] = None
            held = {id(child): self.wrapped(child, TensorSpec()) for child in layer.children}
            layer = replace(layer, arguments=map_leaves(lambda leaf: held.get(id(leaf), leaf), layer.arguments))
        for number in range(len(_RULES) if layer.is_custom else self._next_rule[layer], len(_RULES)):
            if (plan := _RULES[number](self, layer, inputs[0])) is not None:
                self._next_rule[layer] = number + 1
                return plan
        new = for_target(self, layer)
        known = None if new.is_custom else self.builder.target.find_class("layer", new.kind)
        if (self._is_frozen or not self._current.is_trainable) and (not known or known.takes("trainable")):
            new.arguments["trainable"] = False
        return new

    def _final_call(self, layer: Layer, new: Layer, args: list[Any], kwargs: dict[str, Any]) -> list[Link]:
        stored_args, stored_kwargs = calls.stored_form(new, args, kwargs, self.builder)
        calls.check_weights(new, links(args)[0].shape)
        call = self.builder.call(new, *stored_args, **stored_kwargs).call
        outputs = [Link(call, number) for number in range(calls.output_count(call))]
        if isinstance(layer, Model):
            self._masks_of_model(layer, links(args), outputs, self.masks.actual, lambda inner: inner.actual)
        elif mask := output_mask(new, args, kwargs, self.masks.actual, self.builder.generation):
            self.masks.actual[outputs[0]] = mask
        return outputs
