"""A changed copy of an artifact: `steps` edit a draft in memory, `output` writes it, and `run` checks and publishes."""
