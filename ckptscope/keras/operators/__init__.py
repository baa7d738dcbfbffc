"""Operators and Lambda layers: read from any generation into one form, and written as the target's own operators."""

from ckptscope.keras.operators.bytecode.stored import describe_lambda
from ckptscope.keras.operators.kinds import is_operator
from ckptscope.keras.operators.translating import as_link, emit, operator_specs, translate_operator

__all__ = ["as_link", "describe_lambda", "emit", "is_operator", "operator_specs", "translate_operator"]
