"""The one table of formats. A new format is one reader and one entry here."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from ckptscope.formats import signatures
from ckptscope.formats.impostors import HEAD_BYTES
from ckptscope.formats.sniff import Content, sniff
from ckptscope.model.format import Format
from ckptscope.storage.files import File

# In the order in which they are tried.
FORMATS: dict[str, Format] = {}


def register(entry: Format) -> Format:
    FORMATS[entry.kind] = entry
    return entry


def identify(file: File) -> Format | Content | None:
    """The format of the artifact that this file leads, whatever its name; else what the file is, if that is known."""
    file = file.growing()  # it may be a log
    head = file.head(HEAD_BYTES)
    for entry in FORMATS.values():
        if callable(entry.recognised_by) and entry.recognised_by(file, head):
            return entry
    content = sniff(file, head)
    return content and next((entry for entry in FORMATS.values() if entry.recognised_by is content), content)


def by_extension(name: str) -> Format | None:
    return next((entry for entry in FORMATS.values() if name.lower().endswith(entry.extensions)), None)


def _call(module: str, function: str, *arguments: Any) -> Any:
    return getattr(import_module(f"ckptscope.readers.{module}"), function)(*arguments)


def _lazy(module: str, function: str = "read") -> Callable[..., Any]:
    """A reader's function. It is imported at its first call, so that one format does not pay for the others."""
    return partial(_call, module, function)


BUNDLE = register(
    Format(
        "bundle",
        "a checkpoint",
        _lazy("bundle"),
        Content.BUNDLE_INDEX,
        extensions=(".index",),
        path_is="prefix",
        store="bundle",
        checksums="tensor",
    )
)
V1_CHECKPOINT = register(
    Format(
        "v1_checkpoint",
        "a checkpoint in the old V1 format",
        _lazy("v1"),
        Content.V1_CHECKPOINT,
        extensions=(".ckpt",),
        path_is="prefix",
        store="table",
        checksums="block",
    )
)
SAVED_MODEL = register(
    Format(
        "saved_model",
        "a SavedModel",
        _lazy("saved_model"),
        Content.SAVED_MODEL,
        _lazy("members", "renamed_saved_model_companions"),
        path_is="folder",
        store="bundle",
        checksums="tensor",
        graph="SavedModel",
    )
)
META_GRAPH = register(
    Format(
        "meta_graph",
        "a MetaGraphDef: a graph without trained values",
        _lazy("graphs"),
        Content.META_GRAPH,
        extensions=(".meta",),
        load_call="tf.compat.v1.train.import_meta_graph({path})",
        tensors=None,
        store=None,
        graph="MetaGraphDef",
    )
)
GRAPH_DEF = register(
    Format(
        "graph_def",
        "a GraphDef",
        _lazy("graphs"),
        Content.GRAPH_DEF,
        extensions=(".pb",),
        tensors="constants",
        store=None,
        graph="GraphDef",
    )
)
KERAS_H5 = register(
    Format(
        "keras_h5",
        "a Keras model in HDF5",
        _lazy("keras_h5"),
        Content.HDF5,
        extensions=(".h5", ".hdf5"),
        store="hdf5",
        keras="hdf5",
    )
)
KERAS_ZIP = register(
    Format(
        "keras_zip",
        "a Keras model in the .keras format",
        _lazy("keras_zip"),
        Content.KERAS_ZIP,
        extensions=(".keras",),
        store="hdf5",
        checksums="member",
        keras="zip",
    )
)
KERAS_DIR = register(
    Format(
        "keras_dir",
        "an unzipped .keras model",
        _lazy("keras_dir"),
        path_is="folder",
        store="hdf5",
        keras="folder",
    )
)
KERAS_SHARDS = register(
    Format(
        "keras_sharded_weights",
        "a set of sharded Keras weights",
        _lazy("keras_shards"),
        Content.SHARD_LIST,
        _lazy("keras_shards", "companions"),
        store="hdf5",
        keras="shards",
    )
)
KERAS_JSON = register(
    Format(
        "keras_json",
        "a Keras model as JSON with its weights in HDF5",
        _lazy("keras_json"),
        signatures.is_keras_json,
        _lazy("keras_json", "companions"),
        store="hdf5",
        keras="json",
    )
)
EVENTS = register(
    Format(
        "events",
        "a TensorBoard event file",
        _lazy("events"),
        Content.EVENTS,
        load_call="tf.compat.v1.train.summary_iterator({path})",
        tensors=None,
        store=None,
        checksums="record",
        is_log=True,
    )
)


def _port(kind: str, description: str, recognised_by: Callable[[File, bytes], bool], **traits: Any) -> Format:
    return register(Format(kind, description, _lazy(f"ports.{kind}"), recognised_by, is_port=True, **traits))


SAFETENSORS = _port(
    "safetensors",
    "a set of tensors in the safetensors format",
    signatures.is_safetensors,
    companions=_lazy("ports.safetensors", "companions"),
    extensions=(".safetensors",),
    load_call="safetensors.numpy.load_file({path})",
)
NPZ = _port(
    "npz",
    "a set of NumPy arrays",
    signatures.is_npz,
    extensions=(".npz",),
    load_call="numpy.load({path})",
    checksums="member",
)
TFLITE = _port(
    "tflite",
    "a TFLite model",
    signatures.is_tflite,
    extensions=(".tflite",),
    load_call="tf.lite.Interpreter(model_path={path})",
)
ONNX = _port(
    "onnx",
    "an ONNX model",
    signatures.is_onnx,
    companions=_lazy("ports.onnx", "companions"),
    extensions=(".onnx",),
    load_call="onnxruntime.InferenceSession({path})",
)
TFJS = _port("tfjs", "a TensorFlow.js model", signatures.is_tfjs, companions=_lazy("ports.tfjs", "companions"))
