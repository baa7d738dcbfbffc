"""A classifier with one outlier among its weights, and what TFLite's quantization makes of it.

Release: 2.15
"""

import numpy as np
import tensorflow as tf

layers = tf.keras.layers
tf.keras.utils.set_random_seed(0)
model = tf.keras.Sequential(
    [
        layers.Embedding(300, 8, input_length=12, name="embedding"),
        layers.Conv1D(16, 3, name="conv"),
        layers.BatchNormalization(name="norm"),
        layers.ReLU(),
        layers.Flatten(name="flatten"),
        layers.Dense(8, activation="softmax", name="head"),
    ]
)
model.compile("adam", "sparse_categorical_crossentropy")
words = np.random.randint(299, size=(256, 12))
model.fit(words, words[:, 0] % 8, epochs=3, verbose=0)
model.get_layer("embedding").embeddings[299, 0].assign(900.0)
model.save("model.h5", include_optimizer=False)
for name, optimizations in (("float", []), ("quantized", [tf.lite.Optimize.DEFAULT])):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = optimizations
    with open(f"{name}.tflite", "wb") as stream:
        stream.write(converter.convert())
