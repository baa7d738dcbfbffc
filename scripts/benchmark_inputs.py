"""Writes one input of the benchmark with TensorFlow: benchmark_inputs.py NAME FOLDER."""

import os
import sys

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
SUFFIXES = ("", "/Adam", "/Adam_1")


def save(prefix, tensors):
    names = sorted(tensors)
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=names, shape_and_slices=[""] * len(names), tensors=[tensors[n] for n in names]
    )


def two_gigabytes(folder, seed=0):
    """Forty weights of 16 MiB, each with Adam's two slots."""
    tf.random.set_seed(seed)
    names = [f"block_{n}/kernel{suffix}" for n in range(40) for suffix in SUFFIXES]
    save(f"{folder}/model", {name: tf.random.uniform((2048, 2048)) for name in names})


def many_tensors(folder, count):
    value = tf.random.uniform((4, 4))
    names = [f"block_{n // 10}/dense_{n % 10}/kernel{suffix}" for n in range(count // 3 + 1) for suffix in SUFFIXES]
    save(f"{folder}/model", {name: value + number for number, name in enumerate(names[:count])})


def chain(folder, count):
    graph = v1.GraphDef()
    with tf.Graph().as_default() as built:
        tf.nn.relu(v1.placeholder(tf.float32, [None, 8], "node_0"))
    placeholder, relu = built.as_graph_def().node
    graph.node.append(placeholder)
    for number in range(1, count):
        graph.node.append(relu)
        graph.node[-1].name, graph.node[-1].op = f"node_{number}", ("Relu", "Tanh", "Neg")[number % 3]
        graph.node[-1].input[0] = f"node_{number - 1}"
    tf.io.write_graph(graph, folder, "model", as_text=False)


def runs(folder, count):
    """Training folders of ten small checkpoints each."""
    tensors = {f"dense_{n}/kernel{suffix}": tf.random.uniform((8, 8)) for n in range(10) for suffix in SUFFIXES}
    for number in range(count):
        os.makedirs(run := f"{folder}/model/run_{number // 10}", exist_ok=True)
        save(f"{run}/ckpt-{number % 10}", tensors)


def huge_tensor(folder):
    save(f"{folder}/model", {"table": tf.ones((1100, 1 << 20))})


def huge_constant(folder):
    with tf.Graph().as_default(), v1.Session() as session:
        v1.Variable(np.random.default_rng(0).random(250_000_000, "float32"), name="table")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, f"{folder}/model")


MAKERS = {maker.__name__: maker for maker in (two_gigabytes, many_tensors, chain, runs, huge_tensor, huge_constant)}

if __name__ == "__main__":
    name, *numbers = sys.argv[1].split("-")
    os.makedirs(sys.argv[2], exist_ok=True)
    MAKERS[name](sys.argv[2], *map(int, numbers))
