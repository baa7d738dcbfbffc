"""Which TensorFlow and Keras releases can use an artifact. `verdicts.check_compatibility` is the entry point."""
