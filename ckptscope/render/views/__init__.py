"""A module for each command. Its `draw(page, result)` puts the evidence on a `Page`, for text and HTML alike."""
