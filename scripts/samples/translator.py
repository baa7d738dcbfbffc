"""A translator of digits that TensorFlow 1.13 saved with CuDNNGRU layers, into `gpu/`, and with GRU, into `moved/`.

No GPU is needed: a GRU with reset_after=True computes what CuDNNGRU does, so that is trained, and Keras' own converter
moves its weights over. `moved/` was saved under an absolute path and then moved, so its state file is stale.

Release: 1.13
"""

import os
import shutil
import tempfile

import numpy as np
import tensorflow as tf
from tensorflow.python.keras.engine.saving import preprocess_weights_for_loading

DIGITS, EMBEDDING, UNITS, LENGTH = 10, 8, 32, 3
layers = tf.keras.layers


class Translator(tf.keras.Model):
    """Reads a number, and writes it backwards."""

    def __init__(self, recurrent):
        super().__init__()
        self.embedding = layers.Embedding(DIGITS, EMBEDDING)
        self.encoder = recurrent(UNITS)
        self.decoder = recurrent(UNITS, return_sequences=True)
        self.output_layer = layers.Dense(DIGITS)

    def call(self, digits):
        meaning = self.encoder(self.embedding(digits))
        return self.output_layer(self.decoder(tf.tile(meaning[:, None], [1, LENGTH, 1])))


def cpu_gru(units, **options):
    return layers.GRU(units, recurrent_activation="sigmoid", reset_after=True, **options)


def trained():
    model, optimizer, rng = Translator(cpu_gru), tf.train.AdamOptimizer(0.02), np.random.RandomState(0)
    for _ in range(300):
        digits = rng.randint(0, DIGITS, (64, LENGTH))
        with tf.GradientTape() as tape:
            loss = tf.losses.sparse_softmax_cross_entropy(digits[:, ::-1].copy(), model(tf.constant(digits)))
        optimizer.apply_gradients(zip(tape.gradient(loss, model.variables), model.variables))
    print("loss", float(loss))
    return model, optimizer


def on_cudnn(source):
    model, optimizer = Translator(layers.CuDNNGRU), tf.train.AdamOptimizer(0.02)
    for layer, width in zip(model.layers, (LENGTH, EMBEDDING, UNITS, UNITS)):
        with tf.name_scope(layer.name):
            layer.build(tf.TensorShape([None, LENGTH, width]))
    weights = [weight for layer in model.layers for weight in layer.weights]
    optimizer.apply_gradients([(tf.zeros_like(weight), weight) for weight in weights])
    for old, new in zip(source.layers, model.layers):
        new.set_weights(preprocess_weights_for_loading(new, old.get_weights()))
    return model, optimizer


tf.enable_eager_execution()
tf.set_random_seed(0)
plain, plain_optimizer = trained()
cudnn, cudnn_optimizer = on_cudnn(plain)
tf.train.Checkpoint(model=cudnn, optimizer=cudnn_optimizer).save("gpu/ckpt")
drive = os.path.join(tempfile.gettempdir(), "drive", "training_checkpoints")
tf.train.Checkpoint(model=plain, optimizer=plain_optimizer).save(os.path.join(drive, "ckpt"))
shutil.move(drive, "moved")
os.rmdir(os.path.dirname(drive))
