"""One writer a format, for every command. Each is a function of the contents, a path and a meter."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from ckptscope.errors import UnsupportedError
from ckptscope.model.artifact import Artifact
from ckptscope.writers.contents import Contents
from ckptscope.writers.meter import Meter

Writer = Callable[[Contents, Path, Meter], None]
# By the kinds of `readers.registry`. They are imported at first use, since some need h5py.
_WRITERS = {
    "bundle": "bundle.write_checkpoint",
    "saved_model": "folder.write_saved_model",
    "graph_def": "folder.write_file",
    "meta_graph": "folder.write_file",
    "keras_h5": "keras.write_h5",
    "keras_zip": "keras.write_zip",
    "keras_dir": "keras.write_folder",
    "keras_sharded_weights": "keras.write_shards",
    "keras_json": "keras.write_json",
}


def kind_of_copy(artifact: Artifact) -> str:
    """Every TensorFlow since 0.12 restores a bundle through the same calls as a V1 checkpoint."""
    kind = "bundle" if artifact.format.is_checkpoint else artifact.kind
    if kind not in _WRITERS:
        hint = "; export takes its tensors out" if artifact.format.tensors else ""
        raise UnsupportedError(artifact.path, f"is {artifact.format.description}, which ckptscope does not write{hint}")
    return kind


def writer_of(kind: str) -> Writer:
    module, _, function = _WRITERS[kind].partition(".")
    writer: Writer = getattr(import_module(f"{__name__}.{module}"), function)
    return writer
