"""The one form that every operator is read into: expressions over a small table of operations."""
