"""Ways of connecting layers that some releases of Keras cannot read back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ckptscope.analyzers.compat.blocker import EXAMPLES, Blocker
from ckptscope.analyzers.compat.keras_names import BUILD_FROM_CODE
from ckptscope.analyzers.compat.keras_saved import SavedKeras
from ckptscope.findings import codes
from ckptscope.keras import spelling
from ckptscope.keras.classes import RECURRENT_LAYERS
from ckptscope.keras.consistency import needs_open_size, stored_out_of_order
from ckptscope.keras.description import Call, Layer, Model, links
from ckptscope.keras.ordering import hdf5_order, places
from ckptscope.keras.spelling import FIRST_WITH_NAMED_SEQUENTIALS, WITHOUT_LISTED_SEQUENTIALS
from ckptscope.releases import KERAS_3, Release

FIRST_WITH_BARE_REFERENCES = Release(3, 4)
UNPACKS_A_LIST_OF_ONE = Release(3, 5), Release(3, 10)
THAWS_BIDIRECTIONAL = Release(2, 2), Release(2, 11)
FIRST_TO_BUILD_LAYERS_APART = Release(3, 16)  # those of a Sequential in a .keras file

Rule = tuple[Callable[[Release], bool], Blocker]  # with the releases in which it blocks


def _no(message: str, names: Sequence[str], way_out: str = BUILD_FROM_CODE) -> Blocker:
    return Blocker(codes.KERAS_FORMAT, "no", message, way_out, nodes=tuple(names[:EXAMPLES]), count=len(names))


def _is_keras_3(release: Release) -> bool:
    return release >= KERAS_3


def wiring_rules(saved: SavedKeras) -> Iterator[Rule]:
    for model in saved.models if saved.container != "saved_model" else ():
        yield from _sequential(model, saved) if model.is_sequential else _functional(model, saved)
    if isinstance(saved.root, Model) and saved.container in ("hdf5", "json") and saved.generation == 2:
        yield from _listed_weights(saved.root, saved)
        yield from _uneven_halves(saved.root)


def _listed_weights(root: Model, saved: SavedKeras) -> Iterator[Rule]:
    if spelling.lacks_input_shape(root) and any(layer.weights for layer in root.walk()):
        message = "The Sequential stores no input shape, so it has no variables yet when its weights are loaded."
        yield lambda release: True, _no(message, [root.name])
    if needs_open_size(root):
        message = "The Sequential does not store the length of its input, which the weights of a later layer depend on."
        yield lambda release: True, _no(message, [root.name])
    if shuffled := stored_out_of_order(root, saved.artifact):
        message = "A nested model was saved frozen and its config does not say so, which shuffles its weights."
        yield lambda release: True, _no(message, shuffled)
    if thawed := [layer.name for layer in root.layers if _is_shuffled_by_thawing(layer)]:
        first, last = THAWS_BIDIRECTIONAL
        message = f"From {first} to {last} a frozen Bidirectional loads as trainable, which shuffles the weights."
        yield lambda release: first <= release <= last, _no(message, thawed, "Load it in a later release.")


def _is_shuffled_by_thawing(top: Layer) -> bool:
    frozen = (layer for layer in top.walk() if layer.kind == "Bidirectional" and not layer.is_trainable)
    thawed = {inner for layer in frozen for half in layer.children if half.is_trainable for inner in half.walk()}
    return bool(thawed) and hdf5_order(top) != sorted(
        places(top), key=lambda place: not (place.is_trained or place.layer in thawed)
    )


def _uneven_halves(root: Model) -> Iterator[Rule]:
    """The loader gives each direction half of the arrays, and takes the third of an LSTM or GRU for its bias."""
    pairs = ((layer, layer.children) for layer in root.walk() if layer.kind == "Bidirectional")
    if uneven := [
        layer.name
        for layer, halves in pairs
        if [bool(half.get("use_bias")) for half in halves] == [True, False] and halves[1].kind in ("LSTM", "GRU")
    ]:
        message = "Keras 2 does not read an .h5 file back in which only the forward half of a Bidirectional has a bias."
        yield lambda release: release < KERAS_3, _no(message, uneven, "Save the model in another format.")


def _sequential(model: Model, saved: SavedKeras) -> Iterator[Rule]:
    if spelling.is_bare_list(model):
        message = f"A Sequential's config is a bare list, which {WITHOUT_LISTED_SEQUENTIALS} and Keras 3 cannot read."
        way_out = "Load it in another release of Keras 2, and save it again."
        yield lambda release: release == WITHOUT_LISTED_SEQUENTIALS or release >= KERAS_3, _no(message, [], way_out)
    else:
        message = f"Before {FIRST_WITH_NAMED_SEQUENTIALS}, a Sequential's config must be a bare list."
        yield lambda release: release < FIRST_WITH_NAMED_SEQUENTIALS, _no(message, [], "Use a newer release.")
    if model.layers[0].is_implied and any(layer.input_shape for layer in model.layers[1:2]):
        message = "Without an InputLayer, Keras 3 takes the batch axis of the first layer's shape for one more axis."
        yield _is_keras_3, replace(_no(message, [model.layers[1].name]), rewrite="--target-tf")
    before_plain = (layer for layer, after in pairwise(model.layers) if not isinstance(after, Model))
    if bases := [layer.name for layer in before_plain if isinstance(layer, Model) and _returns_list(layer)]:
        first, last = UNPACKS_A_LIST_OF_ONE
        end = FIRST_TO_BUILD_LAYERS_APART if saved.names_by_path else Release(4, 0)
        message = "This Keras makes a list of a nested model's one output, which the Sequential's next layer refuses."
        yield lambda release: KERAS_3 <= release < end and not first <= release <= last, _no(message, bases)


def _returns_list(model: Model) -> bool:
    while model.is_sequential and isinstance(last := model.layers[-1], Model):
        model = last
    return spelling.lists_single_output(model)


def _functional(model: Model, saved: SavedKeras) -> Iterator[Rule]:
    if spelling.has_bare_end(model):
        first = FIRST_WITH_BARE_REFERENCES
        message = f"The model names its one input or output without a list, which Keras 3 reads from {first} on."
        yield lambda release: KERAS_3 <= release < first, _no(message, [model.name], f"Use Keras {first} or later.")
    if miscounted := spelling.miscounted_layers(model):
        message = "The calls of a nested model are numbered from 1, so Keras 3 fails or hangs on them."
        yield _is_keras_3, _no(message, miscounted)
        sequentials = (layer for layer in model.layers if isinstance(layer, Model) and layer.name in miscounted)
        if shapeless := [layer.name for layer in sequentials if spelling.lacks_input_shape(layer)]:
            message = (
                "A nested Sequential has no input shape and its calls are numbered from 1, so tf.keras fails or hangs."
            )
            yield lambda release: release < KERAS_3, _no(message, shapeless)
    if model.generation == 3:
        if saved.container == "hdf5" and (operations := [x.layer.name for x in model.calls if _is_operation(x)]):
            message = (
                "An .h5 file stores an operation such as x + y by its bare name, which Keras 3 takes for a layer's."
            )
            yield _is_keras_3, _no(message, operations, "Save the model as .keras.")
        return
    if keyed := [call.layer.name for call in model.calls if _has_named_inputs(call)]:
        message = "Keras 3 does not read the tensors that Keras 2 passed by keyword, in a dict or as a state."
        yield _is_keras_3, _no(message, keyed)


def _is_operation(call: Call) -> bool:
    """The layer Softmax happens to stand in for the operation of that name."""
    return call.layer.is_operation and call.layer.kind != "Softmax"


def _has_named_inputs(call: Call) -> bool:
    """Keras 2 lists the initial state of a recurrent layer among its inputs."""
    has_state = call.layer.kind in RECURRENT_LAYERS and len(links(call.args)) > 1
    return has_state or bool(links(call.kwargs)) or dict in map(type, call.args)
