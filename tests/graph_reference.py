"""Compares inferred shapes with those that TensorFlow's tensors have when a function really runs."""

from typing import NamedTuple

from ckptscope.graphs.index import GraphIndex
from ckptscope.graphs.ops import STORED_OPS
from ckptscope.graphs.tracing.feeding import Feeding
from ckptscope.graphs.tracing.trace import Trace
from ckptscope.readers.opening import open_path


class Comparison(NamedTuple):
    tensors: int
    unknown: list
    wrong: list


def _is_compared(tensor):
    """Handles have no shape to speak of, and the size of a scratch output depends on the kernel."""
    op = tensor.op
    is_scratch = op.type.startswith("FusedBatchNorm") and tensor.value_index > 0
    return tensor.dtype.name not in ("resource", "variant") and op.type not in STORED_OPS and not is_scratch


def write_and_run(tf, function, inputs, path):
    """Saves the graph of `function` with an open batch and no stored shapes. Returns each tensor's real shape."""
    saved = {}

    def with_shapes(*arguments):
        results = tf.nest.flatten(function(*arguments))
        for number, result in enumerate(results):
            tf.identity(result, name=f"result{number}")
        graph = tf.compat.v1.get_default_graph()
        saved["graph"] = graph.as_graph_def()
        tensors = [tensor for op in graph.get_operations() for tensor in op.outputs if _is_compared(tensor)]
        return {tensor.name: tf.raw_ops.Shape(input=tensor) for tensor in tensors}

    specs = [tf.TensorSpec([None, *value.shape[1:]], value.dtype, f"input{n}") for n, value in enumerate(inputs)]
    concrete = tf.function(with_shapes, autograph=False).get_concrete_function(*specs)
    variables = {id(variable.handle): variable for variable in concrete.variables}
    nodes = {node.name: node for node in saved["graph"].node}
    for outer, inner in concrete.graph.captures:
        node = nodes[inner.op.name]
        if (variable := variables.get(id(outer))) is not None:
            node.op = "VarHandleOp"
            node.attr["dtype"].type = variable.dtype.as_datatype_enum
            node.attr["shape"].shape.CopyFrom(variable.shape.as_proto())
    for node in [*nodes.values(), *(node for body in saved["graph"].library.function for node in body.node_def)]:
        node.attr.pop("_output_shapes", None)
    path.write_bytes(saved["graph"].SerializeToString())

    # Optimizing a graph that runs once takes longer than running it.
    options = tf.config.optimizer.get_experimental_options()
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        return {name: tuple(shape.numpy().tolist()) for name, shape in concrete(*inputs).items()}
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False, **options})


def trace_of(graph, **feeding):
    return Trace(GraphIndex(graph), Feeding(**feeding))


def compare(tf, function, inputs, path):
    real = write_and_run(tf, function, inputs, path)
    trace = trace_of(open_path(str(path)).graph, batch=len(inputs[0]))
    unknown, wrong = [], [(step.name, step.conflict) for step in trace.steps if step.conflict]
    for name, shape in real.items():
        ours = trace.value(name).shape
        if ours is not None and (len(ours) != len(shape) or any(a not in (None, b) for a, b in zip(ours, shape))):  # noqa: B905
            wrong.append((name, ours, shape))
        elif ours != shape:
            unknown.append(name)
    return Comparison(len(real), unknown, wrong)


def transformer(keras, width=16, heads=2, length=12, words=50, blocks=1):
    """An encoder and a causal decoder, with padding masks."""
    layers = keras.layers

    def attend(x, memory, **options):
        mixed = layers.MultiHeadAttention(heads, width // heads, dropout=0.1)(x, memory, **options)
        return layers.LayerNormalization()(layers.Add()([x, mixed]))

    def feed_forward(x):
        return layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(4 * width, "gelu")(x)))

    source, target = keras.Input((length,), dtype="int32"), keras.Input((length - 3,), dtype="int32")
    x, y = (layers.Embedding(words, width, mask_zero=True)(tokens) for tokens in (source, target))
    for _ in range(blocks):
        x = feed_forward(attend(x, x))
    for _ in range(blocks):
        y = feed_forward(attend(attend(y, y, use_causal_mask=True), x))
    return keras.Model([source, target], layers.Dense(words, "softmax")(y))


def recurrent(keras, length=7):
    layers = keras.layers
    tokens = keras.Input((length,), dtype="int32")
    x = layers.Bidirectional(layers.LSTM(5, return_sequences=True))(layers.Embedding(20, 6, mask_zero=True)(tokens))
    x = layers.SimpleRNN(3)(layers.GRU(4, return_sequences=True)(x))
    return keras.Model(tokens, layers.Dense(2)(x))


def compare_model(tf, model, path, batch=2):
    inputs = [tf.ones([batch, *one.shape[1:]], one.dtype) for one in model.inputs]
    return compare(tf, lambda *given: model(list(given) if len(given) > 1 else given[0], training=False), inputs, path)
