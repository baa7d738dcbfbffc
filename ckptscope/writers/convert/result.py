"""What a conversion did, or would do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from ckptscope.formats.dtypes import Shape
from ckptscope.model.outline import OutlineNode
from ckptscope.writers.rewrite.result import Outcome

ConvertedForm = Literal["keras3", "keras2", "saved-model", "frozen"]


class Adaptation(NamedTuple):
    description: str
    subjects: tuple[str, ...]  # layers or nodes of the source


class CopyEndpoint(NamedTuple):
    name: str  # its key in a SavedModel's signature
    tensor: str
    dtype: str | None
    shape: Shape | None


@dataclass(frozen=True)
class Conversion:
    summary: str
    outcome: Outcome
    output: str | None  # the path to load; None for a plan that names none
    to: ConvertedForm
    target: str  # the Keras or TensorFlow that it is for
    changes: tuple[Adaptation, ...] = ()  # what is expressed in another way, with the same numbers
    custom_objects: tuple[str, ...] = ()  # the user's own classes and functions that loading needs
    output_bytes: int | None = None  # None unless it was written
    verified: str | None = None  # what was checked in the copy
    load: tuple[str, ...] = ()  # Python that loads it
    inputs: tuple[CopyEndpoint, ...] = ()  # of a graph
    outputs: tuple[CopyEndpoint, ...] = ()
    outline: tuple[OutlineNode, ...] = ()  # of a Keras source, to draw what was changed; empty where nothing was
