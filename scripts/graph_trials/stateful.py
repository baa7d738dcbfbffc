"""Small checkpoints around the ops with state that models use and the tutorials lack. Runs in TensorFlow 1.15."""

import os

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import lookup_ops

from tutorials import v1


def _random(x):
    drawn = [
        tf.random.normal([2]),
        tf.random.truncated_normal([2]),
        tf.random.uniform([2], 0, 5, tf.int32),
        tf.random.categorical(x, 1),
        tf.random.shuffle(x),
        tf.random.gamma([2], 1.0),
        tf.random.poisson(1.0, [2]),
        tf.random.uniform_candidate_sampler([[1]], 1, 2, True, 4)[0],
        tf.random.log_uniform_candidate_sampler([[1]], 1, 2, True, 4)[0],
    ]
    with tf.control_dependencies(drawn):
        return tf.identity(x)


def _printing(x):
    with tf.control_dependencies([tf.print("")]):
        return v1.Print(x, [1])


def _tensor_arrays(x):
    rows = tf.TensorArray(tf.float32, 2).split(x, [1, 1])
    return rows.concat() + v1.gradients(tf.scan(lambda total, row: total * row, x), x)[0]


def _saved_tables(x):
    keys, ones = tf.constant([1, 2], tf.int64), tf.ones([2])
    tables = [
        lookup_ops.MutableHashTable(tf.int64, tf.float32, 0.0),
        lookup_ops.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2, initial_num_buckets=8),
    ]
    rows = lookup_ops.MutableHashTable(tf.int64, tf.float32, [0.0, 0.0])
    v1.add_to_collection("setup", tf.group(rows.insert(keys, tf.ones([2, 2])), *(t.insert(keys, ones) for t in tables)))
    return x + rows.lookup(keys) + sum(table.lookup(keys) * tf.cast(table.size(), tf.float32) for table in tables)


def _old_ops(x):
    table = tf.raw_ops.HashTable(key_dtype=tf.string, value_dtype=tf.int64)
    filled = tf.raw_ops.InitializeTable(table_handle=table, keys=["a"], values=tf.constant([3], tf.int64))
    v1.add_to_collection("table_initializer", filled)
    found = tf.raw_ops.LookupTableFind(table_handle=table, keys=["a"], default_value=tf.constant(0, tf.int64))
    counter = tf.raw_ops.Variable(shape=[2], dtype=tf.float32)
    with tf.control_dependencies([tf.raw_ops.LookupTableSize(table_handle=table)]):
        return x * tf.cast(found, tf.float32) + v1.assign(counter, [1.0, 2.0])


def _resources(x):
    weights = v1.get_variable("weights", [3, 2], use_resource=True)
    with tf.control_dependencies([tf.raw_ops.VariableShape(input=weights.handle)]):
        return x * weights.sparse_read([0, 2]) + weights.gather_nd([[1]])


def _counters(x):
    calls = v1.get_variable("calls", [], initializer=tf.zeros_initializer(), use_resource=True)
    with tf.control_dependencies([calls.assign_add(2.0), calls.assign_sub(1.0)]):
        return tf.identity(x)


MODELS = {
    model.__name__.strip("_"): model
    for model in (_random, _printing, _tensor_arrays, _saved_tables, _old_ops, _resources, _counters)
}


def write(name, folder):
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2, 2], "x")
        y = tf.identity(MODELS[name](x * v1.get_variable("scale", [2], use_resource=False)), "y")
        session.run([v1.global_variables_initializer(), v1.tables_initializer(), v1.get_collection("setup")])
        v1.train.Saver(save_relative_paths=True).save(session, os.path.join(folder, "model"))
        feeds = {x.name: np.float32([[1, 2], [3, 4]])}
        output = session.run(y, feeds).tolist()
    return {"path": "model", "form": "checkpoint", "feeds": feeds, "fetches": [y.name], "output": output}
