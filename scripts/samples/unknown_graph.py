"""The text graph of a small image classifier in training: no signature, no shapes, and many loose ends.

Release: 1.15
"""

import tensorflow as tf

images = tf.placeholder(tf.float32, [None, 28, 28, 1], name="images")
labels = tf.placeholder(tf.int32, [None], name="labels")
keep_prob = tf.placeholder(tf.float32, name="keep_prob")

x = tf.nn.relu(tf.layers.batch_normalization(tf.layers.conv2d(images, 16, 3, name="conv1"), name="bn1"))
x = tf.layers.conv2d(tf.layers.max_pooling2d(x, 2, 2, name="pool1"), 32, 3, 2, activation=tf.nn.relu, name="conv2")
x = tf.layers.dense(tf.layers.flatten(x), 64, tf.nn.relu, name="hidden")
logits = tf.layers.dense(tf.nn.dropout(x, keep_prob), 10, name="logits")
tf.nn.softmax(logits, name="probabilities")

loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
correct = tf.equal(tf.argmax(logits, 1, output_type=tf.int32), labels)
tf.summary.scalar("accuracy", tf.reduce_mean(tf.cast(correct, tf.float32)))
tf.summary.scalar("loss", loss)
tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss, tf.train.get_or_create_global_step(), name="train")
tf.global_variables_initializer()
tf.train.Saver()
tf.train.write_graph(tf.get_default_graph(), ".", "graph.pbtxt")
