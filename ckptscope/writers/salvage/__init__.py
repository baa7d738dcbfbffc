"""Writes what can be saved of a damaged artifact, as one that TensorFlow or Keras loads."""
