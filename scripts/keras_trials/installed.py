"""The Keras of the Python that runs this, whatever its generation."""

import gc
import inspect
import os
import re
import warnings

warnings.simplefilter("ignore")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("THEANO_FLAGS", "cxx=,optimizer=None,floatX=float32")  # compiling C takes minutes
gc.set_threshold(200000, 50, 50)  # TensorFlow's million objects make each collection slow


def numbers(version):
    return tuple(int(part) for part in re.findall(r"\d+", version)[:2])


try:
    if os.environ.get("TF_USE_LEGACY_KERAS"):
        import tf_keras as keras
    else:
        import keras

    IS_STANDALONE = numbers(keras.__version__) < (2, 4)
except ImportError:
    keras, IS_STANDALONE = None, False

if keras and keras.backend.backend() != "tensorflow":
    tf, TENSORFLOW = None, ()
else:
    import tensorflow as tf

    TENSORFLOW = numbers(tf.__version__)
    tf.compat.v1.logging.set_verbosity("ERROR") if hasattr(tf.compat, "v1") else tf.logging.set_verbosity("ERROR")

VERSION = (keras or tf.keras).__version__
GENERATION = numbers(VERSION)[0]
if GENERATION == 2 and not IS_STANDALONE:
    keras = tf.keras
BACKEND = keras.backend.backend()
IS_TF_KERAS = GENERATION == 2 and not IS_STANDALONE
IS_EAGER = not IS_STANDALONE and not (0,) < TENSORFLOW < (2, 2)


def find(name):
    """A class by its path below `keras`; a bare name is a layer's."""
    module, _, name = name.rpartition(".")
    home = getattr(keras, module or "layers")
    if not hasattr(home, name) and not module:
        home = home.experimental.preprocessing
    return getattr(home, name)


def parameters(cls):
    """The names that the constructors of a class and of its bases take."""
    describe = getattr(inspect, "getfullargspec", None) or inspect.getargspec
    names = {"name", "trainable", "dtype"}
    for base in cls.__mro__[:-1]:
        function = getattr(base.__init__, "_original_function", base.__init__)  # Keras 2's legacy interfaces
        function = inspect.unwrap(function) if hasattr(inspect, "unwrap") else function
        if inspect.isfunction(function) or inspect.ismethod(function):
            described = describe(function)
            names.update(described.args, getattr(described, "kwonlyargs", ()))
    return names


def shape_of(tensor):
    """Without the batch axis."""
    shape = getattr(tensor, "_keras_shape", None) or tensor.shape
    return tuple(getattr(size, "value", size) for size in list(shape)[1:])


def all_layers(model):
    for layer in getattr(model, "layers", []):
        yield layer
        for inner in all_layers(layer):
            yield inner


def clear_session():
    if GENERATION == 3 and not VERSION.startswith("3.0."):  # which lacks the argument
        keras.backend.clear_session(free_memory=False)
    elif BACKEND == "tensorflow":
        keras.backend.clear_session()
    if BACKEND == "tensorflow" and not IS_EAGER:
        start_plain_session()


def start_plain_session():
    """Optimizing a graph takes longer than running it once."""
    v1 = getattr(tf.compat, "v1", tf)
    if tf.executing_eagerly():
        return
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    (keras if IS_STANDALONE else v1.keras).backend.set_session(v1.Session(config=config))
