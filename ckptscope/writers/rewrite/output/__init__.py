"""A draft as files, one module a format."""
