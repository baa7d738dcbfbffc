"""From a location to an Artifact."""

from __future__ import annotations

from importlib import import_module

from ckptscope.model.artifact import Artifact
from ckptscope.model.location import Kind, Location
from ckptscope.model.tensor import Tensor
from ckptscope.readers.locate import locate

# Each module has `read(artifact)`, which fills the artifact in and raises only if nothing of it can be read.
_READERS: dict[Kind, str] = {
    "bundle": "bundle",
    "v1_checkpoint": "v1",
    "saved_model": "saved_model",
    "meta_graph": "graphs",
    "graph_def": "graphs",
    "keras_h5": "keras_h5",
    "keras_zip": "keras_zip",
    "keras_dir": "keras_dir",
    "keras_sharded_weights": "keras_shards",
    "events": "events",
}


def open_location(location: Location) -> Artifact:
    artifact = Artifact(location, findings=list(location.findings))
    import_module(f"ckptscope.readers.{_READERS[location.kind]}").read(artifact)
    unclassified = artifact.load_tensors

    def classified() -> dict[str, Tensor]:
        from ckptscope.readers.roles import classify

        tensors = unclassified()
        classify(tensors, artifact)
        return tensors

    artifact.load_tensors = classified
    return artifact


def open_path(path: str) -> Artifact:
    return open_location(locate(path))
