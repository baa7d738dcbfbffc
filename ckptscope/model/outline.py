"""A model at a glance, for drawing it."""

from __future__ import annotations

from typing import NamedTuple

from ckptscope.formats.dtypes import Shape


class OutlineNode(NamedTuple):
    """An input, a layer or a scope."""

    name: str
    kind: str = ""  # `input`, or the class of a Keras layer
    shape: Shape | None = None  # of its output
    parameters: int = 0
    flops: int | None = None
    inputs: tuple[str, ...] = ()
