"""The catalogue of findings. Each code is defined once, in the file of its topic, and used through `codes`."""
