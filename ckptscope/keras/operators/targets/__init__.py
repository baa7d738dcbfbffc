"""Expressions as the operators of each generation."""
