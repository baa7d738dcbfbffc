"""A run that crashed at step 270, resumed from step 200, and later diverged when its learning rate jumped.

Its first layer is frozen.

Release: 2.22
"""

import os
import socket

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
random = np.random.default_rng(0)
inputs = random.normal(size=(2048, 8)).astype("float32")
targets = np.sin(inputs[:, :1]) + inputs[:, 1:2] * inputs[:, 2:3]


def train(until):
    """One process: it builds the model, resumes where a checkpoint exists, and opens new event files."""
    model = tf.keras.Sequential(
        [
            tf.keras.Input([8]),
            tf.keras.layers.Dense(32, "relu", name="features", trainable=False),
            tf.keras.layers.Dense(32, "relu", name="hidden"),
            tf.keras.layers.Dense(1, name="head"),
        ],
        name="net",
    )
    optimizer = tf.keras.optimizers.SGD(0.02, momentum=0.9)
    optimizer.build(model.trainable_variables)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, ".", max_to_keep=None)
    manager.restore_or_initialize()
    writers = {run: tf.summary.create_file_writer(run) for run in ("train", "validation")}

    def loss_on(rows):
        return tf.reduce_mean((model(inputs[rows]) - targets[rows]) ** 2)

    def log(run, tag, value):
        with writers[run].as_default():
            tf.summary.write(tag, tf.cast(value, tf.float32), step=step)

    for step in range(int(optimizer.iterations) + 1, until + 1):
        optimizer.learning_rate = 0.02 * 0.997**step if step < 560 else 5.0
        with tf.GradientTape() as tape:
            loss = loss_on(random.integers(512, 2048, 64))
        optimizer.apply(tape.gradient(loss, model.trainable_variables))
        if step % 10 == 0 and step != 560:
            log("train", "loss", loss)
            log("train", "learning_rate", optimizer.learning_rate)
        if step % 50 == 0:
            log("validation", "loss", loss_on(slice(512)))
        if step % 100 == 0:
            manager.save(step)
    for writer in writers.values():
        writer.close()


train(270)
train(600)
for run in ("train", "validation"):
    for number, name in enumerate(sorted(os.listdir(run))):
        stem = name.partition("." + socket.gethostname())[0]
        os.rename(os.path.join(run, name), os.path.join(run, f"{stem}.host.{number}.v2"))
