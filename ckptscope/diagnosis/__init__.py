"""From an error message and the files to one cause and its fix. It combines the analyzers, for `why`."""
