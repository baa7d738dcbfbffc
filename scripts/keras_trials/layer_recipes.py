"""Layers of one input and one output. Each function takes the input's shape, without the batch axis.

A recipe need not fit its input or this release: one that Keras refuses is drawn again.
"""

import numpy as np

from arguments import ACTIVATIONS, activation, data_format, regularizer, weighted
from dice import offered
from installed import BACKEND, GENERATION, IS_EAGER, IS_STANDALONE, TENSORFLOW
from recipes import Recipe


def spatial(name, shape):
    return "%s%dD" % (name, len(shape) - 1)


@offered("layer", 6)
def dense(dice, shape):
    return Recipe("Dense", units=dice.between(2, 5), activation=activation(dice), **weighted(dice))


@offered("layer", 4)
def activation_layer(dice, shape):
    shared_axes = dice.maybe([1], list(range(1, len(shape)))) if len(shape) > 1 else None
    return dice.pick(
        Recipe("Activation", activation=dice.pick(*ACTIVATIONS)),
        Recipe("Activation", activation=dice.pick(*ACTIVATIONS)),
        Recipe("LeakyReLU", alpha=dice.maybe(0.1, 0.2, 0.0)),
        Recipe("PReLU", shared_axes=shared_axes),
        Recipe("ELU", alpha=dice.maybe(0.5)),
        Recipe("ThresholdedReLU", theta=dice.pick(None, 0.3)),
        Recipe("ReLU", max_value=dice.maybe(6.0, 1.0), negative_slope=dice.maybe(0.1), threshold=dice.maybe(0.25)),
        Recipe("Softmax", axis=dice.maybe(1)),
    )


@offered("layer", 3)
def batch_normalization(dice, shape):
    return Recipe(
        "BatchNormalization",
        axis=dice.maybe(1, len(shape)),
        epsilon=dice.maybe(1e-5, 0.1),
        momentum=dice.maybe(0.9),
        center=dice.rarely(False),
        scale=dice.rarely(False),
        mode=dice.maybe(1, 2),
        renorm=dice.rarely(True) if dice.chance(0.4) else None,
        fused=dice.rarely(False) if GENERATION == 2 else None,
        gamma_regularizer=regularizer(dice),
        trainable=dice.rarely(False),
    )


@offered("layer", 2, when=not IS_STANDALONE)
def other_normalization(dice, shape):
    common = {"epsilon": dice.maybe(1e-6, 0.1), "center": dice.rarely(False), "scale": dice.rarely(False)}
    return dice.pick(
        Recipe("LayerNormalization", axis=dice.maybe(1, list(range(1, len(shape) + 1))), **common),
        Recipe("LayerNormalization", rms_scaling=dice.rarely(True), **common),
        Recipe("GroupNormalization", groups=dice.pick(1, 2, -1), **common),
        Recipe("UnitNormalization", axis=dice.maybe(1)),
        Recipe("SpectralNormalization", layer=Recipe("Dense", units=3)),
    )


@offered("layer", 2)
def inactive_at_inference(dice, shape):
    return dice.pick(
        Recipe("Dropout", rate=0.3, seed=dice.maybe(1)),
        Recipe("Dropout", rate=0.5, noise_shape=dice.maybe((None,) + (1,) * len(shape))),
        Recipe(spatial("SpatialDropout", shape), rate=0.2),
        Recipe("GaussianNoise", stddev=0.1),
        Recipe("GaussianDropout", rate=0.2),
        Recipe("AlphaDropout", rate=0.2),
        Recipe("ActivityRegularization", l1=0.01, l2=0.02),
        Recipe("Identity"),
    )


@offered("layer", 3)
def reshaping(dice, shape):
    size = int(np.prod(shape))
    factor = dice.pick(*[n for n in range(1, 7) if size % n == 0])
    targets = [(factor, size // factor), (-1, factor), (size // factor, factor, 1), (size,)]
    return dice.pick(
        Recipe("Flatten", data_format=dice.rarely("channels_first") if GENERATION > 1 else None),
        Recipe("Flatten"),
        Recipe("Reshape", target_shape=dice.pick(*targets)),
        Recipe("Permute", dims=tuple(dice.shuffled(range(1, len(shape) + 1)))),
        Recipe("RepeatVector", n=3),
    )


def window(dice, shape):
    rank = len(shape) - 1
    arguments = dict(weighted(dice), kernel_size=dice.sizes(rank, 1, 3), activation=activation(dice))
    arguments.update(filters=dice.between(2, 4), padding=dice.pick(None, "same"), data_format=data_format(dice))
    if dice.chance(0.3):
        arguments["strides"] = (2,) * rank
    elif dice.chance(0.2):
        arguments["dilation_rate"] = (2,) * rank
    return arguments


@offered("layer", 7)
def convolution(dice, shape):
    arguments = window(dice, shape)
    if len(shape) == 2 and GENERATION > 1 and dice.chance(0.25):
        arguments.update(padding="causal", data_format=None)
    if BACKEND == "theano" and dice.chance(0.1):
        arguments["padding"] = "full"
    if TENSORFLOW >= (2, 8) and shape[-1] % 2 == 0 and dice.chance(0.1):
        arguments.update(groups=2, filters=4, data_format=None)
    return Recipe(spatial("Conv", shape), **arguments)


@offered("layer", 3, when=BACKEND != "theano")
def separable_convolution(dice, shape):
    arguments = dict(window(dice, shape), depth_multiplier=dice.maybe(2), depthwise_regularizer=regularizer(dice))
    name = dice.pick("SeparableConv", "DepthwiseConv")
    if name == "DepthwiseConv":
        del arguments["filters"]
    for key in [key for key in arguments if key.startswith("kernel_") and key != "kernel_size"]:
        arguments[key.replace("kernel", "depthwise")] = arguments.pop(key)
    return Recipe(spatial(name, shape), **arguments)


@offered("layer", 2)
def transposed_convolution(dice, shape):
    arguments = dict(window(dice, shape), dilation_rate=None)
    if GENERATION == 1:
        step, (rows, columns) = arguments.get("strides", (1,))[0], arguments["kernel_size"]
        output = (None, (shape[0] - 1) * step + rows, (shape[1] - 1) * step + columns, arguments["filters"])
        return Recipe("Deconvolution2D", output_shape=output, **dict(arguments, padding=None, data_format=None))
    if "strides" in arguments:
        arguments["output_padding"] = dice.maybe(dice.sizes(len(shape) - 1, 0, 1))
    return Recipe(spatial("Conv", shape) + "Transpose", **arguments)


@offered("layer", 2, when=GENERATION < 3)
def locally_connected(dice, shape):
    arguments = dict(window(dice, shape), dilation_rate=None, padding=None)
    if np.prod(shape[:-1]) > 30:
        arguments["strides"] = (3,) * (len(shape) - 1)  # each position is an op of its own
    if not IS_STANDALONE:
        arguments["implementation"] = dice.maybe(2, 3)
        arguments["padding"] = dice.maybe("same") if arguments["implementation"] else None
    return Recipe(spatial("LocallyConnected", shape), **arguments)


@offered("layer", 4)
def pooling(dice, shape):
    name, rank = spatial(dice.pick("MaxPooling", "AveragePooling"), shape), len(shape) - 1
    if dice.chance(0.4):
        return Recipe("Global" + name, keepdims=dice.rarely(True), data_format=data_format(dice, True))
    return Recipe(
        name,
        pool_size=dice.maybe(dice.sizes(rank, 1, 3)),
        strides=dice.maybe(dice.sizes(rank, 1, 2)),
        padding=dice.maybe("same"),
        data_format=data_format(dice),
    )


@offered("layer", 3)
def resizing(dice, shape):
    rank, order = len(shape) - 1, data_format(dice, True)
    pairs = tuple(dice.sizes(2, 0, 1) for _ in range(rank))
    padding = dice.pick(1, pairs[0]) if rank == 1 else dice.pick(dice.sizes(rank, 1, 2), pairs)
    if GENERATION == 1 and padding == pairs:
        padding = sum(pairs, ())
    return dice.pick(
        Recipe(spatial("ZeroPadding", shape), padding=padding, data_format=order),
        Recipe(spatial("Cropping", shape), cropping=pairs[0] if rank == 1 else pairs, data_format=order),
        Recipe(
            spatial("UpSampling", shape),
            size=2 if rank == 1 else dice.sizes(rank, 1, 2),
            interpolation=dice.pick(None, "bilinear", "bilinear", "bicubic" if IS_EAGER else None),
            data_format=order,
        ),
    )


@offered("layer", 1, when=IS_EAGER)
def einsum_dense(dice, shape):
    equation, output = dice.pick(("...b,bc->...c", (4,)), ("abc,cde->abde", (shape[0], 2, 3)), ("abc,bcd->ad", (3,)))
    bias_axes = dice.pick(None, equation[-1])
    return Recipe("EinsumDense", equation=equation, output_shape=output, bias_axes=bias_axes, activation="tanh")


@offered("layer", 5, when=GENERATION == 1)
def retired_with_keras_1(dice, shape):
    return dice.pick(
        Recipe("Highway", activation=activation(dice), use_bias=dice.rarely(False)),
        Recipe("MaxoutDense", units=3, nb_feature=dice.maybe(2), use_bias=dice.rarely(False)),
        Recipe("TimeDistributedDense", units=3, activation=activation(dice)),
        Recipe("SReLU", shared_axes=dice.rarely([1])),
        Recipe("ParametricSoftplus", shared_axes=dice.rarely([1])),
    )


@offered("layer", 2, when=IS_EAGER)
def numeric_preprocessing(dice, shape):
    means = [0.1 * n - 0.2 for n in range(shape[-1])]
    given = Recipe("Normalization", mean=means, variance=[0.5 + m * m for m in means], invert=dice.rarely(True))
    choices = [Recipe("Rescaling", scale=dice.pick(2.5, 1 / 0.255), offset=dice.maybe(-1.0))]
    choices += [given] if TENSORFLOW >= (2, 4) else []
    if len(shape) == 3:
        method = dice.maybe("nearest", "bicubic", "area", "lanczos3")
        choices += [
            Recipe("Resizing", height=4, width=7, interpolation=method, crop_to_aspect_ratio=dice.rarely(True)),
            Recipe("CenterCrop", height=3, width=2),
            Recipe("RandomFlip", mode=dice.maybe("horizontal")),
            Recipe("RandomRotation", factor=0.1, fill_mode=dice.maybe("nearest")),
            Recipe("RandomZoom", height_factor=0.1, width_factor=dice.maybe((-0.1, 0.2))),
            Recipe("RandomTranslation", height_factor=0.1, width_factor=0.1),
            Recipe("RandomContrast", factor=0.1),
            Recipe("RandomBrightness", factor=0.1),
            Recipe("RandomCrop", height=3, width=3),
            Recipe(dice.pick("RandomHeight", "RandomWidth"), factor=0.2),
        ]
    return dice.pick(*choices)


def recurrent_arguments(dice, name):
    arguments = dict(weighted(dice), units=dice.between(2, 4), activity_regularizer=None)
    arguments.update(activation=dice.maybe("relu", "sigmoid", "hard_sigmoid", "softsign"), dropout=dice.rarely(0.2))
    arguments.update(recurrent_dropout=dice.rarely(0.2), recurrent_regularizer=regularizer(dice))
    if name != "SimpleRNN":
        arguments["recurrent_activation"] = dice.maybe("hard_sigmoid", "hard_sigmoid", "sigmoid")
        arguments["implementation"] = dice.maybe(1, 2)
        arguments.update(reset_after=dice.maybe(True, False), unit_forget_bias=dice.rarely(False))
    return arguments


def plain_recurrent(dice, name=None, **fixed):
    name = name or dice.pick("LSTM", "LSTM", "GRU", "GRU", "SimpleRNN")
    running = {"return_sequences": dice.chance(0.6), "go_backwards": dice.rarely(True), "unroll": dice.rarely(True)}
    return Recipe(name, **dict(recurrent_arguments(dice, name), **dict(running, **fixed)))


@offered("sequence layer", 6)
def recurrent(dice, shape):
    return plain_recurrent(dice)


@offered("sequence layer", 3)
def bidirectional(dice, shape):
    forward, backward = plain_recurrent(dice), None
    if not IS_STANDALONE and dice.chance(0.15):
        forward = plain_recurrent(dice, go_backwards=False, return_sequences=True, units=3)
        backward = plain_recurrent(dice, go_backwards=True, return_sequences=True, units=3)
    return Recipe("Bidirectional", layer=forward, backward_layer=backward, merge_mode=dice.maybe("sum", "mul", "ave"))


@offered("sequence layer", 2, when=GENERATION > 1)
def recurrent_of_cells(dice, shape):
    names = [dice.pick("LSTM", "GRU", "SimpleRNN") for _ in range(dice.between(1, 2))]
    cells = [Recipe(name + "Cell", **dict(recurrent_arguments(dice, name), trainable=None)) for name in names]
    cell = cells[0] if len(cells) == 1 else dice.pick(cells, Recipe("StackedRNNCells", cells=cells))
    return Recipe("RNN", cell=cell, return_sequences=dice.chance(0.6), go_backwards=dice.rarely(True))


@offered("sequence layer")
def masking(dice, shape):
    return Recipe("Masking", mask_value=0.0)


@offered("layer", 2)
def convolutional_lstm(dice, shape):
    return Recipe(
        spatial("ConvLSTM", shape[1:]),
        filters=2,
        kernel_size=dice.sizes(len(shape) - 2, 1, 2),
        padding=dice.pick("valid", "same"),
        recurrent_activation=dice.maybe("sigmoid"),
        return_sequences=dice.chance(0.5),
        go_backwards=dice.rarely(True),
    )


@offered("layer", 2)
def time_distributed(dice, shape):
    inner = dice.pick(dense, dense, convolution, pooling, batch_normalization, reshaping, activation_layer)
    return Recipe("TimeDistributed", layer=inner(dice, shape[1:])) if len(shape) > 1 else None


def embedding(dice, rows, length=None):
    return Recipe(
        "Embedding",
        input_dim=rows,
        output_dim=dice.between(2, 4),
        mask_zero=dice.chance(0.5),
        input_length=dice.maybe(length),
        embeddings_regularizer=regularizer(dice),
        trainable=dice.rarely(False),
    )
