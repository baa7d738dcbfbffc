"""One module for each family of causes. Each function takes a Case, and yields nothing unless it applies."""
