"""The only code that touches TensorFlow."""
