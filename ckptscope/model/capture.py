"""The tensors that a live run saved."""

from __future__ import annotations

from dataclasses import dataclass

from ckptscope.formats.dtypes import Shape


@dataclass(frozen=True)
class CapturedTensor:
    name: str  # its key in the .npz file
    dtype: str
    shape: Shape
    runs: int  # how often it was computed; the first value is the one saved


@dataclass(frozen=True)
class Capture:
    path: str
    tensorflow: str
    tensors: tuple[CapturedTensor, ...]
    skipped: dict[str, str]  # why, by name
