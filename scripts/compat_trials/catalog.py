"""The list of models to try, and what they share. Runs on Python 3.6+ and TensorFlow 1.8+."""

import numpy as np
import tensorflow as tf

VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])
RELEASE = "{}.{}".format(*VERSION)
v1 = tf.compat.v1 if VERSION >= (2, 0) else tf
PLANNED = []


def written_as(**releases_by_format):
    """Plan a model: each keyword is a format of worker.py, and lists the releases that write it so."""

    def plan(build):
        PLANNED.extend((build, form) for form, releases in releases_by_format.items() if RELEASE in releases.split())
        return build

    return plan


def numbers(*shape):
    return np.sin(np.arange(1, 1 + int(np.prod(shape)), dtype="float32")).reshape(shape)
