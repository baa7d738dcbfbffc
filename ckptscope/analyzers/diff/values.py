"""Moved."""

from ckptscope.weights.comparison import can_compare as can_compare
from ckptscope.weights.comparison import value_gap as value_gap
from ckptscope.weights.gap import EXACT as EXACT
from ckptscope.weights.gap import Tolerance as Tolerance
