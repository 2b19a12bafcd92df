"""Labels in: mask images, LabelMe files, COCO files and GeoJSON layers."""

from dask_structures.io.masks.arrays import ArrayMask
from dask_structures.io.masks.base import Mask
from dask_structures.io.masks.sources import MaskSource, open_masks, read_ahead

__all__ = ["ArrayMask", "Mask", "MaskSource", "open_masks", "read_ahead"]
