"""One function a command: open, analyze, return a Report."""
