"""One thin module a command: parse, call the API, print."""
