"""Two SavedModels of one small network, trained apart. In `second`, bn2 stays in training mode when it is served.

Release: 2.22
"""

import numpy as np
import tf_keras as keras


def build(bn2_training):
    image = keras.Input((8, 8, 1), name="image")
    x = keras.layers.Conv2D(4, 3, activation="relu", name="conv1")(image)
    x = keras.layers.BatchNormalization(momentum=0.8, name="bn1")(x)
    x = keras.layers.Conv2D(4, 3, activation="relu", name="conv2")(x)
    x = keras.layers.BatchNormalization(momentum=0.8, name="bn2")(x, training=bn2_training)
    x = keras.layers.GlobalAveragePooling2D(name="pool")(x)
    return keras.Model(image, keras.layers.Dense(2, activation="softmax", name="scores")(x), name="net")


images = np.random.default_rng(0).random((64, 8, 8, 1), "float32")
labels = (images.mean((1, 2, 3)) > 0.5).astype("int32")
for seed, (name, bn2_training) in enumerate([("first", None), ("second", True)]):
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    model = build(bn2_training)
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(images, labels, epochs=10, verbose=0)
    model.save(name, include_optimizer=False)
np.savez("inputs.npz", image=images[:4])
