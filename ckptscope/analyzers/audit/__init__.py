"""Whether a restore restores everything, and if not, why."""
