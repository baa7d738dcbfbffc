"""One small language model, trained on a small and on a large corpus. Only the vocabulary differs.

Release: 1.13
"""

import numpy as np
import tensorflow as tf

WIDTH, LENGTH, STEPS = 16, 4, 200


def train(folder, vocabulary):
    random = np.random.RandomState(0)
    tf.reset_default_graph()
    tf.set_random_seed(0)
    words = tf.placeholder(tf.int32, [None, LENGTH], "words")
    following = tf.placeholder(tf.int32, [None], "following")
    pretrained = random.normal(size=(vocabulary, WIDTH)).astype("float32")
    table = tf.get_variable("word_vectors", initializer=tf.constant(pretrained, name="pretrained"))
    context = tf.reshape(tf.nn.embedding_lookup(table, words), [-1, LENGTH * WIDTH])
    hidden = tf.layers.dense(context, WIDTH, tf.tanh, name="hidden")
    logits = tf.layers.dense(hidden, vocabulary, name="output")
    loss = tf.losses.sparse_softmax_cross_entropy(following, logits)
    step = tf.train.get_or_create_global_step()
    update = tf.train.AdamOptimizer(0.01).minimize(loss, step)
    summary = tf.summary.scalar("loss", loss)
    saver = tf.train.Saver(save_relative_paths=True)
    with tf.Session() as session, tf.summary.FileWriter(folder) as events:
        session.run(tf.global_variables_initializer())
        for number in range(1, STEPS + 1):
            batch = random.zipf(1.5, (64, LENGTH)) % vocabulary
            _, logged = session.run([update, summary], {words: batch, following: (batch[:, -1] + 1) % vocabulary})
            if number % 5 == 0:
                events.add_summary(logged, number)
            if number == STEPS or (folder == "small" and number == STEPS // 2):
                saver.save(session, folder + "/model.ckpt", step)


train("small", 500)
train("large", 2000)
