"""Moved."""

from ckptscope.weights.renames import modern as modern
