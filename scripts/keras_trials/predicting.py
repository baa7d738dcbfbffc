"""Seeded inputs for a model, and a sample of what it predicts for them.

An input is described by `shape`, `dtype`, `below` (the bound of an index, else None) and `key` (in a dict of inputs).
"""

import numpy as np

from installed import GENERATION, IS_EAGER, all_layers, keras, shape_of, tf

WORDS = ["red", "green", "blue", "sky", "sea", "other"]
SAMPLE_SIZE = 48


def guess_inputs(model):
    """Descriptions for the inputs of a model that someone else built."""
    table_sizes = [layer.input_dim for layer in all_layers(model) if type(layer).__name__ == "Embedding"]
    try:
        structure = model.input
    except (AttributeError, ValueError):
        structure = None
    named = sorted(structure.items()) if isinstance(structure, dict) else [(None, each) for each in model.inputs]
    described = []
    for key, tensor in named:
        dtype, shape = getattr(tensor.dtype, "name", tensor.dtype), shape_of(tensor)
        batch = (getattr(tensor, "_keras_shape", None) or tensor.shape)[0]
        is_index = "int" in dtype or (table_sizes and len(shape) == 1)
        unknown = 64 if len(shape) == 3 else 16  # an image must survive several poolings
        described.append(
            {
                "shape": [getattr(batch, "value", batch) or 2] + [size or unknown for size in shape],
                "dtype": dtype,
                "below": min(table_sizes or [4]) if is_index else None,
                "key": key,
            }
        )
    return described


def draw(random, described):
    shape, dtype = described["shape"], described["dtype"]
    if dtype == "string":
        return tf.constant(random.choice(WORDS, shape))
    values = random.randint(0, described["below"], shape) if described["below"] else random.uniform(-1, 1, shape)
    return values.astype(dtype)


def batch_for(inputs):
    random = np.random.RandomState(7)
    arrays = [draw(random, described) for described in inputs]
    if GENERATION == 3 and any(described["dtype"] == "string" for described in inputs):
        arrays = [tf.convert_to_tensor(array) for array in arrays]  # it takes no mixture
    if inputs[0]["key"]:
        return dict(zip([described["key"] for described in inputs], arrays))
    return arrays[0] if len(arrays) == 1 else arrays


def leaves(structure):
    if isinstance(structure, dict):
        return leaves([item for _, item in sorted(structure.items())])
    if isinstance(structure, (list, tuple)):
        return [leaf for item in structure for leaf in leaves(item)]
    return [structure]


def map_leaves(function, structure):
    if isinstance(structure, dict):
        return {key: map_leaves(function, item) for key, item in structure.items()}
    if isinstance(structure, (list, tuple)):
        return type(structure)(map_leaves(function, item) for item in structure)
    return function(structure)


def summary(output):
    values = np.asarray(output).astype("float64")
    positions = np.linspace(0, values.size - 1, min(values.size, SAMPLE_SIZE)).astype(int)
    return {"shape": list(values.shape), "sample": [float("%.7g" % value) for value in values.flat[positions]]}


def run_eagerly(model):
    """Tracing costs ten times as much as running a tiny model. JAX is the exception: it compiles op by op."""
    if IS_EAGER and keras.backend.backend() != "jax":
        if GENERATION == 3:
            model.jit_compile = False
        model.run_eagerly = True


def predict(model, inputs):
    return [summary(output) for output in leaves(model.predict_on_batch(batch_for(inputs)))]


def train_one_step(model, inputs, is_sparse=False):
    """Returns the loss. The targets suit every loss: probabilities or, if sparse, class 0."""
    random, batch = np.random.RandomState(11), batch_for(inputs)

    def target(output):
        shape = np.shape(output)
        if is_sparse:
            return np.zeros(shape[:-1] + (() if IS_EAGER else (1,)), "float32")
        return random.randint(0, 2, shape).astype("float32")

    return float(leaves(model.train_on_batch(batch, map_leaves(target, model.predict_on_batch(batch))))[0])
