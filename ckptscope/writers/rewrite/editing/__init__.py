"""Edits that keep a graph, a saver, an object graph or a Keras config consistent."""
