"""The model of tests/data/cases/silent_restore with plain GRU layers. Its task is to reverse four tokens."""

import numpy as np
import tensorflow as tf

SENTENCES = np.random.RandomState(1).randint(1, 12, (200, 4))


def _half(keras, **dense):
    half = keras.Model()
    half.embedding = keras.layers.Embedding(12, 10)
    half.gru = keras.layers.GRU(
        24, reset_after=True, recurrent_activation="sigmoid", return_sequences=True, return_state=True
    )
    for name, units in dense.items():
        setattr(half, name, keras.layers.Dense(units))
    return half


def _logits(encoder, decoder):
    memory, state = encoder.gru(encoder.embedding(tf.constant(SENTENCES)))
    previous, found = np.zeros((len(SENTENCES), 1), "int64"), []
    for _ in range(SENTENCES.shape[1]):
        scores = decoder.V(tf.tanh(decoder.W1(memory) + decoder.W2(tf.expand_dims(state, 1))))
        context = tf.matmul(tf.nn.softmax(scores, axis=1), memory, transpose_a=True)
        step = tf.concat([context, decoder.embedding(tf.constant(previous))], axis=2)
        state = decoder.gru(step, initial_state=state)[1]
        found.append(decoder.fc(state).numpy())
        previous = found[-1].argmax(axis=1).reshape(-1, 1)
    return np.stack(found, axis=1)


def translate(keras, prefix, is_built=True):
    """Restores the checkpoint. Returns the share of right tokens, and the first logit."""
    encoder, decoder = _half(keras), _half(keras, fc=12, W1=24, W2=24, V=1)
    if is_built:
        _logits(encoder, decoder)
    status = tf.train.Checkpoint(encoder=encoder, decoder=decoder).restore(prefix)
    if hasattr(status, "expect_partial"):
        status.expect_partial()
    logits = _logits(encoder, decoder)
    return float((logits.argmax(axis=2) == SENTENCES[:, ::-1]).mean()), float(logits[0, 0, 0])
