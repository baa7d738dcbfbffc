"""Moved."""

from ckptscope.weights.optimizer import optimizer_name as optimizer_name
