"""The scale and the grey levels at which a model sees an image."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from dask_structures.errors import BadImage, StructuresError
from dask_structures.model import intensity, nodata
from dask_structures.model.nodata import site_validity
from dask_structures.model.picture import Header, Picture
from dask_structures.model.stages import register_stage

__all__ = ["Intake", "IntakeSurvey", "site_validity"]

HUGE_RASTER = 64_000_000
"""Pixels beyond which a raster is taken for a map or a scan, and not for a photo."""

_FINEST, _COARSEST = 0.8, 1.5  # pixel sizes that pass as they are, relative to the model's


@register_stage("intake")
@dataclass(frozen=True)
class Intake:
    longest_side: int | None = None
    """Larger images are shrunk to this."""
    intensity_range: tuple[float, float] | None = None
    """Black and white in data that is not 8-bit. None leaves it to each image's bit depth."""
    pixel_size: float | None = None
    """Metres on the ground per pixel of the training rasters."""
    native: bool = False
    """Whether the user asked for the native scale, whatever the model's own."""
    side_asked: bool = False
    """Whether the user asked for `longest_side`, which then holds for any raster."""

    def __post_init__(self) -> None:
        if self.longest_side is not None and self.longest_side < 1:
            raise StructuresError(f"the longest side must be 1 or more, not {self.longest_side}")
        if self.intensity_range is not None:
            low, high = map(float, self.intensity_range)
            if not -math.inf < low < high < math.inf:
                raise StructuresError(f"an intensity range must rise, not run {low:g} to {high:g}")
            object.__setattr__(self, "intensity_range", (low, high))

    @property
    def reach(self) -> int:
        """How many pixels away the data can change what `pixels` puts in place of no-data."""
        return nodata.FILL_REACH

    def at_scale(self, scale: int | Literal["native"]) -> "Intake":
        """This intake at the scale that the user asked for."""
        if scale == "native":
            return replace(self, native=True, side_asked=False)
        return replace(self, longest_side=scale, native=False, side_asked=True)

    def working_size(self, header: Header) -> tuple[int, int]:
        """The image's height and width at the model's scale, which is never larger."""
        factor = self._factor(header)
        if factor >= 1:
            return header.size
        height, width = header.size
        return max(1, round(height * factor)), max(1, round(width * factor))

    def settled(self, overview: Picture) -> "Intake":
        """The intake for every tile of one image, given a sample of its native pixels."""
        if overview.pixels.dtype == np.uint8:
            return self
        if self.intensity_range is None:
            return replace(self, intensity_range=intensity.nominal_range(overview))
        intensity.check_range(overview, self.intensity_range)
        return self

    def pixels(self, picture: Picture) -> np.ndarray:
        """The picture as a `FeatureExtractor` takes it. A tile needs a `settled` intake."""
        pixels, valid = picture
        if pixels.dtype != np.uint8:
            levels = self.intensity_range or intensity.nominal_range(picture)
            pixels = intensity.grey_levels(pixels, levels)
        elif valid is not None:
            pixels = pixels.copy()
        if valid is not None:
            nodata.fill(pixels, valid)
        return pixels

    def _factor(self, header: Header) -> float:
        if self.native:
            return 1
        (height, width), georeference = header.size, header.georeference
        if self.longest_side is not None:
            factor = self.longest_side / max(height, width)
            is_map = georeference is not None or (header.windowed and height * width > HUGE_RASTER)
            if factor < 1 and is_map and not self.side_asked:
                raise BadImage(
                    f"the model would shrink this {'georeferenced' if georeference else 'huge'} "
                    f"{width} x {height} raster to {self.longest_side} pixels: pass --scale native "
                    "to label it as it is, or --scale N for a longest side of N"
                )
            return factor
        if self.pixel_size is None or georeference is None:
            return 1
        factor = georeference.pixel_size / self.pixel_size
        if factor > _COARSEST:
            raise BadImage(
                f"its pixels are {georeference.pixel_size:.3g} m wide, and the model was trained "
                f"on {self.pixel_size:.3g} m: train one on such rasters, or pass --scale native"
            )
        return factor if factor < _FINEST else 1


@dataclass(frozen=True)
class IntakeSurvey:
    """What a training set says about its intake. It holds counts, so any order of `+` agrees."""

    kinds: frozenset[str] = frozenset()
    """Which of "8-bit", "0..1" and "deep" images were seen."""
    levels: Counter[float] = field(default_factory=Counter)
    """Rounded values of the images that are not 8-bit, equally many from each."""
    pixel_sizes: Counter[float] = field(default_factory=Counter)

    @classmethod
    def of(cls, header: Header, picture: Picture | None) -> "IntakeSurvey":
        """One image's survey. `picture` is a sample of its pixels, or None if they are uint8."""
        place = header.georeference
        pixel_sizes = Counter([float(f"{place.pixel_size:.3g}")] if place else [])
        if picture is None or picture.pixels.dtype == np.uint8:
            return cls(frozenset(["8-bit"]), Counter(), pixel_sizes)
        values = intensity.sorted_values(picture)
        if not len(values) or not values.any():
            return cls(pixel_sizes=pixel_sizes)
        values = values[((np.arange(1000) + 0.5) * len(values) / 1000).astype(int)]
        is_unit = picture.pixels.dtype.kind == "f" and abs(values).max() <= intensity.UNIT_PEAK
        mantissas, exponents = np.frexp(values)
        levels = Counter(np.ldexp(np.round(mantissas * 4096) / 4096, exponents).tolist())
        return cls(frozenset(["0..1" if is_unit else "deep"]), levels, pixel_sizes)

    def __add__(self, other: "IntakeSurvey") -> "IntakeSurvey":
        return IntakeSurvey(
            self.kinds | other.kinds,
            self.levels + other.levels,
            self.pixel_sizes + other.pixel_sizes,
        )

    def intake(
        self, longest_side: int | None, intensity_range: tuple[float, float] | None = None
    ) -> Intake:
        """The intake to store in the model. A range that the user gave overrides the survey's."""
        pixel_size = None
        if self.pixel_sizes and longest_side is None:
            # The coarsest that is no outlier, since rasters can be shrunk to it.
            usual = _quantile(self.pixel_sizes, 0.5)
            pixel_size = max(size for size in self.pixel_sizes if size <= 4 * usual)
        return Intake(longest_side, intensity_range or self._range(), pixel_size)

    def _range(self) -> tuple[float, float] | None:
        if not self.levels:
            return None
        low, high = _quantile(self.levels, 0.005), _quantile(self.levels, 0.995)
        # Pictures that fill their bit depth keep it, and so agree with their 8-bit copies.
        white = next((white for white in intensity.WHITES if high <= 1.02 * white), math.inf)
        fills_depth = low >= 0 and high - low >= white / 2
        if self.kinds >= {"0..1", "deep"} and high > 16 * intensity.UNIT_PEAK:
            raise StructuresError(
                f"some training images run from 0 to 1 and others to {high:.4g}: save them on "
                "one scale, or pass --intensity-range LOW HIGH if they are"
            )
        if fills_depth:
            return 0.0, white
        if "8-bit" in self.kinds:
            raise StructuresError(
                f"the training images mix 8-bit data with values from {low:.4g} to {high:.4g}: "
                "say which of those are black and white with --intensity-range LOW HIGH"
            )
        if low == high:
            low, high = min(self.levels), max(self.levels)
        return (low, high) if low < high else None


def _quantile(counts: Counter[float], share: float) -> float:
    values = sorted(counts)
    below = np.cumsum([counts[value] for value in values])
    return values[np.searchsorted(below, share * below[-1])]
