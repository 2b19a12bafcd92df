from dask_structures.io.masks import open_masks
from dask_structures.model.encoding import EncodingOptions, settle_encoding
from dask_structures.model.grid import Grid
from dask_structures.model.picture import Header


def only_mask(place, name="a.jpg", **options):
    (mask,) = open_masks(place, **options).pair([name])
    return mask


def class_ids(mask, size, georeference=None, window=None, **options):
    """Each pixel's class, as training on this mask alone would have it."""
    header = Header(size, georeference=georeference)
    encoding = settle_encoding(mask.survey(header), EncodingOptions.parse(**options))
    return mask.sites(encoding, header, Grid(size, size, 1), window)
