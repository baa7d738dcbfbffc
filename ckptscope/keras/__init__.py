"""One typed description of a Keras model, read from any generation's config and written to any."""
