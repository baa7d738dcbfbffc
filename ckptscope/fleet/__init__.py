"""Many artifacts at once, in local processes or on Dask."""
