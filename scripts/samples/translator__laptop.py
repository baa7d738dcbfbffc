"""The same translator as TensorFlow 1.12 builds it without a GPU, untrained: the model to audit against.

It prints how many digits each restore gets right. A checkpoint's prefix as an argument is tried too.

Release: 1.12
"""

import itertools
import sys

import numpy as np
import tensorflow as tf

DIGITS, EMBEDDING, UNITS, LENGTH = 10, 8, 32, 3
NUMBERS = np.array(list(itertools.product(range(DIGITS), repeat=LENGTH)))
layers = tf.keras.layers


class Translator(tf.keras.Model):
    def __init__(self):
        super().__init__()
        like_cudnn = {"recurrent_activation": "sigmoid", "reset_after": True}
        self.embedding = layers.Embedding(DIGITS, EMBEDDING)
        self.encoder = layers.GRU(UNITS, **like_cudnn)
        self.decoder = layers.GRU(UNITS, return_sequences=True, **like_cudnn)
        self.output_layer = layers.Dense(DIGITS)

    def call(self, digits):
        meaning = self.encoder(self.embedding(digits))
        return self.output_layer(self.decoder(tf.tile(meaning[:, None], [1, LENGTH, 1])))


def accuracy(model):
    return (model(tf.constant(NUMBERS)).numpy().argmax(-1) == NUMBERS[:, ::-1]).mean()


tf.enable_eager_execution()
tf.set_random_seed(1)
fresh = Translator()
accuracy(fresh)
tf.train.Checkpoint(model=fresh).save("laptop/ckpt")
for prefix, called_first in itertools.product(["gpu/ckpt-1", "moved/ckpt-1", *sys.argv[1:]], [False, True]):
    translator = Translator()
    if called_first:
        accuracy(translator)
    tf.train.Checkpoint(model=translator).restore(prefix)
    print(prefix, "restored", "after" if called_first else "before", "the first call:", accuracy(translator))
