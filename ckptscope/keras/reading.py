"""A stored config to a description. It survives any JSON: what makes no sense becomes one of the model's `faults`."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from ckptscope.errors import LimitError
from ckptscope.keras.classes import is_custom, module_of_operation
from ckptscope.keras.description import (
    INPUT_LAYER,
    LAYER_ARGUMENTS,
    Call,
    Component,
    Constant,
    Generation,
    Layer,
    Link,
    Model,
    TensorSpec,
    Training,
    as_shape,
    leaves,
    map_leaves,
)
from ckptscope.model.keras import Config, KerasModel

MAX_DEPTH = 100
_ONLY_IN_KERAS_1 = {"nb_filter", "border_mode", "W_constraint", "inner_init", "dim_ordering"}
_CONSTANT_INPUT = "_CONSTANT_VALUE"


@dataclass(frozen=True)
class _Reference:
    """A link as the config spells it."""

    layer: str
    call: int
    output: int
    spec: TensorSpec | None = None


def read_model(keras: KerasModel, path: str = "") -> Layer | None:
    """A `Model`; a plain `Layer` for a subclassed model, whose connections are code; None without a config."""
    if keras.config is None:
        return None
    return _Reader(generation_of(keras), path, keras.version).layer(keras.config, 0)


def read_layer(config: Config, generation: Generation, path: str = "") -> Layer:
    return _Reader(generation, path).layer(config, 0)


def read_training(keras: KerasModel, path: str = "") -> Training | None:
    if not keras.training_config:
        return None
    stored = _Reader(generation_of(keras), path).arguments(keras.training_config, 0)
    optimizer = stored.get("optimizer_config") or stored.get("optimizer")
    if not isinstance(optimizer, Component):
        optimizer = Component(optimizer) if isinstance(optimizer, str) else None
    return Training(optimizer, *map(stored.get, ("loss", "loss_weights", "metrics", "weighted_metrics")))


def generation_of(keras: KerasModel) -> Generation:
    """From the stored version. Keras 1.0 stored none, and then the spelling tells."""
    known: dict[str, Generation] = {"0": 1, "1": 1, "2": 2, "3": 3}
    if generation := known.get((keras.version or "").partition(".")[0]):
        return generation
    keys, pending = set[str](), [keras.config]
    while pending:
        if isinstance(item := pending.pop(), dict):
            keys.update(item)
            pending += item.values()
        elif isinstance(item, list):
            pending += item
    return 3 if keys & {"batch_shape", "keras_history"} else 1 if keys & _ONLY_IN_KERAS_1 else 2


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _is_reference(value: Any) -> bool:
    return isinstance(value, list | tuple) and [type(part) for part in value[:3]] == [str, int, int]


def _with_references(nest: Any) -> Any:
    """Before Keras 3, and among a model's inputs and outputs, a link is a list of a name and two numbers."""
    if _is_reference(nest) and len(nest) <= 4:
        return _Reference(*nest[:3])
    if isinstance(nest, dict):
        return {key: _with_references(item) for key, item in nest.items()}
    return type(nest)(map(_with_references, nest)) if type(nest) in (list, tuple) else nest


def _unpacked(nest: Any) -> Any:
    return nest[0] if type(nest) in (list, tuple) and len(nest) == 1 else nest


def _old_call(node: Any) -> tuple[list[Any], dict[str, Any]]:
    """Keras 1 and 2 store the first argument alone, and repeat all the others beside each of its tensors."""
    kwargs: dict[str, Any] = {}

    def first(nest: Any) -> Any:
        is_constant = type(nest) in (list, tuple) and list(nest[:2]) == [_CONSTANT_INPUT, -1] and len(nest) > 2
        if is_constant or _is_reference(nest):
            if len(nest) > 3 and isinstance(nest[3], dict):
                kwargs.update(_with_references(nest[3]))
            return nest[2] if is_constant else _Reference(*nest[:3])
        if isinstance(nest, dict):
            return {key: first(item) for key, item in nest.items()}
        return [first(item) for item in nest] if type(nest) in (list, tuple) else nest

    return [first(node)], kwargs


class _Reader:
    def __init__(self, generation: Generation, path: str, version: str | None = None) -> None:
        self._generation, self._path, self._version = generation, path, version
        self._shared: dict[int, Layer] = {}

    def arguments(self, config: Any, depth: int) -> dict[str, Any]:
        items = config.items() if isinstance(config, dict) else ()
        return {key: self._value(item, depth + 1, key in LAYER_ARGUMENTS) for key, item in items}

    def _value(self, stored: Any, depth: int, holds_layers: bool = False) -> Any:
        if not isinstance(stored, list | dict):
            return stored
        if depth > MAX_DEPTH:
            raise LimitError(self._path, f"its config is nested deeper than the limit of {MAX_DEPTH}")
        if isinstance(stored, list):
            return [self._value(item, depth + 1, holds_layers) for item in stored]
        if not isinstance(kind := stored.get("class_name"), str):
            return self.arguments(stored, depth)
        inner = stored.get("config", stored.get("items"))
        if kind in ("__tuple__", "TensorShape"):
            items = self._value(inner, depth + 1, holds_layers)
            return tuple(items) if isinstance(items, list) else None
        if kind == "__ellipsis__":
            return ...
        if holds_layers and kind not in ("function", "__lambda__"):
            return self.layer(stored, depth)
        own = {"name": inner} if isinstance(inner, str) else self.arguments(inner, depth)
        if kind == "__slice__":
            return slice(own.get("start"), own.get("stop"), own.get("step"))
        if kind in ("__tensor__", "__numpy__"):
            return Constant(own.get("value"), _text(own.get("dtype")))
        if kind == "__keras_tensor__" and _is_reference(own.get("keras_history")):
            history: Any = own["keras_history"]
            spec = TensorSpec(as_shape(own.get("shape")), _text(own.get("dtype")))
            return _Reference(history[0], history[1], history[2], spec)
        return Component(kind, own, _text(stored.get("module")), _text(stored.get("registered_name")), stored)

    def layer(self, stored: Config, depth: int) -> Layer:
        if depth > MAX_DEPTH:
            raise LimitError(self._path, f"its config is nested deeper than the limit of {MAX_DEPTH}")
        identity = stored.get("shared_object_id")
        if isinstance(identity, int) and identity in self._shared:
            return self._shared[identity]
        kind, config = str(stored.get("class_name")), stored.get("config")
        # Keras 1 and early 2 store a Sequential as a bare list.
        config = {"layers": config} if isinstance(config, list) else config if isinstance(config, dict) else {}
        is_model = isinstance(config.get("layers"), list) and (kind == "Sequential" or "output_layers" in config)
        wiring = ("layers", "input_layers", "output_layers") if is_model or kind == "Merge" else ()
        arguments = self.arguments({key: item for key, item in config.items() if key not in wiring}, depth)
        module = _text(stored.get("module"))
        if self._generation == 3 and not module and "inbound_nodes" in stored:
            module = module_of_operation(kind, config)
        layer = (Model if is_model else Layer)(
            kind,
            arguments,
            module,
            _text(stored.get("registered_name")),
            stored,
            name=str(config.get("name") or stored.get("name") or kind.lower()),
            generation=self._generation,
            built_shape=self.arguments(stored.get("build_config"), depth).get("input_shape")
            or self._value(stored.get("build_input_shape"), depth)
            or arguments.get("build_input_shape"),
        )
        if isinstance(layer, Model):
            entries = [entry for entry in config["layers"] if isinstance(entry, dict)]
            if "output_layers" in config:
                self._functional(layer, config, entries, depth + 3)
            else:
                self._sequential(layer, entries, depth + 3)
        layer.is_custom = is_custom(layer, self._version)
        if kind == "Bidirectional" and isinstance(forward := arguments.get("layer"), Layer):
            arguments["backward_layer"] = arguments.get("backward_layer") or self._reversed(forward, depth)
        if isinstance(identity, int):
            self._shared[identity] = layer
        return layer

    def _reversed(self, forward: Layer, depth: int) -> Layer:
        """The copy that Bidirectional makes for itself."""
        backward = _Reader(self._generation, self._path, self._version).layer(forward.stored or {}, depth + 10)
        backward.name, backward.is_implied = f"backward_{forward.name}", True
        backward.arguments.update(name=backward.name, go_backwards=not forward.arguments.get("go_backwards"))
        return backward

    def _sequential(self, model: Model, entries: list[Config], depth: int) -> None:
        layers = [self.layer(entry, depth) for entry in entries]
        config = entries[0].get("config") if entries else None
        branches = config.get("layers") if isinstance(config, dict) and layers[0].kind == "Merge" else None
        if isinstance(branches, list):
            ends = [self._branch(model, branch, depth + 3) for branch in branches if isinstance(branch, dict)]
            model.inputs = [Link(call) for call in model.calls if call.layer.kind == INPUT_LAYER]
            end: Any = ends
        else:
            model.is_sequential = True
            first = layers.pop(0) if layers and layers[0].kind == INPUT_LAYER else self._implied_input(model, layers)
            model.layers.append(first)
            model.calls.append(Call(first))
            model.inputs = end = Link(model.calls[0])
        for layer in layers:
            model.layers.append(layer)
            if layer.kind != INPUT_LAYER:
                model.calls.append(Call(layer, [end]))
                end = Link(model.calls[-1])
        model.outputs = end

    def _branch(self, model: Model, stored: Config, depth: int) -> Any:
        """Keras 1 lets a Sequential begin with a Merge of whole models, whose layers it stores as its own."""
        branch = self.layer(stored, depth)
        if not isinstance(branch, Model):
            model.faults.append(f"a branch of its Merge, {branch.name}, is no model")
            return None
        model.layers += branch.layers
        model.calls += branch.calls
        model.faults += branch.faults
        return branch.outputs

    def _implied_input(self, model: Model, layers: list[Layer]) -> Layer:
        first = layers[0] if layers else model
        declaring = first
        while isinstance(declaring, Model) and isinstance(declaring.inputs, Link):
            declaring = declaring.inputs.call.layer
        shape = declaring.input_shape or as_shape(model.built_shape) or as_shape(first.built_shape)
        arguments = {"name": f"{first.name}_input", "batch_input_shape": shape, "dtype": declaring.dtype}
        return Layer(INPUT_LAYER, arguments, name=f"{first.name}_input", generation=self._generation, is_implied=True)

    def _functional(self, model: Model, config: Config, entries: list[Config], depth: int) -> None:
        calls: dict[str, list[Call]] = {}
        for entry in entries:
            layer = self.layer(entry, depth)
            model.layers.append(layer)
            nodes = self._value(entry.get("inbound_nodes"), depth)
            own = [self._call(layer, node) for node in nodes if node] if isinstance(nodes, list) else []
            if (name := str(entry.get("name") or layer.name)) in calls:
                model.faults.append(f"two layers are named {name}")
            calls[name] = own or ([Call(layer)] if layer.kind == INPUT_LAYER else [])
        ends = [_with_references(self._value(config.get(key), depth)) for key in ("input_layers", "output_layers")]
        _Connector(model, calls).connect(*map(_unpacked, ends))

    def _call(self, layer: Layer, node: Any) -> Call:
        if isinstance(node, dict) and node.keys() == {"args", "kwargs"}:
            args, kwargs = node["args"], node["kwargs"]
            return Call(
                layer, list(args) if type(args) in (list, tuple) else [], kwargs if type(kwargs) is dict else {}
            )
        args, kwargs = _old_call(node)
        keeps_nesting = layer.kind in ("TFOpLambda", "SlicingOpLambda", "InstanceMethod", "ClassMethod")
        return Call(layer, args if keeps_nesting else [_unpacked(args[0])], kwargs)


class _Connector:
    """Turns references into links, and puts the calls in order."""

    def __init__(self, model: Model, calls: dict[str, list[Call]]) -> None:
        self._model, self._calls = model, calls
        self._first_number: dict[str, int] = {}

    def connect(self, inputs: Any, outputs: Any) -> None:
        model, calls = self._model, [call for own in self._calls.values() for call in own]
        if model.generation == 3:
            # It numbers the calls of a nested functional model from 1 among the outputs, and from 0 elsewhere.
            outputs = map_leaves(self._from_zero, outputs)
        else:
            # A nested model's own construction is its call 0, unless it is a Sequential that was built later.
            for leaf in leaves([[[call.args, call.kwargs] for call in calls], outputs]):
                if isinstance(leaf, _Reference) and self._nested(leaf):
                    self._first_number[leaf.layer] = min(self._first_number.get(leaf.layer, leaf.call), leaf.call)
        for call in calls:
            call.args, call.kwargs = map_leaves(self._link, [call.args, call.kwargs])
        model.inputs, model.outputs = map_leaves(self._link, [inputs, outputs])
        model.calls = self._in_order(calls)

    def _nested(self, reference: _Reference) -> Model | None:
        own = self._calls.get(reference.layer)
        return own[0].layer if own and isinstance(own[0].layer, Model) else None

    def _from_zero(self, leaf: Any) -> Any:
        if isinstance(leaf, _Reference) and (nested := self._nested(leaf)) and not nested.is_sequential:
            return _Reference(leaf.layer, max(leaf.call - 1, 0), leaf.output)
        return leaf

    def _link(self, leaf: Any) -> Any:
        if not isinstance(leaf, _Reference):
            return leaf
        own, number = self._calls.get(leaf.layer, []), leaf.call - self._first_number.get(leaf.layer, 0)
        if len(own) == 1:
            number = 0  # some releases also count the calls that other models made
        if not 0 <= number < len(own) or not 0 <= leaf.output < 10_000:
            what = f"call {leaf.call} of {leaf.layer}" if leaf.layer in self._calls else f"the layer {leaf.layer}"
            self._model.faults.append(f"it refers to {what}, which it does not hold")
            return Link(Call(Layer("", name=leaf.layer)))
        if leaf.spec:
            own[number].outputs += [TensorSpec()] * (leaf.output + 1 - len(own[number].outputs))
            own[number].outputs[leaf.output] = leaf.spec
        return Link(own[number], leaf.output)

    def _in_order(self, calls: list[Call]) -> list[Call]:
        """A shared layer is listed once, before what feeds its later calls."""
        known, work = set(calls), calls[::-1]
        done: dict[Call, None] = {}
        waiting = defaultdict(list)
        while work:
            call = work.pop()
            if lacking := next(
                (link.call for link in call.inputs if link.call in known and link.call not in done), None
            ):
                waiting[lacking].append(call)
            else:
                done[call] = None
                work += reversed(waiting.pop(call, []))
        if stuck := [call for held in waiting.values() for call in held]:
            self._model.faults.append(f"the layer {stuck[0].layer.name} depends on its own output")
        return [*done, *stuck]
