"""Names for outputs. We tell a format by its content, but Keras, other tools and people go by the name."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from ckptscope.errors import CkptscopeError
from ckptscope.formats import state_file, v1
from ckptscope.formats.impostors import HEAD_BYTES
from ckptscope.formats.sniff import Content, sniff, text_content
from ckptscope.storage import paths
from ckptscope.storage.files import find_file

TEXT_GRAPH = "text graph"  # stands for a graph's kind where it is stored as text
# For each kind its usual ending first. A SavedModel has none.
_ENDINGS: dict[str, tuple[str, ...]] = {
    "bundle": ("", ".ckpt"),
    "keras_h5": (".h5", ".hdf5"),
    "keras_zip": (".keras",),
    "keras_dir": ("", ".keras"),
    "keras_sharded_weights": (".weights.json",),
    "keras_json": (".json",),
    "graph_def": (".pb",),
    "meta_graph": (".meta", ".pb"),
    TEXT_GRAPH: (".pbtxt", ".meta"),
    "npz": (".npz",),
    "safetensors": (".safetensors",),
}
_KINDS = {
    Content.V1_CHECKPOINT: "bundle",
    Content.HDF5: "keras_h5",
    Content.KERAS_ZIP: "keras_zip",
    Content.GRAPH_DEF: "graph_def",
    Content.META_GRAPH: "meta_graph",
    Content.SAVED_MODEL: "saved_model",
}
_NEVER_WRITTEN = (".tflite", ".onnx", ".pt", ".pth", ".npy")
_KNOWN = [ending for endings in (*_ENDINGS.values(), _NEVER_WRITTEN) for ending in endings if ending]


def split_ending(name: str) -> tuple[str, str]:
    """`("model", ".weights.h5")`. The ending is empty unless it is that of a model format."""
    ending = next(filter(name.lower().endswith, [".weights.h5", *_KNOWN]), "")
    return name[: len(name) - len(ending)], name[len(name) - len(ending) :]


def truthful_name(name: str, kind: str) -> str:
    """`name`, with the usual ending of `kind` in place of one that belongs to another format."""
    stem, ending = split_ending(name)
    own = _ENDINGS.get(kind, ("",))
    return name if not ending or ending.lower().endswith(tuple(filter(None, own))) else stem + own[0]


def suggested_output(path: str, tag: str) -> str:
    """`model-cpu.h5` for `model.h5`, and `run-cpu/ckpt-5` for `run/ckpt-5`. A URL's goes in the current folder.

    A checkpoint gets a new folder, and with it a state file of its own: the old one would still lead to the input.
    """
    is_url, kind = paths.is_url(path), _kind_at(path)
    if is_url:
        path = paths.basename(path) or "model"
    elif paths.basename(path) in ("", ".", ".."):
        path = os.path.abspath(path)
    path = v1.SHARD_SUFFIX.sub("", path.rstrip("/" + os.sep))
    path = truthful_name(path, kind) if kind else path
    folder, name = os.path.split(path)
    if kind == "saved_model" and name.isdecimal() and (own := _own_name(folder)):
        return os.path.join(f"{own}-{tag}", name)  # TensorFlow Serving takes only numbered versions
    if kind != "bundle":
        stem, ending = split_ending(path)
        return f"{stem}-{tag}{ending}"
    is_training_folder = not is_url and os.path.isfile(os.path.join(folder, state_file.NAME))
    if is_training_folder and os.access(os.path.join(folder, ".."), os.W_OK) and (own := _own_name(folder)):
        return os.path.join(f"{own}-{tag}", name)
    return os.path.join(folder, f"{name}-{tag}", name)


def _own_name(folder: str) -> str | None:
    """The folder, spelled so that it ends in its name. A drive or the root has none."""
    if os.path.basename(folder) not in ("", ".", ".."):
        return folder
    name = os.path.basename(os.path.abspath(folder))
    return os.path.normpath(os.path.join(folder, "..", name)) if name else None


def _kind_at(path: str) -> str | None:
    """The kind of a copy, where a look at the disk tells. A URL is not worth a request."""
    if paths.is_url(path):
        return None if split_ending(paths.basename(path))[1] or not re.search(r"-\d+$", path) else "bundle"
    if os.path.isdir(path):
        return "saved_model"
    with suppress(CkptscopeError):
        if os.path.exists(path + ".index") or not (file := find_file(path)):
            return "bundle"
        kind = _KINDS.get(content) if (content := sniff(file)) else None
        return TEXT_GRAPH if kind in ("graph_def", "meta_graph") and text_content(file.head(HEAD_BYTES)) else kind
    return None
