"""Label structure in whole image corpora, on Dask, xarray and zarr."""

__version__ = "0.1.0"
