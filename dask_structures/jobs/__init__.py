"""The work that maps over a corpus: the only layer that builds Dask tasks."""
