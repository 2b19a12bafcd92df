"""Walk an image in bands of rows, so that a pixel model's memory follows its width."""

from collections.abc import Iterator

import numpy as np

from dask_structures.model.pixels.streams import StreamedFeatures
from dask_structures.model.stages import FeatureExtractor

_BAND = 256


def feature_bands(
    extractor: FeatureExtractor, image: np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield rows of sites with their `(feature, site)` array, valid until the next is asked for."""
    if extractor.site > 1:
        features = np.ascontiguousarray(extractor(image), np.float32)
        yield slice(0, features.shape[1]), features.reshape(len(features), -1)
        return
    if isinstance(extractor, StreamedFeatures):
        yield from extractor.bands(image)
        return
    halo = -(-extractor.reach // 16) * 16
    for top in range(0, len(image), _BAND):
        start, bottom = max(top - halo, 0), min(top + _BAND, len(image))
        features = extractor(image[start : bottom + halo])[:, top - start : bottom - start]
        features = np.ascontiguousarray(features, np.float32)
        yield slice(top, bottom), features.reshape(len(features), -1)


def chosen_features(
    extractor: FeatureExtractor, image: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """`(feature, site)` of the sites where the boolean `(y, x)` array is set, row by row."""
    bands = [
        band.take(np.flatnonzero(chosen[rows]), axis=1)
        for rows, band in feature_bands(extractor, image)
    ]
    return np.concatenate(bands, axis=1)
