"""The training step at which an artifact was saved."""

from __future__ import annotations

import math
import struct
from typing import NamedTuple

from ckptscope.errors import AccessError, CkptscopeError
from ckptscope.model.artifact import Artifact
from ckptscope.model.tensor import Tensor

FROM_NAME = "the file name"
_SCALAR_FORMATS = {"int32": "<i", "int64": "<q", "float32": "<f", "float64": "<d"}


class TrainingStep(NamedTuple):
    value: int
    source: str  # in words


def scalar_value(tensor: Tensor) -> int | float | None:
    """The number in a tensor of one element; None if it has more, or cannot be read."""
    if tensor.elements != 1 or not tensor.is_numeric or tensor.dtype.startswith("complex"):
        return None
    try:
        if layout := _SCALAR_FORMATS.get(tensor.dtype):
            value: int | float = struct.unpack(layout, b"".join(tensor.chunks()))[0]
            return value
        return float(tensor.read().reshape(-1)[0])
    except AccessError:
        raise
    except CkptscopeError:
        return None


def _stored(artifact: Artifact, purpose: str) -> TrainingStep | None:
    counters = (tensor for tensor in artifact.tensors.values() if tensor.purpose == purpose)
    for tensor in sorted(counters, key=lambda tensor: ("global_step" not in tensor.name, len(tensor.name))):
        if (value := scalar_value(tensor)) is not None and math.isfinite(value):
            return TrainingStep(int(value), tensor.label)
    return None


def step_of(artifact: Artifact) -> TrainingStep | None:
    """From a step counter, else a Saver's suffix, else the optimizer's count.

    The number in an object-based checkpoint's name counts saves, not steps.
    """
    number = artifact.location.series[1]
    is_named = artifact.format.is_checkpoint and not any(t.purpose == "object_graph" for t in artifact.tensors.values())
    suffix = TrainingStep(number, FROM_NAME) if is_named and number is not None else None
    counter = _stored(artifact, "step")
    # A counter that nothing increments stays at zero, while the name may still tell.
    if counter and (counter.value or not suffix):
        return counter
    return suffix or _stored(artifact, "iterations")
