"""A training folder whose newest checkpoint has a flipped bit in a weight, and a data file that a full disk cut short.

Release: 1.15
"""

import tensorflow.compat.v1 as tf

tf.set_random_seed(0)
points = tf.random_normal([32, 8])
hidden = tf.layers.dense(points, 32, tf.tanh, name="hidden")
loss = tf.losses.mean_squared_error(tf.sin(points), tf.layers.dense(hidden, 8, name="output"))
step = tf.train.get_or_create_global_step()
update = tf.train.AdamOptimizer(0.01).minimize(loss, step)
saver = tf.train.Saver(save_relative_paths=True)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(2):
        for _ in range(100):
            session.run(update)
        newest = saver.save(session, "./model.ckpt", step, write_meta_graph=False)
    kernel = session.run("hidden/kernel:0").tobytes()

with open(newest + ".data-00000-of-00001", "r+b") as shard:
    data = bytearray(shard.read())
    data[data.index(kernel) + 403] ^= 0x40
    shard.seek(0)
    shard.write(data)
    shard.truncate(len(data) - 1500)
