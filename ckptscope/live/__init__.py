"""The only code that touches TensorFlow."""

DEFAULT_TIMEOUT = 300.0  # seconds
