"""A module named after a command has `section(document, others)`; `generic` serves every other command."""
