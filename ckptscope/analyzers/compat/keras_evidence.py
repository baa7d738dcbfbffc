"""A "yes" needs evidence: the constructs that a model is made of, and those that no trial covers in a release."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from ckptscope.analyzers.compat.blocker import EXAMPLES, Blocker
from ckptscope.analyzers.compat.keras_saved import Container, SavedKeras
from ckptscope.findings import codes
from ckptscope.keras.classes import LOOKUP_LAYERS, is_standalone
from ckptscope.keras.description import OPERATOR_LAYERS, Component, Constant, Layer, Model, links
from ckptscope.keras.mentions import NAMED_BY_STRING, Mention, kind_of
from ckptscope.keras.spelling import lacks_input_shape
from ckptscope.keras.variables import variables_of
from ckptscope.releases import KERAS_3, Keras, Release
from ckptscope.releases.evidence import is_tested, source_name
from ckptscope.releases.kerases import default_arguments

_CONTAINERS: dict[Container, str] = {
    "hdf5": "an .h5 file",
    "zip": "a .keras file",
    "folder": "a .keras file",
    "saved_model": "a SavedModel",
    "json": "a model.json",
}
# Their values choose no code. Whether a release takes the argument at all is in its table.
_FREE = {
    "name", "seed", "batch_input_shape", "batch_shape", "build_input_shape", "input_length", "equation", "bias_axes",
    "mask_token", "oov_token", "vocabulary_size", "function", "module", "output_shape_module", "node_def", "constants",
    "sparse", "ragged", "fn",
}  # fmt: skip
_MASK_USERS = ("Attention", "AdditiveAttention", "MultiHeadAttention", "BatchNormalization", "GroupNormalization")
_LAST_EXPERIMENTAL = Release(2, 5)  # the preprocessing layers were rewritten after it
_OF_EVERY_LAYER = ("trainable", "dtype", "autocast")


class Construct(NamedTuple):
    name: str
    # Keras 2 builds a layer from its config in the same way, whatever holds that.
    depends_on_container: bool = False


def constructs_of(saved: SavedKeras) -> dict[Construct, list[str]]:
    """Each with the layers that use it."""
    found: dict[Construct, list[str]] = {Construct(f"{_CONTAINERS[saved.container]} of {_writer(saved)}", True): []}
    for alike in saved.alike:
        for name in _of_mention(alike[0], saved):
            is_bound = alike[0].name in LOOKUP_LAYERS | OPERATOR_LAYERS and "=" not in name
            is_bound = is_bound or (alike[0].kind == "activation" and alike[0].component is not None)
            found.setdefault(Construct(name, is_bound), []).extend(mention.owner for mention in alike)
    for model in saved.models:
        for name, place in _of_wiring(model):
            found.setdefault(Construct(name), []).append(place)
    for construct, place in _of_whole(saved):
        found.setdefault(construct, []).append(place)
    return found


def _of_whole(saved: SavedKeras) -> Iterator[tuple[Construct, str]]:
    """What depends on the writer or on other layers, where the layer's own config does not show it."""
    layers = list(saved.root.walk()) if saved.root else []
    is_early = saved.generation == 2 and saved.writer is not None and saved.writer <= _LAST_EXPERIMENTAL
    writer = "tf.keras 2.3 to 2.5" if is_early and _writer(saved) == "tf.keras" else _writer(saved)
    is_masked = any(layer.starts_mask for layer in layers)
    for layer in layers:
        is_bilinear = layer.arguments.get("interpolation") == "bilinear"
        if layer.kind in (*LOOKUP_LAYERS, "RandomCrop") or (layer.kind == "UpSampling2D" and is_bilinear):
            yield (
                Construct(f"{'bilinear ' * is_bilinear}{layer.kind} of {writer}", layer.kind in LOOKUP_LAYERS),
                layer.name,
            )
        if layer.kind in LOOKUP_LAYERS and not layer.arguments.get("vocabulary"):
            yield Construct(f"{layer.kind} with its vocabulary outside the config", True), layer.name
        if isinstance(layer.arguments.get("activation"), Component) and saved.generation == 2:
            yield Construct("a layer as an activation", True), layer.name
        if is_masked and layer.kind == "Bidirectional" and any(x.get("return_sequences") for x in layer.children):
            unrolled = "n unrolled" if any(x.get("unroll") for x in layer.children) else ""
            yield Construct(f"masked sequences out of a{unrolled} Bidirectional of {writer}"), layer.name
        if is_masked and (layer.kind in _MASK_USERS or (isinstance(layer, Model) and layer is not saved.root)):
            yield Construct(f"a mask with {'a nested model' if isinstance(layer, Model) else layer.kind}"), layer.name
    for model in saved.models:
        if lacks_input_shape(model):
            yield Construct(f"a Sequential of {writer} that stores no shape", True), model.name
        if model.is_sequential and saved.container == "saved_model":
            how = "with" if model.built_shape else "without"
            yield Construct(f"a Sequential in a SavedModel of {writer}, {how} its built shape", True), model.name
        if model.is_sequential and model is not saved.root and is_standalone(saved.version):
            starts = " that starts with another" * any(isinstance(layer, Model) for layer in model.layers[:2])
            yield Construct(f"a nested Sequential of {writer}{starts}"), model.name
    for layer, count in Counter(layer for model in saved.models for layer in set(model.layers)).items():
        if count > 1:
            yield Construct("a layer that several models share", True), layer.name
    names = Counter(layer.name for layer in layers if any(variables_of(layer) or ()))
    if saved.names_by_path and (repeated := [name for name, count in names.items() if count > 1]):
        yield Construct("layers of one name in several models", True), repeated[0]


def _writer(saved: SavedKeras) -> str:
    if saved.generation != 2:
        return f"Keras {saved.generation}"
    if is_standalone(saved.version):
        return "standalone Keras 2"
    return "tf.keras before 2.3" if (saved.version or "").endswith("-tf") else "tf.keras"


def _of_mention(mention: Mention, saved: SavedKeras) -> Iterator[str]:
    layer = mention.component if isinstance(mention.component, Layer) else None
    if isinstance(layer, Model) or mention.kind in ("policy", "bytecode"):
        return
    if layer and layer.is_custom:
        yield "a layer of your own"
        return
    what = "operation" if layer and layer.is_operation else "object" if mention.kind == "other" else mention.kind
    yield f"the {what} {mention.name}"
    defaults = default_arguments(saved.generation, mention.name) if layer else {}
    for key, value in mention.arguments.items():
        if key in _FREE or kind_of(key) in NAMED_BY_STRING:
            continue
        value = layer.dtype_policy if layer and key == "dtype" else value
        is_usual = value == defaults[key] if key in defaults else not value
        if not is_usual and value != "float32" and (text := _value_text(value, is_of_layer=layer is not None)):
            yield f"{'Layer' if layer and key in _OF_EVERY_LAYER else mention.name}.{key}={text}"


def _value_text(value: Any, is_of_layer: bool) -> str | None:
    """A choice stands for itself, and a number for all numbers."""
    if isinstance(value, bool | str):
        return str(value)[:40]
    if isinstance(value, Constant):
        return "an array"
    if not is_of_layer:
        return None
    return "a number" if isinstance(value, int | float) else "a list" if type(value) in (list, tuple) else None


def _of_wiring(model: Model) -> Iterator[tuple[str, str]]:
    kind = "a Sequential" if model.is_sequential else "a functional model"
    yield kind, model.name
    if model.is_sequential and model.layers[0].is_implied:
        yield f"a Sequential without an {'InputLayer' if model.layers[0].input_shape else 'input shape'}", model.name
    for side, ends in (("inputs", model.inputs), ("outputs", model.outputs)):
        if isinstance(ends, dict):
            yield f"a dict of {side}", model.name
        elif len(links(ends)) > 1:
            yield f"several {side}", model.name
    for layer, count in Counter(call.layer for call in model.calls).items():
        if isinstance(layer, Model):
            yield f"{'a Sequential' if layer.is_sequential else 'a functional model'} inside {kind}", layer.name
        if count > 1:
            yield f"a shared {'model' if isinstance(layer, Model) else 'layer'}", layer.name
    for call in model.calls:
        if call.layer.kind not in OPERATOR_LAYERS and not call.layer.is_operation:
            keys = [  # in stored order, which decides the order of the layers in tf_keras
                key
                for key, value in call.kwargs.items()
                if value is not None and value is not False and (links(value) or not isinstance(value, list | tuple))
            ]
            yield from ((f"the call argument {key}", call.layer.name) for key in keys)
            if len(keys) > 1:
                yield f"the call arguments {' and '.join(keys)} together", call.layer.name


def untested(constructs: dict[Construct, list[str]], saved: SavedKeras, keras: Keras) -> Iterator[Blocker]:
    own = [source_name(saved.generation, evidence_container(saved))]
    every = [source_name(saved.generation, container) for container in _CONTAINERS]
    for (name, depends_on_container), places in constructs.items():
        # Keras 3 has one reader of configs for .h5 files, and another for the rest.
        if not is_tested(name, own if depends_on_container or keras.release >= KERAS_3 else every, keras):
            examples = tuple(dict.fromkeys(places))[:EXAMPLES]
            yield Blocker(
                codes.UNTESTED, "unknown", f"No trial covers {name}.", op=name, nodes=examples, count=len(places)
            )


def evidence_container(saved: SavedKeras) -> Container:
    """One loader reads a .keras file and its unzipped folder."""
    return "zip" if saved.container == "folder" else saved.container
