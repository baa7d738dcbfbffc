"""Byte ranges from disk or fsspec, and atomic output."""
