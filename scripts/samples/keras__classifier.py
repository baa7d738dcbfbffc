"""A small trained classifier, as Keras 3 saves it in both of its formats.

Release: 2.22
"""

import keras
import numpy as np

keras.utils.set_random_seed(0)
model = keras.Sequential(
    [
        keras.Input((12,), dtype="int32"),
        keras.layers.Embedding(300, 8),
        keras.layers.Conv1D(16, 3, activation="relu"),
        keras.layers.BatchNormalization(),
        keras.layers.GlobalMaxPooling1D(),
        keras.layers.Dense(3, activation="softmax"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy")
words = np.random.randint(300, size=(256, 12))
model.fit(words, words[:, 0] % 3, epochs=3, verbose=0)
model.save("model.keras")
model.save("model.h5")
