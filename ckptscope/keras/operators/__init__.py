"""Operators and Lambda layers: read from any generation into one form, and written as the target's own operators."""
