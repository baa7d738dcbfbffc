"""Random values for the arguments that many layers share."""

from installed import GENERATION, IS_EAGER, IS_STANDALONE, IS_TF_KERAS, TENSORFLOW, keras
from recipes import Recipe

ACTIVATION_NAMES = [
    "relu", "relu", "tanh", "tanh", "sigmoid", "hard_sigmoid", "hard_sigmoid", "softmax", "softplus", "softsign",
    "linear", "elu", "selu", "exponential", "swish", "gelu", "mish", "relu6", "leaky_relu", "silu", "log_softmax",
    "hard_silu",
]  # fmt: skip
# TensorFlow's own convolutions take channels first on a CPU only with oneDNN. Standalone Keras transposes.
RUNS_CHANNELS_FIRST = IS_STANDALONE or TENSORFLOW >= (2, 9)


def is_activation(name):
    try:
        return callable(keras.activations.get(name))
    except Exception:  # Keras 1 raises nothing narrower
        return False


ACTIVATIONS = [name for name in ACTIVATION_NAMES if is_activation(name)]


def activation(dice):
    if IS_TF_KERAS and IS_EAGER and dice.chance(0.04):
        return dice.pick(Recipe("LeakyReLU", alpha=0.15), Recipe("ReLU", max_value=1.5))
    return dice.pick(*ACTIVATIONS) if dice.chance(0.7) else None


def regularizer(dice):
    both = "regularizers.L1L2Regularizer" if GENERATION == 1 else "regularizers.L1L2"
    choices = [Recipe(both, l1=0.01, l2=0.02), Recipe(both, l2=0.001)]
    if IS_EAGER:
        choices += [Recipe("regularizers.L1", l1=0.02), Recipe("regularizers.L2", l2=0.03), "l2"]
    return dice.rarely(*choices)


def constraint(dice):
    choices = [Recipe("constraints.MaxNorm", max_value=3, m=3), Recipe("constraints.NonNeg")]
    choices.append(Recipe("constraints.UnitNorm", axis=0))
    if GENERATION > 1:
        choices.append(Recipe("constraints.MinMaxNorm", min_value=0.1, max_value=2.0, rate=0.5))
    return dice.rarely(*choices)


def initializer(dice):
    choices = ["he_normal", "he_uniform", "glorot_normal", "lecun_uniform", "uniform", "normal", "orthogonal"]
    if GENERATION > 1:
        choices += [
            "ones",
            "lecun_normal",
            Recipe("initializers.Constant", value=0.1),
            Recipe("initializers.RandomNormal", stddev=0.02, seed=3),
            Recipe("initializers.RandomUniform", minval=-0.1, maxval=0.1),
            Recipe("initializers.TruncatedNormal", stddev=0.1),
            Recipe("initializers.VarianceScaling", scale=2.0, mode="fan_out", distribution="uniform"),
            Recipe("initializers.VarianceScaling", distribution="normal"),
        ]
    return dice.pick(*choices) if dice.chance(0.2) else None


def weighted(dice):
    """What every layer with a kernel and a bias takes."""
    return {
        "use_bias": dice.rarely(False),
        "kernel_initializer": initializer(dice),
        "kernel_regularizer": regularizer(dice),
        "bias_regularizer": regularizer(dice) if dice.chance(0.3) else None,
        "activity_regularizer": regularizer(dice) if dice.chance(0.3) else None,
        "kernel_constraint": constraint(dice),
        "trainable": dice.rarely(False),
    }


def data_format(dice, runs=RUNS_CHANNELS_FIRST):
    return "channels_first" if runs and dice.chance(0.35 if GENERATION == 1 else 0.15) else None
