"""A small image classifier as it comes off a GPU machine: a SavedModel with device pins and an NCHW convolution.

Release: 1.15
"""

import tensorflow.compat.v1 as tf

tf.set_random_seed(1)
images = tf.placeholder(tf.float32, [None, 3, 16, 16], name="images")
with tf.device("/device:GPU:0"):
    kernel = tf.get_variable("conv/kernel", [3, 3, 3, 8])
    bias = tf.get_variable("conv/bias", [8])
    features = tf.nn.conv2d(images, kernel, [1, 1, 1, 1], "SAME", data_format="NCHW", name="conv/Conv2D")
    features = tf.nn.relu(tf.nn.bias_add(features, bias, data_format="NCHW", name="conv/BiasAdd"))
    features = tf.nn.max_pool(features, [1, 1, 2, 2], [1, 1, 2, 2], "VALID", data_format="NCHW", name="pool")
with tf.device("/device:GPU:1"):
    scores = tf.nn.softmax(tf.layers.dense(tf.reshape(features, [-1, 8 * 8 * 8]), 10), name="scores")

# Soft placement lets a machine without a GPU initialize and save the variables. The pins are stored all the same.
with tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as session:
    session.run(tf.global_variables_initializer())
    signature = tf.saved_model.predict_signature_def({"images": images}, {"scores": scores})
    builder = tf.saved_model.Builder(".")
    builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature})
    builder.save()
