"""Whole models. Each function returns the model and the descriptions of its inputs."""

import numpy as np

from dice import offered
from installed import GENERATION, IS_EAGER, TENSORFLOW, keras, shape_of
from layer_recipes import dense, embedding, plain_recurrent
from predicting import WORDS, batch_for
from recipes import FunctionalRecipe, Recipe, SequentialRecipe, new_input

BATCH = 3
TOKENS = 4  # so few that 0, the masked one, is common


def described(shape, dtype="float32", below=None):
    return {"shape": [BATCH] + [size or 6 for size in shape], "dtype": dtype, "below": below, "key": None}


def float_shape(b, rank=None):
    rank = rank or b.pick(1, 1, 2, 2, 2, 3, 3, 3, 4)
    sizes = b.sizes(rank - 1, *((3, 4) if rank == 4 else (4, 7)))
    if rank in (2, 3) and b.chance(0.12):
        b.note("input:unknown-size")
        sizes = (None,) * (rank - 1)
    return sizes + (b.between(2, 4),)


def source(b):
    """An input's shape, its description, and the layers that make floats of it."""
    if b.chance(0.2):
        shape = (b.pick(5, 6, None),)
        return shape, described(shape, b.pick("int32", "float32"), TOKENS), [embedding(b, TOKENS, shape[0])]
    shape = float_shape(b)
    return shape, described(shape), []


def through(b, x, recipes):
    for recipe in recipes:
        x = b.make(recipe)(x)
    return x


def head(b):
    """Probabilities, which every loss and metric accepts."""
    return [Recipe("Dense", units=3, activation=b.pick("softmax", "sigmoid"))] if b.is_compiled else []


def finished(b, model, inputs):
    if not getattr(model, "built", True) or (IS_EAGER and not model.inputs):
        if IS_EAGER and b.chance(0.5):
            model(batch_for(inputs))
        else:
            model.build((None,) + tuple(inputs[0]["shape"][1:]))
    return model, inputs


@offered("architecture", 6)
def sequential(b):
    shape, description, first = source(b)
    layers = first + b.chain(through(b, new_input(shape, description["dtype"]), first), b.between(2, 4))[1]
    start = b.pick("input_shape", "input_shape", "InputLayer", "input_shape" if GENERATION == 1 else "deferred")
    recipe = SequentialRecipe(layers + head(b), shape, start, description["dtype"], b.rarely(BATCH))
    return finished(b, b.make(recipe), [description])


@offered("architecture")
def stateful(b):
    shape = (4, 3)
    layers = [plain_recurrent(b, stateful=True), dense(b, None)] + head(b)
    return b.make(SequentialRecipe(layers, shape, "input_shape", batch=BATCH)), [described(shape)]


@offered("architecture", 3)
def transfer(b):
    """A base, often frozen, under a new top."""
    shape = float_shape(b, b.pick(3, 3, 2))
    end, layers = b.chain(new_input(shape), 2)
    layers.append(Recipe("BatchNormalization"))
    base, top = FunctionalRecipe(layers, shape, b.chance(0.6)), b.chain(new_input(shape_of(end)), 1)[1]
    top += [dense(b, None)] + head(b)
    style = b.pick("Sequential([base, ...])", "Sequential([base, ...])", "two Sequentials", "base.output", "base(x)")
    b.note("transfer:" + style)
    if style == "base.output":
        model = b.make(base)
        return keras.models.Model(model.input, through(b, model.output, top)), [described(shape)]
    b.note("nested")
    if style == "base(x)":
        start = new_input(shape)
        return keras.models.Model(start, through(b, start, [base] + top)), [described(shape)]
    parts = [base] + top
    if style == "two Sequentials":
        parts = [SequentialRecipe([base], shape, "input_shape"), SequentialRecipe(top, shape_of(end), "input_shape")]
    return finished(b, b.make(SequentialRecipe(parts, shape, "input_shape")), [described(shape)])


def functional_model(b, starts, inputs, ends):
    ends = [through(b, end, head(b)) for end in ends]
    b.constructs.update(["Functional", "inputs:%d" % len(starts), "outputs:%d" % len(ends)])
    if IS_EAGER and b.chance(0.3 if len(starts) > 1 else 0.05):
        b.note("inputs:dict")
        keys = [start.name.split(":")[0] for start in starts] if b.chance(0.7) else b.shuffled("abc")[: len(starts)]
        starts = dict(zip(keys, starts))
        inputs = sorted((dict(each, key=key) for key, each in zip(keys, inputs)), key=lambda each: each["key"])
    elif len(starts) == 1 and b.chance(0.8):
        starts = starts[0]
    if IS_EAGER and b.chance(0.3 if len(ends) > 1 else 0.05):
        b.note("outputs:dict")
        ends = dict(zip(["score", "label", "extra"], ends))
    elif len(ends) == 1 and b.chance(0.8):
        ends = ends[0]
    return keras.models.Model(starts, ends), inputs


@offered("architecture", 11)
def functional(b):
    starts, inputs, tips = [], [], []
    for name in ["tokens", "image", "extra"][: b.pick(1, 1, 1, 2, 2, 3)]:
        shape, description, first = source(b)
        starts.append(new_input(shape, description["dtype"], name=b.pick(name, None)))
        inputs.append(description)
        tips.append(b.block(through(b, starts[-1], first)))
    x = tips[0] if len(tips) == 1 else b.merge([b.flat(tip) for tip in tips], "Concatenate")
    earlier = b.block(x)
    ends = [b.block(earlier) if b.chance(0.6) else earlier]
    if b.chance(0.3):
        ends.append(b.pick(tips[0], None, None))
        ends[-1] = b.step(earlier)[0] if ends[-1] is None else ends[-1]
    return functional_model(b, starts, inputs, b.shuffled(ends))


@offered("architecture", when=GENERATION > 1)
def decoder_for_inference(b):
    """Reuses the layers of a training model, with the states as inputs and outputs."""
    name = b.pick("LSTM", "GRU")
    tokens, table = new_input((None,), "int32"), b.make(embedding(b, TOKENS))
    recurrent = b.make(plain_recurrent(b, name, units=3, return_state=True, return_sequences=True, unroll=None))
    recurrent(table(tokens))
    states = [new_input((3,)) for _ in range(2 if name == "LSTM" else 1)]
    ends = list(recurrent(table(tokens), initial_state=states))
    b.constructs.update(["call:initial_state", "node:outside-model"])
    inputs = [described((5,), "int32", TOKENS)] + [described((3,)) for _ in states]
    return functional_model(b, [tokens] + states, inputs, ends)


@offered("architecture", 2, when=GENERATION == 1)
def merged_sequentials(b):
    shapes, mode = [float_shape(b, 1), float_shape(b, 1)], b.pick("sum", "concat", "mul", "ave", "max", "dot", "cos")
    layers = [Recipe("Dense", units=3, activation="tanh")]
    arms = [b.make(SequentialRecipe(layers, shape, "input_shape")) for shape in shapes]
    model = keras.models.Sequential([keras.layers.Merge(arms, mode=mode)])
    for recipe in [dense(b, None)] + head(b):
        model.add(b.make(recipe))
    b.constructs.update(["Sequential:starts-with-Merge", "Merge.mode=" + mode])
    return model, [described(shape) for shape in shapes]


def adapted(b, recipe, data):
    layer = b.make(recipe)
    if hasattr(layer, "compile") and GENERATION == 2:
        layer.compile(run_eagerly=True)
    layer.adapt(np.array(data))
    b.note(recipe.class_name + ":adapted")
    return layer


def with_vocabulary(b, class_name, tokens, **arguments):
    """Adapted, or given its vocabulary."""
    if arguments.get("output_mode") == "tf_idf" or TENSORFLOW < (2, 6) or b.chance(0.6):
        data = [[token] for count, token in enumerate(tokens) for _ in range(count + 1)]
        return adapted(b, Recipe(class_name, **arguments), data)
    return b.layer(class_name, vocabulary=list(tokens), **arguments)


def feature(b):
    """An input, its description, and the layers that preprocess it."""
    kind = b.pick("text", "text", "string", "integer", "normalized", "normalized", "binned", "hashed", "category")
    mode = b.pick("int", "int", "multi_hot", "count", "tf_idf", "one_hot") if TENSORFLOW >= (2, 6) else "int"
    words, table = b.shuffled(WORDS)[:4] + ["caf\xe9"], embedding(b, 12)
    lookup = {"output_mode": mode, "num_oov_indices": b.maybe(2)}
    if kind == "normalized":
        data = b.random.normal(0.4, 0.6, (8, 3)).astype("float32")
        layer = adapted(b, Recipe("Normalization", axis=b.pick(-1, -1, ())), data)
        return (3,), described((3,)), [layer]
    if kind == "binned":
        return (3,), described((3,)), [b.layer("Discretization", bin_boundaries=[-0.5, 0.0, 0.4]), b.make(table)]
    if kind == "hashed":
        return (2,), described((2,), "string"), [b.layer("Hashing", num_bins=7, salt=b.maybe(5)), b.make(table)]
    if kind == "category":
        encoding = b.layer("CategoryEncoding", num_tokens=5, output_mode=b.pick("multi_hot", "count", "one_hot"))
        return (1,), described((1,), "int32", 5), [encoding]
    if kind == "integer":
        description, layer = described((1,), "int64", 6), with_vocabulary(b, "IntegerLookup", [4, 1, 3, 9], **lookup)
    elif kind == "string":
        layer = with_vocabulary(b, "StringLookup", words, mask_token=b.maybe("", "other"), **lookup)
        description = described((1,), "string")
    else:
        mode = "int" if mode == "one_hot" else mode
        arguments = {"max_tokens": b.maybe(10), "ngrams": b.rarely(2), "standardize": b.rarely("lower")}
        arguments["output_sequence_length"] = 3 if mode == "int" else None
        layer = with_vocabulary(b, "TextVectorization", words, output_mode=mode, **arguments)
        description = described((1,), "string")
    return (1,), description, [layer] + ([b.make(table)] if mode == "int" else [])


@offered("architecture", 3, when=IS_EAGER)
def preprocessing(b):
    b.note("preprocessing")
    starts, inputs, tips = [], [], []
    for _ in range(b.pick(1, 1, 2, 3)):
        shape, description, layers = feature(b)
        x = new_input(shape, description["dtype"])
        starts.append(x)
        inputs.append(description)
        for layer in layers:
            x = layer(x)
        tips.append(b.layer("Dense", units=3)(b.layer("Flatten")(x)))
    if len(starts) == 1 and b.chance(0.5):
        b.note("Sequential")
        top = [b.make(recipe) for recipe in [Recipe("Flatten"), dense(b, None)] + head(b)]
        return keras.models.Sequential([new_input(shape, description["dtype"])] + layers + top), inputs
    return functional_model(b, starts, inputs, [b.merge(tips, "Concatenate") if len(tips) > 1 else tips[0]])
