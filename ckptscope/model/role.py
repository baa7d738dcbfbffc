"""What a tensor, or any other range of bytes, is for."""

from __future__ import annotations

from typing import Literal, NamedTuple

TensorRole = Literal["weight", "optimizer", "state", "bookkeeping"]
Role = Literal[TensorRole, "constant", "graph", "index", "asset", "container", "unreferenced"]
TENSOR_ROLES: tuple[TensorRole, ...] = ("weight", "optimizer", "state", "bookkeeping")

Purpose = Literal[
    "",
    "embedding",  # weights
    "slot", "iterations", "learning_rate", "hyperparameter", "loss_scale",  # optimizer
    "moving_mean", "moving_variance", "statistic", "average", "metric", "table", "iterator", "rng",  # state
    "step", "counter", "save_counter", "object_graph", "config",  # bookkeeping
]  # fmt: skip


class Verdict(NamedTuple):
    """The classifier's answer for a tensor, and why."""

    role: TensorRole
    purpose: Purpose
    evidence: str
    optimizer: str | None = None  # for a slot: the name that its training op or its suffix gives away


UNCLASSIFIED = Verdict("weight", "", "nothing marks it as anything else")
