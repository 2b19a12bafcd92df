"""Derivative-of-Gaussian gradients, one row at a time, and their votes for orientations.

Images come as `(height, width * channels)`, so that one compiled loop serves grey and RGB.
"""

import numpy as np

from dask_structures.kernels.jit import inline

RADIUS = 2
TAPS = 2 * RADIUS + 1
f32 = np.float32


def gaussian_taps(sigma: float) -> np.ndarray:
    """Weights at distances 0, 1 and 2: a row that smooths, and a row that differentiates."""
    distance = np.arange(RADIUS + 1)
    bell = np.exp(-0.5 * (distance / sigma) ** 2)
    slope = distance * bell
    return np.array([bell / (2 * bell.sum() - 1), slope / (2 * slope @ distance)], f32)


@inline
def grey_level(red: f32, green: f32, blue: f32) -> f32:
    """Luma, written so that three equal channels give back exactly their value."""
    return green + (f32(77 / 256) * (red - green) + f32(29 / 256) * (blue - green))


@inline
def read_grey(pixels: np.ndarray, line: np.ndarray) -> None:
    """Fill `line` with a row's grey levels, repeating each end `RADIUS` times."""
    width = len(line) - 2 * RADIUS
    if len(pixels) == width:
        for x in range(width):
            line[x + RADIUS] = pixels[x]
    else:
        for x in range(width):
            line[x + RADIUS] = grey_level(
                f32(pixels[3 * x]), f32(pixels[3 * x + 1]), f32(pixels[3 * x + 2])
            )
    for x in range(RADIUS):
        line[x] = line[RADIUS]
        line[width + RADIUS + x] = line[width + RADIUS - 1]


@inline
def gradient_row(
    image: np.ndarray, y: int, taps: np.ndarray, lines: np.ndarray, gradient: np.ndarray
) -> None:
    """Write row `y`'s x and y derivatives into `gradient`. Rows must be asked for in order.

    `lines`, of shape `(TAPS + 2, width + 2 * RADIUS)`, carries the last grey rows between calls.
    """
    last = len(image) - 1
    for ahead in range(-RADIUS if y == 0 else RADIUS, RADIUS + 1):
        read_grey(image[min(max(y + ahead, 0), last)], lines[(y + ahead + RADIUS) % TAPS])

    s0, s1, s2, d1, d2 = taps[0, 0], taps[0, 1], taps[0, 2], taps[1, 1], taps[1, 2]
    a, b, c = lines[y % TAPS], lines[(y + 1) % TAPS], lines[(y + 2) % TAPS]
    d, e = lines[(y + 3) % TAPS], lines[(y + 4) % TAPS]
    level, slope = lines[TAPS], lines[TAPS + 1]
    for x in range(len(level)):
        level[x] = s0 * c[x] + s1 * (b[x] + d[x]) + s2 * (a[x] + e[x])
        slope[x] = d1 * (d[x] - b[x]) + d2 * (e[x] - a[x])

    dx, dy = gradient[0], gradient[1]
    for x in range(len(dx)):
        dx[x] = d1 * (level[x + 3] - level[x + 1]) + d2 * (level[x + 4] - level[x])
        dy[x] = (
            s0 * slope[x + 2] + s1 * (slope[x + 1] + slope[x + 3]) + s2 * (slope[x] + slope[x + 4])
        )


@inline
def orientation_bin(dx: f32, dy: f32, bins: f32) -> f32:
    """The nearest of `bins` directions from 0 to 180 degrees. In range even for NaN."""
    across, down = abs(dx), abs(dy)
    t = (down - across) / (down + across + f32(1e-20))
    u = t * t
    # atan(t) / pi on -1..1, to 0.005 degrees
    turn = t * (f32(0.3180596) + u * (f32(-0.1022332) + u * (f32(0.0465574) - u * f32(0.0124098))))
    nearest = np.floor((turn + f32(0.25)) * bins + f32(0.5))
    nearest = bins - nearest if dx * dy < 0 else nearest
    return nearest if (nearest > 0) & (nearest < bins) else f32(0)


@inline
def cast_votes(
    gradient: np.ndarray, bins: int, stride: int, offsets: np.ndarray, places: np.ndarray
) -> None:
    """Work out where each pixel's vote goes, and leave its magnitude in `gradient[2]`."""
    dx, dy, magnitude = gradient[0], gradient[1], gradient[2]
    for x in range(len(dx)):
        magnitude[x] = np.sqrt(dx[x] * dx[x] + dy[x] * dy[x])
        nearest = np.int32(orientation_bin(dx[x], dy[x], f32(bins)))
        places[x] = nearest * np.int32(stride) + offsets[x]


@inline
def count_votes(places: np.ndarray, magnitude: np.ndarray, cells: np.ndarray) -> None:
    # Neighbours often share a bin, so they take turns: adding to one place twice running stalls.
    for first in range(8):
        for cell in range((len(places) + 7 - first) // 8):
            x = np.uint64(8 * cell + first)
            cells[places[x]] += magnitude[x]
