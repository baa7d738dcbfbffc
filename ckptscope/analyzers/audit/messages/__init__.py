"""The errors that TensorFlow and Keras print, explained against the checkpoint."""
