"""One view of a graph and its functions. `index.GraphIndex` is the way in."""
