"""Listing, decoding, masks, stores and export formats. Nothing here knows Dask."""
