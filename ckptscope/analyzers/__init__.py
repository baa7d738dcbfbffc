"""Artifact in, result out."""
