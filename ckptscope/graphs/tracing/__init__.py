"""Runs a graph on shapes instead of values. `trace.Trace` is the way in."""
