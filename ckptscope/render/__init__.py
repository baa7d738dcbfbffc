"""Results to text, JSON and HTML. Draws no conclusions."""
