"""Which values of 16-bit and float data are black and white."""

import numpy as np

from dask_structures.errors import BadImage
from dask_structures.model.picture import Picture

Range = tuple[float, float]

WHITES = (1.0, *(2.0**bits - 1 for bits in (8, 10, 11, 12, 13, 14, 16)))
"""White in floats from 0 to 1, and at the bit depths of files and sensors."""
UNIT_PEAK = 2.0
"""Floats that stay below this run from 0 to 1: highlights and reflectances overshoot."""
HALF_LEVEL = np.float32(0.5 + 2**-10)
"""Added before rounding down, so that float errors do not decide the ties of an average."""

_WIDENED_STEPS = (4, 16, 64, 256, 257)  # between the levels of 8-bit data saved deeper
_QUIET = 2 / 255  # noise that no model takes for structure, as a share of white
_MOST_VALUES = 1 << 18
_IN_CACHE = 1 << 17


def sorted_values(picture: Picture) -> np.ndarray:
    """A bounded, even sample of the values that count."""
    pixels = picture.pixels if picture.valid is None else picture.pixels[picture.valid]
    values = pixels.reshape(-1)
    step = 6 * (len(values) // (6 * _MOST_VALUES)) + 1  # meets every colour and parity
    return np.sort(values[::step]).astype(np.float64)


def quantile(values: np.ndarray, share: float) -> float:
    return float(values[round(share * (len(values) - 1))])


def nominal_range(picture: Picture) -> Range:
    """From zero to the white of the fewest bits that hold the picture.

    This undoes the way it was saved and stretches no contrast: black stays at zero, and the gain
    never lifts noise or single grey levels into view.
    """
    values = sorted_values(picture)
    if not len(values):
        return 0.0, 255.0
    low, peak = quantile(values, 0.01), quantile(values, 0.9999)
    bright = quantile(values, 0.995)
    is_float = picture.pixels.dtype.kind == "f"
    noise = _noise_if_empty(picture)
    if is_float and peak <= UNIT_PEAK and low >= -0.25:
        white, is_clear = 1.0, peak >= 1 / 512
    else:
        steps = np.diff(np.unique(values))
        step = steps.min() if len(steps) else 0
        if step in _WIDENED_STEPS and low >= 0 and peak <= 255 * step and not (values % step).any():
            return 0.0, 255 * float(step)
        # A sensor's glints may pass white, though not by much.
        needed = max(
            bright, peak / 2, 255 * step if step in _WIDENED_STEPS else 0, (noise or 0) / _QUIET
        )
        white = next((white for white in WHITES[1:] if needed <= 1.02 * white), WHITES[-1])
        fractions_in_the_dark = is_float and peak < 32 and step < 1
        fits = low >= -white / 4 and peak > 0 and needed <= 1.02 * white
        is_clear = fits and not fractions_in_the_dark
    if is_clear or low == peak:
        return 0.0, white
    if noise is not None:
        return 0.0, max(white, noise / _QUIET)
    raise BadImage(
        f"its values run from {low:.4g} to {peak:.4g}, which is no usual scale: "
        "say which are black and white with --intensity-range LOW HIGH"
    )


def is_bit_depth(intensity_range: Range) -> bool:
    black, white = intensity_range
    return black == 0 and (white in WHITES or white / 255 in _WIDENED_STEPS)


def grey_levels(pixels: np.ndarray, intensity_range: Range) -> np.ndarray:
    """float32 with black at 0 and white at 255."""
    low, high = intensity_range
    levels = np.empty(pixels.shape, np.float32)
    step = max(1, _IN_CACHE // pixels[0].size)
    with np.errstate(over="ignore", invalid="ignore"):
        for top in range(0, len(pixels), step):
            band = levels[top : top + step]
            np.subtract(pixels[top : top + step], low, out=band, dtype=np.float32)
            band /= np.float32((high - low) / 255)
            # Far beyond any highlight, and short of overflowing the features' powers.
            band.clip(-4096, 4096, out=band)
            if is_bit_depth(intensity_range):  # then it gets its 8-bit copy's very labels
                band += HALF_LEVEL
                np.floor(band, out=band)
    return levels


def check_range(picture: Picture, intensity_range: Range) -> None:
    """Refuse a picture that is plainly in other units than the range."""
    values = sorted_values(picture)
    if not len(values):
        return
    low, middle, peak = (quantile(values, share) for share in (0.01, 0.5, 0.9999))
    if low == peak or _noise_if_empty(picture) is not None:
        return
    black, white = intensity_range
    is_unit = picture.pixels.dtype.kind == "f" and max(-low, peak) <= UNIT_PEAK
    if abs(middle) > 4 * max(abs(black), abs(white)) or (is_unit and white - black >= 128):
        raise BadImage(
            f"its values run from {low:.4g} to {peak:.4g}, and the model expects {black:.4g} to "
            f"{white:.4g}: say which are black and white with --intensity-range LOW HIGH"
        )


def _noise_if_empty(picture: Picture) -> float | None:
    """The noise's deviation, if neighbours differ about as much as any two pixels do."""
    every = max(1, len(picture.pixels) // 128)
    rows = np.atleast_3d(picture.pixels)[::every, :, 0]
    left, right = rows[:, :-1], rows[:, 1:]
    if picture.valid is not None:
        both = picture.valid[::every, :-1] & picture.valid[::every, 1:]
        left, right = left[both], right[both]
    if left.size < 64:
        return None
    spread = left.var(dtype=np.float64)
    noise = np.mean(np.subtract(left, right, dtype=np.float64) ** 2) / 2
    return float(np.sqrt(spread)) if noise > 0.7 * spread else None
