"""Areas without data: which sites they take, and a filling that makes no edges."""

from itertools import product

import numpy as np

from dask_structures.kernels.pyramid import halve, top_up

FILL_REACH = 128
"""How far, in pixels, a filled value can depend on the data."""

_LEVELS = 4  # cells of 16 pixels, so tiles at multiples of 16 share the whole image's cells
_PIECE = 1024  # filled at once, which bounds memory and skips what has no gaps
_SPREAD = np.exp(-0.5 * (np.arange(-5, 6) / 1.5) ** 2).astype(np.float32)
_GREY, _GREY_WEIGHT = np.float32(128), np.float32(1e-4)  # what is left far from any data


def site_validity(valid: np.ndarray, site: int) -> np.ndarray:
    """Whether at least half of each site's pixels hold data."""
    if site == 1:
        return valid
    height, width = valid.shape
    padded = np.pad(valid, ((0, -height % site), (0, -width % site)))
    rows, columns = padded.shape[0] // site, padded.shape[1] // site
    counts = padded.reshape(rows, site, -1).sum(1, np.uint16).reshape(rows, columns, site).sum(2)
    heights = np.minimum(height - site * np.arange(rows), site)
    widths = np.minimum(width - site * np.arange(columns), site)
    return 2 * counts >= np.outer(heights, widths)


def fill(pixels: np.ndarray, valid: np.ndarray) -> None:
    """Overwrite the pixels that are not `valid` with a smooth continuation of those that are."""
    height, width = valid.shape
    for top, left in product(range(0, height, _PIECE), range(0, width, _PIECE)):
        core = np.s_[top : top + _PIECE, left : left + _PIECE]
        if valid[core].all():
            continue
        above, before = min(top, FILL_REACH), min(left, FILL_REACH)
        around = np.s_[
            top - above : top + _PIECE + FILL_REACH, left - before : left + _PIECE + FILL_REACH
        ]
        if not valid[around].any():
            pixels[core] = _GREY
            continue
        piece = pixels[around].copy()
        _fill_piece(piece, valid[around])
        pixels[core] = piece[above : above + _PIECE, before : before + _PIECE]


def _fill_piece(pixels: np.ndarray, valid: np.ndarray) -> None:
    holes = ~valid
    coverage = [halve(valid.astype(np.float32))]
    while len(coverage) < _LEVELS:
        coverage.append(halve(coverage[-1]))
    for channel in np.moveaxis(np.atleast_3d(pixels), 2, 0):
        plane = np.zeros(valid.shape, np.float32)
        np.copyto(plane, channel, where=valid)
        top_up(plane, holes, _filled_half(halve(plane), coverage))
        if pixels.dtype == np.uint8:
            np.rint(plane, out=plane)
        np.copyto(channel, plane, where=holes, casting="unsafe")


def _filled_half(sums: np.ndarray, coverage: list[np.ndarray]) -> np.ndarray:
    """One level of the pyramid, each cell made up to full coverage from the levels above."""
    covered, *above = coverage
    if above:
        top_up(sums, 1 - covered, _filled_half(halve(sums), above))
        return sums
    around = (_spread(sums) + _GREY_WEIGHT * _GREY) / (_spread(covered) + _GREY_WEIGHT)
    return sums + (1 - covered) * around


def _spread(plane: np.ndarray) -> np.ndarray:
    """A Gaussian blur by whole-array steps, so that a cell's bits do not depend on its place."""
    for _ in range(2):
        padded = np.pad(plane, ((len(_SPREAD) // 2,) * 2, (0, 0)))
        taps = [weight * padded[tap : tap + len(plane)] for tap, weight in enumerate(_SPREAD)]
        plane = sum(taps[1:], taps[0]).T
    return np.ascontiguousarray(plane)
