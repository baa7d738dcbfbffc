"""The tensors of one artifact or two: which matter, which belong together, and how their values differ."""
