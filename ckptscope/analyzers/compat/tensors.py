"""Whether a release reads a checkpoint's tensors."""

from collections.abc import Iterator
from dataclasses import dataclass

from ckptscope.analyzers.compat.blocker import EXAMPLES, Blocker, describe_releases
from ckptscope.findings import codes
from ckptscope.formats.dtypes import NUMBERS
from ckptscope.model.artifact import Artifact
from ckptscope.readers.obstacles import can_join
from ckptscope.releases import TensorFlow, all_tensorflows

_BUNDLE_VERSION = 1
_OPAQUE_DTYPES = ("variant", "resource")  # they restore, though no reader hands them to Python


@dataclass(frozen=True)
class StoredTensors:
    by_dtype: dict[str, list[str]]
    min_consumer: int
    unjoinable: list[str]


def stored_tensors(artifact: Artifact) -> StoredTensors | None:
    """None unless the artifact is or holds a checkpoint."""
    if not any(part.purpose in ("index", "data", "table") for part in artifact.parts):
        return None
    by_dtype: dict[str, list[str]] = {}
    for name, tensor in artifact.tensors.items():
        by_dtype.setdefault(tensor.dtype, []).append(name)
    header = artifact.bundle_header
    unjoinable = [name for name, tensor in artifact.tensors.items() if header and not can_join(tensor)]
    return StoredTensors(by_dtype, header.min_consumer if header else 0, unjoinable)


def tensor_blockers(stored: StoredTensors, tensorflow: TensorFlow) -> Iterator[Blocker]:
    if stored.min_consumer > _BUNDLE_VERSION:
        message = f"The checkpoint asks for a reader of version {stored.min_consumer}; every release is at version 1."
        yield Blocker(codes.VERSION_STAMP, "no", message, "Use the program that wrote it.")
    if names := stored.unjoinable:
        message = "The reader cannot join the slices of a partitioned variable of this dtype."
        way_out = "Restore it into a variable with the same partitions, or take its values from ckptscope export."
        yield Blocker(codes.UNKNOWN_DTYPE, "no", message, way_out, nodes=tuple(names[:EXAMPLES]), count=len(names))
    for dtype, names in stored.by_dtype.items():
        number = NUMBERS.get(dtype)
        if dtype in _OPAQUE_DTYPES or number in tensorflow.readable_dtypes:
            continue
        releases = [known.release for known in all_tensorflows() if number in known.readable_dtypes]
        yield Blocker(
            codes.UNKNOWN_DTYPE,
            "no",
            f"The reader aborts on {dtype} tensors; they are in {describe_releases(releases) or 'no known release'}.",
            "Use a release that has the dtype, or save those tensors in another.",
            attribute=dtype,
            nodes=tuple(names[:EXAMPLES]),
            count=len(names),
            first_release=str(releases[0]) if releases else None,
        )
