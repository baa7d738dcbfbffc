"""Which tensors matter, and for what."""

from __future__ import annotations

from ckptscope.model.tensor import Tensor

_STATISTICS = ("moving_mean", "moving_variance", "statistic", "table")
_COMPUTED_WITH = ("moving_mean", "moving_variance", "average", "slot")
_RESTLESS = ("metric", "rng", "iterator")


def is_essential(tensor: Tensor) -> bool:
    """Whether the model's output depends on it."""
    return tensor.role == "weight" or tensor.purpose in _STATISTICS


def is_training_state(tensor: Tensor) -> bool:
    """Whether it only says how far training has come."""
    return tensor.role in ("optimizer", "bookkeeping") or tensor.purpose in _RESTLESS


def must_be_finite(tensor: Tensor) -> bool:
    """Whether NaN or Inf in it means that training diverged. Tables, metrics and best scores may hold them."""
    return tensor.role == "weight" or tensor.purpose in _COMPUTED_WITH


def is_divergence(tensor: Tensor, nans: int, infinities: int, *, is_constant: bool = False) -> bool:
    """Graphs hold infinities as masks and bounds, and a lone NaN as a filler. A best score starts at infinity."""
    if is_constant:
        return bool(nans) and tensor.elements > 1 and must_be_finite(tensor)
    return bool(nans or (infinities and tensor.shape)) and must_be_finite(tensor)
