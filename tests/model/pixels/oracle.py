"""The pixel features the usual way, in NumPy and SciPy, in the precision of the grey image."""

import numpy as np
from scipy import ndimage

RING = [(y, x) for y in range(-3, 4) for x in range(-3, 4) if round(np.hypot(y, x)) == 3]
COMPASS = [(y, x) for y, x in RING if y * x == 0 or abs(y) == abs(x)]


def grey(image, dtype=np.float64):
    image = image.astype(dtype)
    return image @ (np.array([77, 150, 29], dtype) / 256) if image.ndim == 3 else image


def gradient(grey, sigma):
    radius = max(round(3 * sigma), 1)

    def slope(values, order):
        return ndimage.gaussian_filter(values, sigma, order, mode="nearest", radius=radius)

    # A truncated filter underrates a ramp.
    gain = float(slope(np.arange(2 * radius + 1.0), 1)[radius])
    return slope(grey, (0, 1)) / gain, slope(grey, (1, 0)) / gain


def tensor(grey, derivative_sigma=1.0, integration_sigma=1.4, threshold=8.0):
    """`G*m`, both parts of `G*d`, and `m`."""
    dx, dy = gradient(grey, derivative_sigma)
    scale = 1 / (dx * dx + dy * dy + threshold**2)
    parts = (dx * dx + dy * dy) * scale, (dx * dx - dy * dy) * scale, 2 * dx * dy * scale
    window = {"mode": "nearest", "radius": max(round(3 * integration_sigma), 1)}
    return *(ndimage.gaussian_filter(part, integration_sigma, **window) for part in parts), parts[0]


def triangle(grey, **settings):
    x, real, imaginary, _ = tensor(grey, **settings)
    return x, np.sqrt(real * real + imaginary * imaginary)


def confidences(grey, **settings):
    x, y = triangle(grey, **settings)
    return np.stack([1 - x, y, x - y])


def ring(plane, places=RING):
    """`(place, height, width)`. Reversing the first axis gives the pixels opposite."""
    height, width = plane.shape
    padded = np.pad(plane, 3, "edge")
    return np.stack([padded[3 + y : 3 + y + height, 3 + x : 3 + x + width] for y, x in places])


def ring_features(grey, mean=True, variance=True):
    features = list(triangle(grey))
    rings = [ring(plane) for plane in features]
    if mean:
        features += [values.mean(axis=0) for values in rings]
    if variance:
        features += [values.var(axis=0) for values in rings]
    return np.stack(features)


def halve(plane):
    for axis in 0, 1:
        plane = ndimage.correlate1d(plane, [1, 3, 3, 1], axis, mode="nearest", origin=-1) / 8
    return plane[::2, ::2]


def double(planes, shape):
    for axis in 1, 2:
        planes = ndimage.correlate1d(
            planes.repeat(2, axis), [0.25, 0.5, 0.25], axis, mode="nearest"
        )
    return planes[:, : shape[0], : shape[1]]


def _harmonics(places, dtype):
    angles = 2 * np.arctan2(*np.transpose(places))
    return np.array([np.cos(angles), np.sin(angles)], dtype)


def _shape(grey):
    x, real, imaginary, m = tensor(grey, threshold=16.0)
    contrast = np.sqrt(x)
    cornerness = np.sqrt(np.maximum(x - np.sqrt(real * real + imaginary * imaginary), 0))
    cos, sin = _harmonics(RING, grey.dtype)
    around = ring(contrast)
    even, odd = np.tensordot(cos, around, 1), np.tensordot(sin, around, 1)
    cos, sin = 2 * _harmonics(COMPASS, grey.dtype)
    circling = np.tensordot(cos, ring(real, COMPASS), 1)
    circling += np.tensordot(sin, ring(imaginary, COMPASS), 1)
    features = [
        np.sqrt(m),
        cornerness,
        around.mean(axis=0),
        ring(cornerness, COMPASS).mean(axis=0),
        np.sqrt(even * even + odd * odd) / 16,
        circling / ((around * around).sum(axis=0) + 0.032),
    ]
    return np.stack(features), contrast, cornerness


def _surround(contrast, cornerness):
    around = ring(contrast)
    crossing = np.minimum(around, around[::-1]).max(axis=0)
    return np.stack([ring(cornerness).mean(axis=0), around.min(axis=0), crossing])


def multiscale_rings(grey):
    full, contrast, cornerness = _shape(grey)
    surrounds = []
    for _ in range(3):
        contrast, cornerness = halve(contrast), halve(cornerness)
        surrounds.append(_surround(contrast, cornerness))
    near, middle, far = surrounds
    features = far
    for finer in middle, np.concatenate([_shape(halve(grey))[0], near]), full:
        features = np.concatenate([finer, double(features, finer.shape[1:])])
    return features
