"""`ckptscope.compat`."""

from __future__ import annotations

from ckptscope.analyzers.compat.result import Compatibility
from ckptscope.analyzers.compat.target import Target, parse_release
from ckptscope.analyzers.compat.verdicts import check_compatibility
from ckptscope.api.open import PathLike, open
from ckptscope.api.result import Report, make_report


def compat(
    path: PathLike,
    *,
    target_tf: str | None = None,
    target_keras: str | None = None,
    source_tf: str | None = None,
    gpu: bool = False,
    v1_loader: bool = False,
) -> Report[Compatibility]:
    """Says which TensorFlow and Keras releases can use an artifact, and what blocks the others."""
    target = Target.parse(target_tf, target_keras, gpu=gpu, v1_loader=v1_loader)
    source = parse_release(source_tf, "TensorFlow")
    artifact = open(path)
    return make_report("compat", artifact.path, check_compatibility(artifact, target, source), artifact)
