"""Expressions over tensors, used as operators on symbolic tensors and as the bodies of Lambda layers."""

import re

import numpy as np

from dice import offered
from installed import BACKEND, GENERATION, IS_TF_KERAS, keras, tf
from recipes import Recipe

ARITHMETIC = [
    "x * 2.5", "x / 127.5 - 1.0", "1.0 - x", "-x", "x ** 2", "2.0 / (x * x + 1.0)", "(x - 0.5) * (x + 2)", "abs(x)",
    "x[:, 0]", "x[:, -1]", "x[:, 1:]", "x[..., :2]", "x[:, ::2]", "x[:, ::-1]", "x[:, None]", "x[:, -1, :]",
    "x[:, 1:-1, :]", "x[..., 0:1] * x", "x[:, :, :, 0]",
]  # fmt: skip
BACKEND_CALLS = [
    "K.sum(x, axis=1)", "K.mean(x, axis=-1, keepdims=True)", "K.max(x, axis=1)", "K.min(x, -1, True)", "K.abs(x)",
    "K.square(x)", "K.sqrt(K.abs(x) + 1)", "K.exp(-K.square(x))", "K.log(K.abs(x) + 0.5)", "K.clip(x, -0.5, 0.5)",
    "K.l2_normalize(x, axis=-1)", "K.expand_dims(x, -1)", "K.expand_dims(x, 1)", "K.relu(x, alpha=0.1)", "K.tanh(x)",
    "K.sigmoid(x) * x", "K.hard_sigmoid(x * 3)", "K.softmax(x)", "K.maximum(x, 0.1)", "K.pow(x, 3)", "K.std(x, axis=1)",
    "K.permute_dimensions(x, (0, 2, 1))", "K.concatenate([x, -x], axis=-1)", "K.squeeze(x[:, :1], 1)",
    "K.batch_flatten(x)", "K.repeat_elements(x, 2, 1)", "K.cast(K.greater(x, 0.1), 'float32')", "K.stop_gradient(x)",
    "x / (K.sum(K.abs(x), axis=-1, keepdims=True) + K.epsilon())", "K.reverse(x, 1)", "K.var(x, axis=-1)",
]  # fmt: skip
TENSORFLOW_CALLS = [
    "tf.reduce_mean(x, axis=1)", "tf.reduce_sum(x, -1, keepdims=True)", "tf.reduce_max(x, axis=[1])", "tf.nn.relu(x)",
    "tf.nn.relu6(x * 4)", "tf.nn.leaky_relu(x)", "tf.nn.leaky_relu(x, alpha=0.05)", "tf.nn.softmax(x)", "tf.sin(x)",
    "tf.nn.log_softmax(x)", "tf.nn.elu(x)", "tf.nn.softplus(x)", "tf.nn.l2_normalize(x, axis=-1)", "tf.tanh(x)",
    "tf.sigmoid(x)", "tf.square(x)", "tf.math.log(tf.abs(x) + 1.0)", "tf.math.rsqrt(tf.square(x) + 1.0)",
    "tf.exp(-tf.abs(x))", "tf.clip_by_value(x, -0.5, 0.7)", "tf.maximum(0.2, x)", "tf.minimum(x, 0.3)",
    "tf.expand_dims(x, axis=-1)", "tf.squeeze(x[:, :1], axis=1)", "tf.transpose(x, perm=[0, 2, 1])",
    "tf.transpose(x, [0, 3, 1, 2])", "tf.reshape(x, [-1, SIZE])", "tf.reshape(x, (tf.shape(x)[0], -1))",
    "tf.concat([x, x * 2], axis=-1)", "tf.stack([x, -x], axis=1)", "tf.split(x, 2, axis=-1)[1]",
    "tf.unstack(x, axis=1)[0]", "tf.tile(x, [1, 2, 1])", "tf.pad(x, [[0, 0], [1, 2], [0, 0]])",
    "tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], mode='REFLECT')", "tf.gather(x, [1, 0], axis=1)",
    "tf.where(x > 0, x, 0.1 * x)", "tf.cast(x > 0.1, tf.float32)", "tf.cast(tf.argmax(x, axis=-1), 'float32')",
    "tf.multiply(x=x, y=0.5)", "tf.subtract(1.0, x)", "tf.add(x, ROW)", "ROW * x", "tf.nn.bias_add(x, ROW)",
    "tf.matmul(x, x, transpose_b=True)[..., :2]", "tf.image.resize(x, (4, 5))", "tf.nn.depth_to_space(x, 2)",
    "tf.image.resize(x, [7, 3], method='nearest')", "tf.identity(x)", "tf.zeros_like(x) + x", "tf.cumsum(x, axis=1)",
    "tf.reverse(x, axis=[-1])", "tf.norm(x, axis=-1)", "tf.nn.gelu(x)", "tf.nn.swish(x)", "tf.math.erf(x)",
    "tf.math.reduce_std(x, axis=-1)", "tf.math.divide_no_nan(x, tf.nn.relu(x))", "tf.stop_gradient(x)",
    "tf.einsum('bij,bkj->bik', x, x)", "tf.math.floormod(x, 0.7)", "tf.nn.max_pool(x, 2, 2, 'SAME')",
]  # fmt: skip
KERAS_3_CALLS = [
    "ops.mean(x, axis=1)", "ops.sum(x, axis=-1, keepdims=True)", "ops.max(x, axis=1)", "ops.relu(x)", "ops.tanh(x)",
    "ops.hard_sigmoid(x * 3)", "ops.softmax(x)", "ops.leaky_relu(x)", "ops.square(x)", "ops.clip(x, -0.5, 0.5)",
    "ops.expand_dims(x, -1)", "ops.transpose(x, (0, 2, 1))", "ops.reshape(x, (-1, SIZE))", "ops.gelu(x)",
    "ops.concatenate([x, -x], axis=-1)", "ops.stack([x, x * 2], axis=1)", "ops.where(x > 0, x, 0.1 * x)",
    "ops.cast(x > 0.1, 'float32')", "ops.split(x, 2, axis=-1)[0]", "ops.maximum(x, 0.2)", "ops.exp(-ops.abs(x))",
]  # fmt: skip
OF_TWO = ["x + y", "x - y", "x * y", "x / (abs(y) + 1.0)", "x * 0.3 + y"]
BACKEND_CALLS_OF_TWO = [
    "K.abs(x - y)", "K.sqrt(K.maximum(K.sum(K.square(x - y), axis=1, keepdims=True), K.epsilon()))",
    "K.concatenate([x, y], axis=1)", "K.sum(x * y, axis=-1, keepdims=True)",
]  # fmt: skip
TENSORFLOW_CALLS_OF_TWO = [
    "tf.add(x, y=y)", "tf.concat([x, y], 1)", "tf.concat(values=[y, x], axis=-1)", "tf.add_n([x, y, x])",
    "tf.maximum(x, y)", "tf.math.squared_difference(x, y)", "tf.where(x > y, x, y * 2)", "tf.stack([x, y], axis=-1)",
]  # fmt: skip
NAMES = {"K": keras.backend, "tf": tf, "np": np, "ops": getattr(keras, "ops", None)}
HAS_OPERATORS = IS_TF_KERAS or GENERATION == 3


def expression(dice, shape, of_two=False):
    if GENERATION == 3:
        groups = [OF_TWO] if of_two else [ARITHMETIC, KERAS_3_CALLS]
    elif of_two:
        groups = [OF_TWO, BACKEND_CALLS_OF_TWO] + ([TENSORFLOW_CALLS_OF_TWO] if IS_TF_KERAS else [])
    else:
        groups = [ARITHMETIC, BACKEND_CALLS] + ([TENSORFLOW_CALLS] * 2 if IS_TF_KERAS else [])
    text = dice.pick(*dice.pick(*groups))
    if "SIZE" in text:
        text = text.replace("SIZE", str(int(np.prod(shape))))
    if "ROW" in text:
        text = text.replace("ROW", "tf.constant(%s)" % [0.5 * n - 0.75 for n in range(shape[-1])])
    return text


def compiled(source):
    """As if it stood in a user's script, whose name the bytecode keeps."""
    return eval(compile(source, "train.py", "eval"), dict(NAMES, __name__="__main__"))


class LambdaRecipe(Recipe):
    def __init__(self, source, **arguments):
        Recipe.__init__(self, "Lambda", **arguments)
        self.source = source

    def build(self, constructs, **extra):
        constructs.add("Lambda:" + self.source)
        return Recipe.build(self, constructs, function=compiled(self.source), **extra)


@offered("layer", 2)
def lambda_layer(dice, shape):
    if dice.chance(0.1):
        return LambdaRecipe("lambda x, scale: x * scale", arguments={"scale": 0.17})
    if dice.chance(0.1):
        return LambdaRecipe(dice.pick("lambda x, shift=0.5: x + shift", "(lambda k: lambda x: x * k)(1.5)"))
    if BACKEND == "theano":  # which cannot infer a shape
        return LambdaRecipe("lambda x: " + dice.pick(*ARITHMETIC[:8]), output_shape=shape)
    return LambdaRecipe("lambda x: " + expression(dice, shape)) if GENERATION < 3 else None


def lambda_of_two(dice, shape):
    text = expression(dice, shape, of_two=True)
    for position, name in enumerate("xy"):
        text = re.sub(r"\b%s\b(?!=)" % name, "pair[%d]" % position, text)
    return LambdaRecipe("lambda pair: " + text)
