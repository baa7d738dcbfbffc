"""What each of the loaders of TensorFlow and Keras would do with two sets of variables."""
