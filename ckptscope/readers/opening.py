"""From a location to an Artifact."""

from __future__ import annotations

from ckptscope.model.artifact import Artifact
from ckptscope.model.location import Location
from ckptscope.model.tensor import Tensor
from ckptscope.readers.locate import locate


def open_location(location: Location) -> Artifact:
    artifact = Artifact(location, findings=list(location.findings))
    location.format.read(artifact)
    unclassified = artifact.load_tensors

    def classified() -> dict[str, Tensor]:
        from ckptscope.readers.roles import classify

        tensors = unclassified()
        classify(tensors, artifact)
        return tensors

    artifact.load_tensors = classified
    return artifact


def open_path(path: str, weights: str | None = None) -> Artifact:
    return open_location(locate(path, weights))
