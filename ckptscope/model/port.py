"""What a model in another framework's format says about itself, beside its tensors."""

from __future__ import annotations

from typing import NamedTuple

from ckptscope.formats.dtypes import Shape


class SignatureTensor(NamedTuple):
    name: str
    dtype: str
    shape: Shape | None


class PortModel(NamedTuple):
    producer: str | None = None  # the converter, in its own words
    ops: tuple[str, ...] = ()  # of each node
    inputs: tuple[SignatureTensor, ...] = ()
    outputs: tuple[SignatureTensor, ...] = ()
