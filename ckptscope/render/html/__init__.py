"""The JSON of one or several commands as one page that works offline."""
