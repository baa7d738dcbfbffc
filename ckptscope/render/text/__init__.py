"""Results as text for a terminal, one module a command."""
