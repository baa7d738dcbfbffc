"""The trees of one or several reports as one page that works offline."""
