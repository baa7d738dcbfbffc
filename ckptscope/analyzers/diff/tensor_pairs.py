"""Moved."""

from ckptscope.weights.matching import LARGE_ELEMENTS as LARGE_ELEMENTS
