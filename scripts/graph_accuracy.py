"""Measures the shape inference of `ckptscope graph` against TensorFlow. Run it from the repository's root.

    python -m scripts.graph_accuracy models [NAME ...]   Keras models, against the shapes of a real run
    python -m scripts.graph_accuracy files PATH ...      graph files, against the shapes that TensorFlow stored in them

It exits with 1 if any shape, or a Keras file's count of parameters, is wrong.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

import ckptscope
from ckptscope.graphs import shapes
from ckptscope.model.graph import attribute
from tests import graph_reference

APPLICATIONS = (
    "VGG16", "ResNet50", "ResNet50V2", "InceptionV3", "Xception", "DenseNet121", "MobileNetV2", "MobileNetV3Small",
    "EfficientNetB0", "EfficientNetV2B0", "NASNetMobile", "ConvNeXtTiny",
)  # fmt: skip


def build(keras, name):
    if name == "transformer":
        return graph_reference.transformer(keras, width=128, heads=8, length=64, words=1000, blocks=3)
    if name == "recurrent":
        return graph_reference.recurrent(keras, length=30)
    size = 160 if name in ("InceptionV3", "Xception") else 96
    return getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3))


def wrong_layers(model, path):
    """What the layer table of a saved model gets wrong, and how many layers it has no shape for."""
    model.save(path)
    table = ckptscope.graph(path).result
    real = {layer.name: layer for layer in model.layers}
    known = [row for row in table.layers if row.output_shape is not None and row.name in real]
    wrong = [row.name for row in known if row.output_shape[1:] != tuple(real[row.name].output.shape[1:])]
    if table.parameters != sum(math.prod(weight.shape) for weight in model.weights):
        wrong.append("the count of parameters")
    return wrong, table.known_shape_share


def models(names):
    import keras
    import tensorflow as tf
    import tf_keras

    for name in names or ("transformer", "recurrent", *APPLICATIONS):
        for label, package in (("Keras 3", keras), ("Keras 2", tf_keras)):
            package.backend.clear_session()
            model = build(package, name)
            with tempfile.TemporaryDirectory() as folder:
                found = graph_reference.compare_model(tf, model, Path(folder, "graph.pb"))
                layers, known = wrong_layers(model, str(Path(folder, "model.keras")))
            print(name, label, *found.wrong[:3], *found.unknown[:3], *layers[:3], file=sys.stderr)
            wrong = len(found.wrong) + len(layers)
            yield {
                "model": name,
                "in": label,
                "tensors": found.tensors,
                "unknown": len(found.unknown),
                "layers known": f"{known:.0%}",
                "wrong": wrong,
            }


def files(paths):
    for path in paths:
        try:
            graph, result = ckptscope.open(path).graph, ckptscope.graph(path).result
        except ckptscope.CkptscopeError as error:
            print(error, file=sys.stderr)
            continue
        pairs = [
            (step.name, value.shape, shapes.from_proto(stored))
            for step in (graph_reference.trace_of(graph, use_stored_shapes=False).steps if graph else ())
            if not step.is_joint and step.op != "Placeholder" and attribute(step.node, "_output_shapes")
            for value, stored in zip(step.outputs, step.node.attr["_output_shapes"].list.shape)  # noqa: B905
            if value.shape is not None and not (step.op.startswith("FusedBatchNorm") and value.index)
        ]
        wrong = [pair for pair in pairs if not shapes.agree(*pair[1:])]
        if wrong:
            print(path, *wrong[:3], file=sys.stderr)
        yield {
            "file": path[-70:],
            "needed": result.needed_nodes,
            "shapes known": f"{result.known_shape_share:.1%}",
            "not costed": f"{result.uncosted_share:.1%}",
            "compared": len(pairs),
            "wrong": len(wrong),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["models", "files"])
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    rows = list({"models": models, "files": files}[arguments.what](arguments.names))
    print(tabulate(rows, "keys", "github"))
    sys.exit(any(row["wrong"] for row in rows))
