"""A Lambda layer's Python bytecode, read as data. Nothing here is unmarshalled, imported or run."""
