"""Random optimizers, losses and metrics."""

from installed import GENERATION, IS_EAGER, IS_STANDALONE, TENSORFLOW, find, keras
from predicting import leaves
from recipes import Recipe

OPTIMIZERS = [
    "Adam", "Adam", "Adam", "SGD", "SGD", "RMSprop", "RMSprop", "Adagrad", "Adadelta", "Adamax", "Nadam", "Ftrl",
    "AdamW", "Adafactor", "Lion",
]  # fmt: skip
LOSSES = [
    "mse", "mean_squared_error", "mae", "mape", "msle", "hinge", "squared_hinge", "categorical_crossentropy",
    "categorical_crossentropy", "binary_crossentropy", "binary_crossentropy", "sparse_categorical_crossentropy",
    "sparse_categorical_crossentropy", "poisson",
]  # fmt: skip
if GENERATION < 3:
    LOSSES += ["kld", "kullback_leibler_divergence", "cosine_proximity" if IS_STANDALONE else "cosine_similarity"]
if GENERATION == 2:
    LOSSES += ["logcosh", "categorical_hinge"]
if not IS_STANDALONE:
    LOSSES += [
        Recipe("losses.MeanSquaredError"),
        Recipe("losses.Huber", delta=0.5),
        Recipe("losses.LogCosh"),
        Recipe("losses.BinaryCrossentropy", label_smoothing=0.1),
        Recipe("losses.CategoricalCrossentropy", reduction="sum"),
        Recipe("losses.SparseCategoricalCrossentropy", from_logits=True),
        Recipe("losses.SparseCategoricalCrossentropy"),
    ]
METRICS = ["accuracy", "accuracy", "acc", "mae", "mse", "binary_accuracy", "categorical_accuracy"]
if GENERATION == 1:
    METRICS += ["fmeasure", "precision", "recall", "matthews_correlation"]
if not IS_STANDALONE:
    METRICS += [
        Recipe("metrics.AUC", num_thresholds=5),
        Recipe("metrics.Precision", name="precision"),
        Recipe("metrics.Recall", thresholds=0.3),
        Recipe("metrics.RootMeanSquaredError"),
        Recipe("metrics.MeanAbsoluteError"),
        Recipe("metrics.TruePositives"),
        Recipe("metrics.CosineSimilarity"),
    ]


def exists(name):
    try:
        return bool(find(name))
    except AttributeError:
        return False


def schedule(b):
    name, arguments = b.pick(
        ("ExponentialDecay", (0.01, 100, 0.9)),
        ("PiecewiseConstantDecay", ([10], [0.01, 0.001])),
        ("PolynomialDecay", (0.01, 100)),
        ("InverseTimeDecay", (0.01, 100, 0.5)),
    )
    b.note("schedules." + name)
    return getattr(keras.optimizers.schedules, name)(*arguments)


def optimizer(b):
    name = b.pick(*[name for name in OPTIMIZERS if exists("optimizers." + name)])
    if GENERATION == 2 and TENSORFLOW >= (2, 11) and hasattr(keras.optimizers.legacy, name) and b.chance(0.25):
        b.note("optimizers.legacy." + name)
        return getattr(keras.optimizers.legacy, name)(learning_rate=0.02, decay=b.pick(0.0, 1e-4))
    recipe = Recipe(
        "optimizers." + name,
        learning_rate=schedule(b) if IS_EAGER and name != "Nadam" and b.chance(0.15) else b.maybe(0.003),
        momentum=b.maybe(0.8),
        nesterov=b.maybe(True),
        amsgrad=b.maybe(True),
        centered=b.maybe(True),
        beta_1=b.maybe(0.5),
        epsilon=b.maybe(1e-5),
        decay=b.maybe(1e-4),
        use_ema=b.rarely(True),
    )
    clipping = b.rarely("clipnorm", "clipvalue")
    if clipping:
        b.note("optimizer:" + clipping)
    return recipe.build(b.constructs, **({clipping: 1.0} if clipping else {}))


def named_or_built(b, kind, choice):
    if isinstance(choice, Recipe):
        return b.make(choice)
    b.note("%s:%s" % (kind, choice))
    return choice


def compile_randomly(b, model):
    """Returns whether the loss takes class numbers as targets."""
    choice, count = b.pick(*LOSSES), len(leaves(model.outputs))
    is_sparse = "sparse" in getattr(choice, "class_name", choice).lower()
    settings = {"loss": named_or_built(b, "loss", choice)}
    if count > 1 and "outputs:dict" not in b.constructs and b.chance(0.6):
        b.note("compile:loss_weights")
        settings.update(loss=[settings["loss"]] * count, loss_weights=[1.0, 0.2, 0.5][:count])
    if b.chance(0.7) and (count == 1 or GENERATION < 3):
        metric = "accuracy" if is_sparse or count > 1 else b.pick(*METRICS)
        settings["metrics"] = [named_or_built(b, "metric", metric)]
    b.note("compiled")
    model.compile(optimizer=optimizer(b), **settings)
    return is_sparse
