"""Small graphs and Keras files, written from text, for rules that no stored model shows."""

import json

import h5py
from google.protobuf import text_format

import ckptscope
from ckptscope.formats.schema import message_class

FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"
INPUT = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"


def node(op, *fields, name="y", inputs=("x",)):
    sources = " ".join(f"input: '{source}'" for source in inputs)
    return f"node {{ name: '{name}' op: '{op}' {sources} {' '.join(fields)} }}"


def attr(name, value):
    return f"attr {{ key: '{name}' value {{ {value} }} }}"


def write_graph(folder, *nodes):
    path = folder / "graph.pb"
    path.write_bytes(text_format.Parse(" ".join([INPUT, *nodes]), message_class("GraphDef")()).SerializeToString())
    return path


def write_model(folder, *layers, version="2.8.0"):
    path = folder / "model.h5"
    config = {"class_name": "Sequential", "config": {"name": "model", "layers": list(layers)}}
    with h5py.File(path, "w") as file:
        file.attrs.update(model_config=json.dumps(config), keras_version=version, backend="tensorflow")
        file.create_group("model_weights").attrs["layer_names"] = []
    return path


def layer(class_name, **arguments):
    return {"class_name": class_name, "config": {"name": class_name.lower(), **arguments}}


def blockers(path, release, **options):
    return ckptscope.compat(path, target_tf=release, **options).result.blockers
