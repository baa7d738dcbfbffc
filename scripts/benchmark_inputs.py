"""Writes inputs of the benchmark with TensorFlow: benchmark_inputs.py FOLDER MAKER-NUMBER-NUMBER..."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
SUFFIXES = ("", "/Adam", "/Adam_1")


def save(prefix, tensors):
    names = sorted(tensors)
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=names, shape_and_slices=[""] * len(names), tensors=[tensors[n] for n in names]
    )


def weights(folder, count, seed):
    """A training folder with weights of 16 MiB, each with Adam's two slots."""
    tf.random.set_seed(seed)
    names = [f"block_{n}/kernel{suffix}" for n in range(count) for suffix in SUFFIXES]
    values = [tf.random.uniform((2048, 2048)) for _ in range(7)]
    save(f"{folder}/model", {name: values[number % 7] for number, name in enumerate(names)})
    Path(folder, "checkpoint").write_text('model_checkpoint_path: "model"\n')


def many_tensors(folder, count, seed):
    values = tf.unstack(np.random.default_rng(seed).random((count, 4, 4), "float32"))
    names = [f"block_{n // 10}/dense_{n % 10}/kernel{suffix}" for n in range(count // 3 + 1) for suffix in SUFFIXES]
    save(f"{folder}/model", dict(zip(names, values, strict=False)))


def strings(folder, count, seed):
    """A lookup table, beside a weight and its slot. One word in a thousand goes by the seed."""
    words = [f"word{number + seed * (number % 1000 == 0)}" for number in range(count)]
    table = {"table-keys": tf.constant(words), "table-values": tf.range(count, dtype=tf.int64)}
    save(f"{folder}/model", {**table, "w": tf.ones((4, 4)), "w/Adam": tf.ones((4, 4))})


def keras_layers(folder, count):
    words = tf.keras.Input((4,))
    model = tf.keras.Model(words, tf.keras.layers.Add()([tf.keras.layers.Dense(4)(words) for _ in range(count)]))
    model.save(f"{folder}/model.keras")
    shutil.copyfile(f"{folder}/model.keras", f"{folder}/model-2.keras")


def old_keras_model(folder):
    """1 GB, as Keras 2 saves it."""
    import tf_keras

    layers = [tf_keras.layers.Dense(4096, "relu") for _ in range(15)]
    tf_keras.Sequential([tf_keras.Input((4096,)), *layers]).save(f"{folder}/model.h5")


def bert(folder):
    """The weights of a BERT-base, and a port with other names and PyTorch's transposed kernels."""
    from safetensors.numpy import save_file

    rng, width, shapes = np.random.default_rng(0), 768, {"words/embeddings": (30522, 768), "at/embeddings": (512, 768)}
    dense = {**dict.fromkeys(("query", "key", "value", "out"), (width, width)), "up": (width, 3072)}
    for block in range(12):
        for name, shape in {**dense, "down": (3072, width)}.items():
            shapes |= {f"block_{block}/{name}/kernel": shape, f"block_{block}/{name}/bias": shape[1:]}
        shapes |= {f"block_{block}/norm_{n}/{name}": (width,) for n in (1, 2) for name in ("gamma", "beta")}
    tensors = {name: rng.standard_normal(shape, "float32") * 0.02 for name, shape in shapes.items()}
    save(f"{folder}/model", tensors)
    ported = [values.T.copy() if name.endswith("kernel") else values for name, values in tensors.items()]
    save_file({f"encoder.{n}.weight": values for n, values in enumerate(ported)}, f"{folder}/model.safetensors")


def mismatched_shards(folder, count):
    """Shards of 1 MiB, beside the index of another save."""
    for prefix in (f"{folder}/model", f"{folder}/other/model"):
        for number in range(count):
            save(f"{prefix}_part{number}", {f"table_{number}": tf.random.normal((512, 512))})
        parts = [f"{prefix}_part{number}" for number in range(count)]
        tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=prefix, delete_old_dirs=False)
    os.replace(f"{folder}/other/model.index", f"{folder}/model.index")
    shutil.rmtree(f"{folder}/other")


def event_files(folder, count):
    """Each has the same steps and times."""
    # tf.summary.scalar needs TensorBoard.
    metadata = tf.compat.v1.SummaryMetadata(plugin_data={"plugin_name": "scalars"})
    with (writer := tf.summary.create_file_writer(f"{folder}/first")).as_default():
        for step in range(40):
            tf.summary.write("loss", 1 / (step + 1), step, metadata)
    writer.close()
    os.mkdir(f"{folder}/model")
    for number in range(count):
        shutil.copyfile(next(Path(folder, "first").iterdir()), f"{folder}/model/events.out.tfevents.{number}.host")


def ignore_list(folder, count):
    """Two checkpoints whose shapes all differ, and a rule for each name."""
    names = [f"dense_{number}/kernel" for number in range(count)]
    save(f"{folder}/model", dict.fromkeys(names, tf.ones((2, 2))))
    save(f"{folder}/model-wider", dict.fromkeys(names, tf.ones((2, 3))))
    Path(folder, "model.ignore").write_text("\n".join(names))


def text_graph(folder, megabytes):
    """As text, a float takes about 11 bytes."""
    with tf.Graph().as_default() as graph:
        tf.constant(np.random.default_rng(0).random(megabytes * 1_000_000 // 11, "float32"))
    tf.io.write_graph(graph, folder, "model", as_text=True)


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
    """Training folders of ten small checkpoints each, with other values in each."""
    names = [f"dense_{n}/kernel{suffix}" for n in range(10) for suffix in SUFFIXES]
    values = tf.unstack(tf.random.uniform((count + len(names), 8, 8)))
    for number in range(count):
        os.makedirs(run := f"{folder}/model/run_{number // 10}", exist_ok=True)
        save(f"{run}/ckpt-{number % 10}", dict(zip(names, values[number : number + len(names)], strict=True)))


def huge_tensor(folder):
    save(f"{folder}/model", {"table": tf.ones((1100, 1 << 20))})


def huge_constant(folder):
    with tf.Graph().as_default(), v1.Session() as session:
        v1.Variable(np.random.default_rng(0).random(250_000_000, "float32"), name="table")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, f"{folder}/model")


if __name__ == "__main__":
    draft = Path(sys.argv[1], "draft")
    for name in sys.argv[2:]:
        maker, *numbers = name.split("-")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        globals()[maker](str(draft), *map(int, numbers))
        draft.rename(draft.with_name(name))
