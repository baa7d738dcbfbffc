"""One tensor's values, statistics and histogram."""
