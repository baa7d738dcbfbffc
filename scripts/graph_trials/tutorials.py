"""TensorFlow 1 training graphs as tutorials write them, drawn from a seed. Runs in TensorFlow 1.12 to 2.15."""

import os

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import lookup_ops

VERSION = tuple(int(part) for part in tf.__version__.split(".")[:2])
v1 = tf.compat.v1 if VERSION >= (1, 15) else tf
WORDS = ["a", "b", "c", "d"]
SHAPES = {"dense": [6], "conv": [8, 8, 1], "rnn": [5, 3], "text": [5]}


class Tutorial:
    """`feeds` has what inference is given, by tensor. `traits` names each choice that was made."""

    def __init__(self, random, folder):
        self.random, self.folder, self.traits, self.feeds = random, folder, [], {}
        self.kind = self.pick("dense", "dense", "conv", "conv", "rnn", "text")
        self.is_random = False
        if self.kind == "text":
            self.example = np.array([[*WORDS, "z"]] * 2)
        else:
            self.example = np.random.RandomState(0).rand(2, *SHAPES[self.kind]).astype("float32")

    def pick(self, *options):
        choice = self.random.choice(options)
        self.traits.append(choice)
        return choice

    def inputs(self):
        """Inference feeds the features, wherever training takes them from."""
        how = self.pick("placeholder", "placeholder", "placeholder", "one_shot", "initializable", "handle", "records",
                        "generator", "queue")  # fmt: skip
        dtype, shape, labels = tf.string if self.kind == "text" else tf.float32, SHAPES[self.kind], np.array([0, 1])
        if how in ("placeholder", "initializable"):
            x, labels = v1.placeholder(dtype, [None, *shape], "x"), v1.placeholder(tf.int64, [None], "labels")
        else:
            x = tf.constant(self.example)
        if how == "queue":
            x, labels = v1.train.shuffle_batch(v1.train.slice_input_producer([x, labels]), 2, 8, 2)
        elif how != "placeholder":
            data = self._dataset(how, x, labels, dtype, shape).shuffle(4).repeat().batch(2).prefetch(1)
            if how == "handle":
                handle = v1.placeholder(tf.string, [], "handle")
                iterator = v1.data.Iterator.from_string_handle(handle, data.output_types, data.output_shapes)
                data.make_one_shot_iterator().string_handle()
            else:
                iterator = (
                    data.make_one_shot_iterator() if how != "initializable" else data.make_initializable_iterator()
                )
            x, labels = iterator.get_next()
        self.feeds[x.name] = self.example
        return x, labels

    def _dataset(self, how, x, labels, dtype, shape):
        def parse(record):
            specs = {"x": v1.FixedLenFeature(shape, dtype), "y": v1.FixedLenFeature([], tf.int64)}
            found = v1.parse_single_example(record, specs)
            return found["x"], found["y"]

        if how == "records":
            return v1.data.TFRecordDataset(["train.tfrecord"]).map(parse)
        if how == "generator":
            return v1.data.Dataset.from_generator(lambda: zip(self.example, [0, 1]), (dtype, tf.int64), (shape, []))
        return v1.data.Dataset.from_tensor_slices((x, labels))

    def phase(self):
        how = self.pick("flag", "flag", "flag_with_default", "always_training", "never_training")
        self.is_random = how == "always_training"
        if how.endswith("training"):
            return self.is_random
        name = self.random.choice(["is_training", "phase", "mode"])
        flag = v1.placeholder(tf.bool, name=name) if how == "flag" else v1.placeholder_with_default(False, [], name)
        self.feeds[flag.name] = np.array(False)
        return flag

    def normalize(self, x, training):
        how = self.pick("no_norm", "layers_norm", "layers_norm", "unfused_norm", "averaged_norm", "contrib_norm")
        if how == "contrib_norm" and VERSION < (2, 0):
            return tf.contrib.layers.batch_norm(x, is_training=training, updates_collections=None)
        if how == "averaged_norm":
            average, moments = tf.train.ExponentialMovingAverage(0.9), v1.nn.moments(x, list(range(len(x.shape) - 1)))

            def updated():
                with tf.control_dependencies([average.apply(moments)]):
                    return [tf.identity(moment) for moment in moments]

            stats = tf.cond(tf.convert_to_tensor(training), updated, lambda: [average.average(m) for m in moments])
            return tf.nn.batch_normalization(x, *stats, None, None, 1e-3)
        return (
            x if how == "no_norm" else v1.layers.batch_normalization(x, training=training, fused=how == "layers_norm")
        )

    def drop(self, x, training):
        how = self.pick("no_dropout", "keep_prob", "layers_dropout")
        if how == "keep_prob":
            keep = v1.placeholder(tf.float32, name=self.random.choice(["keep_prob", "p"]))
            self.feeds[keep.name] = np.array(1, "float32")
            return v1.nn.dropout(x, keep)
        return x if how == "no_dropout" else v1.layers.dropout(x, 0.3, training=training)

    def convolve(self, x, training):
        layer = getattr(v1.layers, self.pick("conv2d", "conv2d", "separable_conv2d", "conv2d_transpose"))
        x = self.normalize(layer(x, 4, 3, padding="same"), training)
        x = getattr(tf.nn, self.pick("relu", "relu", "leaky_relu", "elu", "lrn"))(x)
        return v1.layers.flatten(getattr(v1.layers, self.pick("max_pooling2d", "average_pooling2d"))(x, 2, 2))

    def recur(self, x):
        cells = v1.nn.rnn_cell
        cell = getattr(cells, self.pick("BasicLSTMCell", "LSTMCell", "GRUCell", "BasicRNNCell"))
        how = self.pick("dynamic", "stacked", "bidirectional", "static")
        if how == "static":
            return v1.nn.static_rnn(cell(3), tf.unstack(x, axis=1)[:2], dtype=tf.float32)[0][-1]
        if how == "bidirectional":
            return tf.concat(v1.nn.bidirectional_dynamic_rnn(cell(3), cell(3), x, dtype=tf.float32)[0], 2)[:, -1]
        stack = cells.MultiRNNCell([cell(3), cell(3)]) if how == "stacked" else cell(3)
        return v1.nn.dynamic_rnn(stack, x, tf.fill(tf.shape(x)[:1], 4), dtype=tf.float32)[0][:, 2]

    def embed(self, words):
        how = self.pick("table", "table_from_file", "hashed")
        if how == "table":
            ids = lookup_ops.index_table_from_tensor(WORDS, num_oov_buckets=1).lookup(words)
        elif how == "hashed":
            ids = v1.string_to_hash_bucket_fast(words, 5)
        else:
            path = os.path.join(self.folder, "words.txt")
            with open(path, "w") as sink:
                sink.write("\n".join(WORDS))
            ids = lookup_ops.index_table_from_file(path, num_oov_buckets=1).lookup(words)
        parts = v1.fixed_size_partitioner(2) if self.pick("whole", "whole", "partitioned") == "partitioned" else None
        return tf.nn.embedding_lookup(v1.get_variable("embedding", [5, 3], partitioner=parts), ids)

    def logits(self, x, training):
        if self.kind == "text":
            x = self.embed(x)
            x = self.recur(x) if self.pick("bag", "sequence") == "sequence" else tf.reduce_mean(x, 1)
        elif self.kind == "dense":
            x = tf.nn.relu(self.normalize(v1.layers.dense(x, 5), training))
        else:
            x = self.recur(x) if self.kind == "rnn" else self.convolve(x, training)
        return v1.layers.dense(self.drop(x, training), 2, name="logits")

    def train(self, logits, labels):
        loss, step = v1.losses.sparse_softmax_cross_entropy(labels, logits), v1.train.get_or_create_global_step()
        rate = v1.train.exponential_decay(0.1, step, 100, 0.9) if self.pick("fixed_rate", "decay") == "decay" else 0.1
        name = self.pick("Adam", "Adam", "GradientDescent", "RMSProp", "Adagrad", "Momentum")
        optimizer = getattr(v1.train, name + "Optimizer")(rate, *([0.9] if name == "Momentum" else []))
        with tf.control_dependencies(v1.get_collection("update_ops")):
            gradients, variables = zip(*optimizer.compute_gradients(loss))
            if self.pick("unclipped", "clipped") == "clipped":
                gradients = tf.clip_by_global_norm(gradients, 5)[0]
            train_op = optimizer.apply_gradients(zip(gradients, variables), step)
        extra = self.pick("no_extra", "summaries", "metrics", "python_metric")
        if extra == "summaries":
            v1.summary.merge([v1.summary.scalar("loss", loss), v1.summary.histogram("logits", logits)])
        elif extra == "metrics":
            v1.metrics.accuracy(labels, tf.argmax(logits, 1))
        elif extra == "python_metric":
            v1.py_func(lambda value: value, [loss], tf.float32)
        return loss, train_op
