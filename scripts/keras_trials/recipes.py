"""A recipe builds a layer, or another Keras object, as often as needed. It is written in Keras 2's words."""

from installed import GENERATION, IS_STANDALONE, find, keras, parameters

KERAS_1_CLASSES = {
    "Conv1D": "Convolution1D",
    "Conv2D": "Convolution2D",
    "Conv3D": "Convolution3D",
    "SeparableConv2D": "SeparableConvolution2D",
}
KERAS_1_ARGUMENTS = {
    "units": "output_dim",
    "filters": "nb_filter",
    "use_bias": "bias",
    "padding": "border_mode",
    "rate": "p",
    "stddev": "sigma",
    "kernel_initializer": "init",
    "kernel_regularizer": "W_regularizer",
    "bias_regularizer": "b_regularizer",
    "kernel_constraint": "W_constraint",
    "bias_constraint": "b_constraint",
    "recurrent_activation": "inner_activation",
    "dropout": "dropout_W",
    "recurrent_dropout": "dropout_U",
    "dilation_rate": "atrous_rate",
    "pool_size": "pool_length",
    "size": "length",
    "learning_rate": "lr",
}
KERAS_1_KERNEL_SIZES = [["filter_length"], ["nb_row", "nb_col"], ["kernel_dim1", "kernel_dim2", "kernel_dim3"]]
# Tried where a class does not know an argument by its first name.
OTHER_NAMES = {"alpha": "negative_slope", "learning_rate": "lr", "max_tokens": "num_tokens"}
# The values of these say nothing about which code runs.
UNREMARKABLE = {"units", "filters", "kernel_size", "input_dim", "output_dim", "name", "layer", "cell", "cells"}


def for_keras_1(name, arguments):
    name, arguments = KERAS_1_CLASSES.get(name, name), dict(arguments)
    if "dilation_rate" in arguments and name in ("Convolution1D", "Convolution2D"):
        name = "Atrous" + name
    known = parameters(find(name))
    if "kernel_size" in arguments:
        sizes = arguments.pop("kernel_size")
        arguments.update(zip(KERAS_1_KERNEL_SIZES[len(sizes) - 1], sizes))
    if name.startswith(("ZeroPadding", "Cropping", "UpSampling")):
        arguments.pop("data_format", None)  # Keras 1 does not store theirs, and would itself load another model
    if "data_format" in arguments:
        arguments["dim_ordering"] = "th" if arguments.pop("data_format") == "channels_first" else "tf"
    if "implementation" in arguments:
        arguments["consume_less"] = ["cpu", "mem", "gpu"][arguments.pop("implementation")]
    strides = next((key for key in ("subsample", "subsample_length", "stride") if key in known), "strides")
    renames = dict(KERAS_1_ARGUMENTS, strides=strides)
    arguments = {key if key in known else renames.get(key, key): value for key, value in arguments.items()}
    for key in ("subsample_length", "stride", "pool_length", "atrous_rate"):
        if name.endswith("1D") and isinstance(arguments.get(key), tuple):
            arguments[key] = arguments[key][0]
    return name, arguments


def built(value, constructs):
    if isinstance(value, list):
        return [built(item, constructs) for item in value]
    return value.build(constructs) if isinstance(value, Recipe) else value


class Recipe(object):
    """Arguments that are None, or that this release does not have, are left out."""

    def __init__(self, class_name, **arguments):
        self.class_name = class_name
        self.arguments = {key: value for key, value in arguments.items() if value is not None}

    def build(self, constructs, **extra):
        """The object. Adds its class and arguments to the set `constructs`."""
        name, arguments = self.class_name, self.arguments
        if GENERATION == 1:
            name, arguments = for_keras_1(name, arguments)
        cls = find(name)
        known = parameters(cls)
        arguments = {key if key in known else OTHER_NAMES.get(key): value for key, value in arguments.items()}
        arguments = {key: built(value, constructs) for key, value in arguments.items() if key in known}
        constructs.add(name)
        for key in set(arguments) - UNREMARKABLE:
            is_choice = isinstance(arguments[key], (str, bool)) or key in ("mode", "implementation", "axis")
            constructs.add("%s.%s=%s" % (name, key, arguments[key]) if is_choice else "%s.%s" % (name, key))
        return cls(**dict(arguments, **extra))


def new_input(shape, dtype="float32", batch=None, name=None):
    if IS_STANDALONE:
        return keras.layers.Input(batch_shape=(batch,) + shape, dtype=dtype, name=name)
    return keras.layers.Input(shape=shape, batch_size=batch, dtype=dtype, name=name)


class SequentialRecipe(Recipe):
    """`start` is how the input is declared: input_shape, InputLayer or, for not at all, deferred."""

    def __init__(self, layers, shape, start, dtype="float32", batch=None, frozen=False):
        self.layers, self.shape, self.start = layers, shape, start
        self.dtype, self.batch, self.frozen = dtype, batch, frozen

    def build(self, constructs, **_):
        model, first, batch_shape = keras.models.Sequential(), {}, (self.batch,) + self.shape
        is_plain = type(self.layers[0]) is Recipe and self.dtype == "float32"
        if self.start == "input_shape" and is_plain and not (self.batch and GENERATION == 3):
            first = {"batch_input_shape": batch_shape} if self.batch else {"input_shape": self.shape}
            constructs.add("Sequential:input_shape")
        elif self.start == "deferred" or (self.start == "input_shape" and hasattr(self.layers[0], "layers")):
            constructs.add("Sequential:" + ("deferred" if self.start == "deferred" else "starts-with-model"))
        else:
            shape_key = "batch_shape" if GENERATION == 3 else "batch_input_shape"
            dtype_key = "input_dtype" if GENERATION == 1 else "dtype"
            model.add(keras.layers.InputLayer(**{shape_key: batch_shape, dtype_key: self.dtype}))
            constructs.add("Sequential:InputLayer")
        for position, recipe in enumerate(self.layers):
            model.add(recipe.build(constructs, **(first if position == 0 else {})))
        constructs.add("Sequential")
        return frozen_if(self.frozen, model, constructs)


class FunctionalRecipe(Recipe):
    """A chain of layers as a functional model."""

    def __init__(self, layers, shape, frozen=False):
        self.layers, self.shape, self.frozen = layers, shape, frozen

    def build(self, constructs, **_):
        start = end = new_input(self.shape)
        for recipe in self.layers:
            end = recipe.build(constructs)(end)
        constructs.add("Functional")
        return frozen_if(self.frozen, keras.models.Model(start, end), constructs)


def frozen_if(is_frozen, model, constructs):
    if is_frozen:
        model.trainable = False
        constructs.add("frozen:model")
    return model
