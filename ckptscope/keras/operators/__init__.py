"""Operators and Lambda layers: read from any generation into one form, and written as the target's own operators."""

from ckptscope.keras.operators.bytecode.stored import describe_lambda
from ckptscope.keras.operators.translating import as_link, emit, operator_specs, translate_operator

__all__ = ["as_link", "describe_lambda", "emit", "operator_specs", "translate_operator"]
