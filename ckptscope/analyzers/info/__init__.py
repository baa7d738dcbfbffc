"""What an artifact is, and how TensorFlow wants to be given it."""
