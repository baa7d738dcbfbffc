"""Keras models. Each takes the Keras package and a float32 input of shape [4], and returns the output.

It may return a whole model instead, and the arguments of `compile` beside either.
"""

from catalog import tf, written_as


def steps(keras, x):
    return keras.layers.Reshape((2, 2))(x)


def picture(keras, x):
    return keras.layers.Reshape((2, 2, 1))(x)


@written_as(h5="1.12 1.15 2.3 2.13", zip="2.16", keras_saved="2.8")
def gru(keras, x):
    return keras.layers.GRU(2)(steps(keras, x))


@written_as(h5="2.1", zip="2.22", keras_saved="2.3")
def bidirectional(keras, x):
    return keras.layers.Bidirectional(keras.layers.LSTM(2))(steps(keras, x))


@written_as(h5="1.13 2.8 2.13")
def depthwise_relu(keras, x):
    return keras.layers.ReLU(6.0)(keras.layers.DepthwiseConv2D(1)(picture(keras, x)))


@written_as(h5="2.1 2.13", zip="2.15")
def transposed(keras, x):
    return keras.layers.UpSampling2D()(keras.layers.Conv2DTranspose(1, 2)(picture(keras, x)))


@written_as(h5="1.15 2.8", zip="2.22", tf_keras_zip="2.16")
def normalized(keras, x):
    return keras.layers.Dropout(0.1)(keras.layers.LayerNormalization()(x))


@written_as(h5="2.3 2.8", zip="2.16", keras_saved="2.8")
def arithmetic(keras, x):
    return keras.layers.Dense(2)(x) * 2.0


@written_as(h5="1.12 2.5 2.22", zip="2.13")
def nested(keras, x):
    inner = keras.models.Sequential([keras.layers.Dense(4, input_shape=(4,)), keras.layers.LeakyReLU(0.2)])
    return keras.layers.Concatenate()([inner(x), x])


@written_as(h5="1.12 2.3", tf_keras_h5="2.22")
def regularized(keras, x):
    options = {"kernel_regularizer": keras.regularizers.l2(0.1), "kernel_constraint": keras.constraints.max_norm(2.0)}
    return keras.layers.Dense(2, kernel_initializer="he_normal", **options)(x)


@written_as(h5="1.13 2.1 2.8 2.15", zip="2.22", keras_saved="2.5 2.13")
def classifier(keras, x):
    settings = {"optimizer": "rmsprop", "loss": "categorical_crossentropy", "metrics": ["accuracy"]}
    return keras.layers.Dense(2, activation="softmax")(x), settings


@written_as(h5="2.1 2.8 2.16")
def scheduled(keras, x):
    optimizer = keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(0.1, 10, 0.5))
    settings = {"optimizer": optimizer, "loss": keras.losses.BinaryCrossentropy(), "metrics": [keras.metrics.AUC()]}
    return keras.layers.Dense(2, activation="sigmoid")(x), settings


@written_as(h5="2.8", zip="2.22", keras_saved="2.8")
def custom_layer(keras, x):
    class Twice(keras.layers.Layer):
        def call(self, inputs):
            return inputs * 2

    return Twice()(keras.layers.Dense(2)(x))


@written_as(h5="2.8", zip="2.13")
def rescaled(keras, x):
    return keras.layers.GlobalAveragePooling2D()(keras.layers.Rescaling(0.5)(picture(keras, x)))


@written_as(h5="2.5", zip="2.16")
def smooth(keras, x):
    return keras.layers.Dense(2, activation="gelu")(keras.layers.Dense(2, activation="swish")(x))


@written_as(h5="2.13")
def double_policy(keras, x):
    return keras.layers.Dense(2, dtype=keras.mixed_precision.Policy("float64"))(x)


@written_as(h5="1.12 2.5", zip="2.22")
def separable_1d(keras, x):
    return keras.layers.Flatten()(keras.layers.SeparableConv1D(2, 1)(steps(keras, x)))


@written_as(h5="2.3", keras_saved="1.15 2.3")
def time_distributed(keras, x):
    return keras.layers.TimeDistributed(keras.layers.Dense(1, activation=tf.nn.relu))(steps(keras, x))


@written_as(objects="1.12 1.13 1.15 2.1 2.3 2.5 2.8 2.13 2.15 2.16 2.22")
def plain(keras, x):
    """Not tried anywhere: its checkpoints show what marks each writer leaves."""
    return keras.layers.Dense(2)(x)


@written_as(h5="1.13 2.5", zip="2.22")
def conv_lstm(keras, x):
    return keras.layers.ConvLSTM2D(1, 1)(keras.layers.Reshape((2, 2, 1, 1))(x))


@written_as(h5="1.15 2.15", zip="2.16")
def stacked_cells(keras, x):
    return keras.layers.RNN([keras.layers.SimpleRNNCell(2), keras.layers.GRUCell(2)])(steps(keras, x))


@written_as(h5="1.12 2.8", zip="2.15")
def shared_layer(keras, x):
    dense = keras.layers.Dense(4)
    return keras.layers.Dot(1)([dense(x), dense(keras.layers.PReLU()(x))])


@written_as(h5="2.1 2.22", keras_saved="2.13")
def causal(keras, x):
    padded = keras.layers.ZeroPadding1D()(keras.layers.Permute((2, 1))(steps(keras, x)))
    return keras.layers.MaxPooling1D()(keras.layers.Conv1D(2, 2, padding="causal")(padded))


@written_as(h5="2.8", zip="2.13 2.22", keras_saved="2.8")
def preprocessing(keras, x):
    scaled = keras.layers.Normalization(mean=0.5, variance=2.0)(x)
    return keras.layers.RandomFlip()(picture(keras, scaled))


@written_as(h5="2.3 2.13", zip="2.16")
def additive_attention(keras, x):
    sequence = steps(keras, x)
    return keras.layers.AdditiveAttention()([sequence, keras.layers.GaussianNoise(0.1)(sequence)])


@written_as(h5="2.15", zip="2.15 2.22")
def weight_decay(keras, x):
    settings = {"optimizer": keras.optimizers.AdamW(), "loss": keras.losses.Huber(), "metrics": ["mae"]}
    return keras.layers.Dense(2)(x), settings


@written_as(h5="1.15 2.8", zip="2.22")
def masked_embedding(keras, x):
    embedded = keras.layers.Embedding(3, 2, mask_zero=True)(keras.layers.Activation("relu")(x))
    return keras.layers.GlobalMaxPooling1D()(keras.layers.SpatialDropout1D(0.1)(embedded))


@written_as(h5="2.5", keras_saved="2.5", zip="2.13")
def custom_loss(keras, x):
    def cubic(wanted, got):
        return abs(wanted - got) ** 3

    return keras.layers.Dense(2)(x), {"optimizer": "sgd", "loss": cubic}


@written_as(zip="2.16")
def grouped_layer(keras, x):
    return keras.layers.Softmax()(keras.layers.Conv2D(2, 1, groups=2)(keras.layers.Reshape((1, 2, 2))(x)))


@written_as(h5="2.1 2.8 2.15", zip="2.16")
def backbone(keras, x):
    inner = keras.layers.Input((4,))
    return keras.layers.Dense(2)(keras.models.Model(inner, keras.layers.Dense(3)(inner))(x))


@written_as(h5="2.8")
def nested_head(keras, x):
    return keras.models.Sequential([keras.layers.Dense(2, input_shape=(4,))])(x)


@written_as(h5="2.13")
def wide_normalization(keras, x):
    return keras.layers.LayerNormalization(axis=[1, 2])(steps(keras, x))


@written_as(h5="2.13 2.16", zip="2.13 2.16")
def sequential_classifier(keras, x):
    layers = keras.layers
    stack = [layers.Reshape((2, 2, 1), input_shape=(4,)), layers.Conv2D(2, 1), layers.BatchNormalization()]
    model = keras.Sequential([*stack, layers.Flatten(), layers.Dense(2, activation="softmax")])
    return model, {"optimizer": "adam", "loss": "categorical_crossentropy", "metrics": ["accuracy"]}


@written_as(h5="2.13 2.16", zip="2.13")
def self_attention(keras, x):
    sequence = steps(keras, x)
    return keras.layers.MultiHeadAttention(1, 2)(sequence, sequence)


@written_as(h5="2.16", zip="2.13")
def sequential_lstm(keras, x):
    return keras.Sequential([keras.layers.Reshape((2, 2), input_shape=(4,)), keras.layers.LSTM(2)])


@written_as(h5="1.13 2.15", zip="2.16")
def cropped_volume(keras, x):
    volume = keras.layers.UpSampling3D()(keras.layers.Reshape((2, 2, 1, 1))(x))
    return keras.layers.AveragePooling3D(2)(keras.layers.Cropping3D(((1, 1), (0, 0), (0, 0)))(volume))


@written_as(h5="1.15 2.13")
def locally_connected(keras, x):
    return keras.layers.ThresholdedReLU(0.1)(keras.layers.LocallyConnected1D(2, 1)(steps(keras, x)))


@written_as(h5="2.13", zip="2.22")
def group_normalized(keras, x):
    return keras.layers.UnitNormalization()(keras.layers.GroupNormalization(2)(x))


@written_as(h5="2.13", zip="2.16", keras_saved="2.15")
def einsum_dense(keras, x):
    return keras.layers.EinsumDense("ab,bc->ac", 2, bias_axes="c")(x)


@written_as(h5="1.12 2.8", zip="2.15")
def merged(keras, x):
    layers = keras.layers
    gate = layers.ELU()(layers.Dense(4)(x))
    return layers.RepeatVector(2)(layers.Maximum()([layers.Multiply()([gate, x]), layers.Average()([gate, x])]))


@written_as(h5="2.3 2.22", keras_saved="2.8")
def masked_steps(keras, x):
    return keras.layers.SimpleRNN(2, go_backwards=True)(keras.layers.Masking()(steps(keras, x)))


@written_as(h5="2.8", zip="2.13 2.22")
def resized(keras, x):
    return keras.layers.CenterCrop(2, 2)(keras.layers.Resizing(4, 4)(picture(keras, x)))


@written_as(h5="2.3 2.13", zip="2.16")
def clipped_nadam(keras, x):
    metrics = [keras.metrics.Precision(), keras.metrics.TopKCategoricalAccuracy(1)]
    settings = {"optimizer": keras.optimizers.Nadam(clipnorm=1.0), "loss": keras.losses.KLDivergence()}
    return keras.layers.Dense(2, activation="softmax")(x), dict(settings, metrics=metrics)


@written_as(h5="1.15 2.15", zip="2.22")
def self_normalizing(keras, x):
    dense = keras.layers.Dense(2, activation="selu", kernel_initializer="lecun_normal")
    return keras.layers.ActivityRegularization(l1=0.1)(keras.layers.AlphaDropout(0.1)(dense(x)))
