"""Results for people to look at: plots, notebook displays and the report."""

from dask_structures.report import plot

__all__ = ["plot"]
