"""Rewrite, export and salvage: plan, write a copy, reopen it, verify it, publish it."""
