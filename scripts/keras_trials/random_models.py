"""A seed to a tiny Keras model, in whichever Keras this Python has: `random_model(seed)`.

The same seed gives the same model in the same release, and another model in another.
"""

import collections

import numpy as np

import architectures  # noqa: F401 (offers the architectures)
from compiling import compile_randomly
from installed import BACKEND, GENERATION, IS_EAGER, all_layers, clear_session, keras
from predicting import run_eagerly, train_one_step
from wiring import Builder

RandomModel = collections.namedtuple("RandomModel", "model inputs constructs is_sparse")
# Their weights are what `adapt` found.
ADAPTED = {"Normalization", "TextVectorization", "StringLookup", "IntegerLookup", "Discretization"}
# Inputs lie between -1 and 1. With this gain the sums in a layer often pass 2.5, where hard_sigmoid saturates.
GAIN = 2.0


def random_values(random, name, shape):
    if any(part in name for part in ("variance", "_std", "stddev", "gamma", "_betas", "renorm")):
        return random.uniform(0.4, 1.8, shape)
    if len(shape) < 2 or "embedding" in name or "alpha" in name:
        return random.uniform(-1, 1, shape)
    return random.normal(0, GAIN / np.sqrt(np.prod(shape[:-1])), shape)


def randomize_weights(model, random):
    """Leaves no weight at its default, where a copy that lost it would still predict the same."""
    pairs = collections.OrderedDict()
    for layer in all_layers(model):
        if type(layer).__name__ in ADAPTED or hasattr(layer, "layers"):
            continue
        for weight in layer.weights:
            shape = weight.get_value().shape if BACKEND == "theano" else tuple(map(int, weight.shape))
            if "float" in str(weight.dtype):
                values = random_values(random, getattr(weight, "path", None) or weight.name or "", shape)
                pairs[id(weight)] = weight, np.asarray(values, "float32")
    if GENERATION == 3:
        for weight, values in pairs.values():
            weight.assign(values)
    else:
        keras.backend.batch_set_value(list(pairs.values()))


def restore_defaults(model):
    """Undoes what running a model changed, but for its weights."""
    if IS_EAGER:
        model.run_eagerly = False
    for layer in all_layers(model):
        if getattr(layer, "stateful", False) and not hasattr(layer, "layers"):
            layer.reset_states()


def random_model(seed, compiled_share=0.3):
    """Raises, for about one seed in five, whatever Keras raises at a combination that it does not support."""
    clear_session()
    b, is_sparse = Builder(seed, compiled_share), False
    model, inputs = b.offer("architecture")(b)
    if b.is_compiled:
        is_sparse = compile_randomly(b, model)
        if b.chance(0.7) and model.trainable_weights and BACKEND != "theano":
            b.note("trained")
            run_eagerly(model)
            if not np.isfinite(train_one_step(model, inputs, is_sparse)):
                raise ValueError("the loss is not finite")
            restore_defaults(model)
    randomize_weights(model, b.random)
    return RandomModel(model, inputs, sorted(b.constructs), is_sparse)
