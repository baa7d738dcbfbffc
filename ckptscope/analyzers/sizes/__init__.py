"""Where the bytes went, and why there are more than before."""
