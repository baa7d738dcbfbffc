"""An event file holds no tensors. `history` reads its records."""

from __future__ import annotations

from ckptscope.model.artifact import Artifact
from ckptscope.model.part import Part


def read(artifact: Artifact) -> None:
    artifact.parts.append(
        Part(artifact.location.files[0], "events", "what TensorBoard shows: losses and other summaries")
    )
