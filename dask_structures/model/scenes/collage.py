"""Overlapping flat and textured shapes, labelled with their local structure.

As in the paper, only clear cases get a label, and the classifier decides the rest.
"""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from dask_structures.model.scenes.paint import coverage, fractal, log_uniform, noise, photograph
from dask_structures.model.stages import UNLABELLED

HOMOGENEOUS, EDGE, JUNCTION, TEXTURE = range(4)

# In grey levels: the faintest edge, then the most a flat region and the least a texture deviate.
_VISIBLE, _FLAT, _TEXTURED = 14, 3, 7


def _directions(angles: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _outlines(rng: np.random.Generator, radius: float) -> Iterator[np.ndarray]:
    """One shape about the origin: a blob, a polygon, strokes, or sectors that meet at a point."""
    kind = rng.choice(["blob", "polygon", "strokes", "sectors"], p=[0.46, 0.18, 0.2, 0.16])
    if kind == "blob":
        angles, waves = np.linspace(0, 2 * np.pi, 240, endpoint=False), np.arange(2, 40)
        heights = rng.normal(0, 0.35, len(waves)) / waves ** rng.uniform(1.15, 2.2)
        phases = rng.uniform(0, 2 * np.pi, len(waves))
        swell = np.exp((heights * np.sin(np.outer(angles, waves) + phases)).sum(axis=1))
        yield _directions(angles) * swell[:, None] * radius * (1, rng.uniform(0.5, 1))
    elif kind == "polygon":
        count = rng.integers(3, 6)
        angles = (np.arange(count) + rng.uniform(-0.25, 0.25, count)) * 2 * np.pi / count
        yield _directions(angles) * radius * rng.uniform(0.7, 1.3, (count, 1))
    elif kind == "strokes":
        # Of a cross's four arms, some shrink to nothing: that leaves a line, an L, a T or an X.
        half = log_uniform(rng, 0.6, 5)
        arms = [(1, 0, 1, 0), (1, 0, 1, 0), (1, 1, 0, 0), (1, 1, 1, 0), (1, 1, 1, 1)][
            rng.integers(5)
        ]
        points = [
            (half + along + 1j * aside) * 1j**quarter
            for quarter, length in enumerate(1.3 * radius * np.array(arms))
            for along, aside in [(0, -half), (length, -half), (length, half)][: 3 if length else 1]
        ]
        yield np.column_stack([np.real(points), np.imag(points)])
    else:
        quarters = np.array([(0, 1, 2, 3, 4), (0, 1, 2, 4), (0, 1.33, 2.67, 4)][rng.integers(3)])
        quarters = quarters + np.r_[0, rng.normal(0, 0.15, len(quarters) - 2), 0]
        for first, last in pairwise(quarters):
            arc = _directions(np.linspace(first, last, 20) * np.pi / 2)
            yield np.vstack([(0, 0), arc * radius])


def _turns(outline: np.ndarray) -> np.ndarray:
    """By how many degrees the outline turns at each point."""
    sides = (np.roll(outline, -1, axis=0) - outline) @ (1, 1j)
    return np.abs(np.angle(sides / np.roll(sides, 1), deg=True))


def _pattern(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """A texture with a deviation of about 1."""
    kind = rng.choice(["grain", "rock", "fur", "spots", "stripes"], p=[0.2, 0.3, 0.2, 0.22, 0.08])
    angle = rng.uniform(0, np.pi)
    if kind == "grain":
        return noise(rng, shape, log_uniform(rng, 0.2, 2))
    if kind == "rock":
        pattern = fractal(rng, shape, log_uniform(rng, 0.4, 1.2))
    elif kind == "fur":
        pattern = noise(rng, shape, log_uniform(rng, 0.5, 1.5), rng.uniform(1.5, 6), angle)
    elif kind == "spots":
        field = noise(rng, shape, log_uniform(rng, 0.9, 3), rng.uniform(1, 2.5), angle)
        pattern = np.tanh(3 * (field - rng.uniform(-1, 1))) + 0.3 * noise(rng, shape, 0.7)
    else:
        y, x = np.ogrid[: shape[0], : shape[1]]
        phase = (x * np.cos(angle) + y * np.sin(angle)) * 2 * np.pi / rng.uniform(3.5, 11)
        pattern = 1.3 * np.sin(phase + rng.uniform(0, 3) * noise(rng, shape, 6))
    return pattern * np.exp(0.35 * noise(rng, shape, 5))


def _near(places: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the nearest of the places."""
    return cv2.distanceTransform((~places).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _deviation(image: np.ndarray, side: int) -> np.ndarray:
    variance = cv2.blur(image**2, (side, side)) - cv2.blur(image, (side, side)) ** 2
    return np.sqrt(np.maximum(variance, 0))


class _Collage:
    def __init__(self, rng: np.random.Generator, side: int) -> None:
        self.rng, self.side = rng, side
        self.contrast, self.textured_share = log_uniform(rng, 40, 130), rng.uniform(0, 1)
        self.tone, self.texture, self.turn = np.zeros((3, side, side))
        self.region = np.zeros((side, side), int)

    def paste(self, outline: np.ndarray) -> None:
        rng = self.rng
        box, alpha = coverage(outline, self.region.shape)
        shading = noise(
            rng, alpha.shape, rng.uniform(9, 20), rng.uniform(1, 3), rng.uniform(0, np.pi)
        )
        tone = 128 + self.contrast * (rng.uniform(-1.1, 1.1) + rng.uniform(0, 0.5) ** 2 * shading)
        textured = rng.random() < self.textured_share
        strength = log_uniform(rng, 5, 45) if textured else log_uniform(rng, 0.1, 4)
        tone = np.clip(tone, 0, 255)
        texture = np.clip(tone + strength * _pattern(rng, alpha.shape), 0, 255) - tone
        self.tone[box] += alpha * (tone - self.tone[box])
        self.texture[box] += alpha * (texture - self.texture[box])
        self.region[box][alpha > 0.5] = self.region.max() + 1
        self.turn[box][alpha > 0.5] = 0
        x, y = np.rint(outline).astype(int).T
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < self.side)
        self.turn[y[inside], x[inside]] = _turns(outline)[inside]

    def labels(self, blur: float) -> np.ndarray:
        square = np.ones((3, 3), np.uint8)
        step = cv2.morphologyEx(self.tone, cv2.MORPH_GRADIENT, square)
        roughness = _deviation(cv2.GaussianBlur(self.texture, (0, 0), blur), 9)
        clear = step > np.maximum(_VISIBLE, 2 * roughness)

        region = np.pad(self.region, 1, "edge")
        around = [region[:-2, 1:-1], region[2:, 1:-1], region[1:-1, :-2], region[1:-1, 2:]]
        boundary = np.any(np.array(around) != self.region, axis=0)
        cell = np.sort([self.region, around[1], around[3], region[2:, 2:]], axis=0)
        meeting = np.count_nonzero(np.diff(cell, axis=0), axis=0) >= 2

        junction = clear & (self.turn > 65) & (self.turn < 150) & ~meeting
        for y, x in np.argwhere(meeting & clear):
            junction[y, x] = self._arms_show(y, x, roughness[y, x])

        mask = np.full(self.region.shape, UNLABELLED, np.uint8)
        from_boundary = _near(boundary)
        # The inside of a narrow stroke belongs to its edges.
        narrow = (from_boundary > 0) & (_near(from_boundary > 3) > 2.5)
        mask[(roughness < _FLAT) & (from_boundary > 1.5) & ~narrow] = HOMOGENEOUS
        mask[(roughness > _TEXTURED) & (from_boundary > 2.5)] = TEXTURE
        # An edge's flanks need labels too: left to itself, a classifier takes them for junctions.
        plain = _near(meeting | (self.turn > 35)) > 4
        mask[(_near(boundary & clear) < 1.5 + 2 * narrow) & plain] = EDGE
        mask[_near(junction) < 2.1 + 2 * narrow * (from_boundary > 1)] = JUNCTION
        return mask

    def _arms_show(self, y: int, x: int, roughness: float) -> bool:
        """Whether three of the regions about a point can be told apart by their tones."""
        box = slice(max(y - 3, 0), y + 5), slice(max(x - 3, 0), x + 5)
        regions, counts = np.unique(self.region[box], return_counts=True)
        tones = [np.median(self.tone[box][self.region[box] == r]) for r in regions[counts > 5]]
        steps = np.sort(np.diff(np.sort(tones)))
        return len(steps) > 1 and steps[-2] > max(8, 1.5 * roughness, 0.2 * steps[-1])


def render_collage(seed: int, side: int = 256) -> tuple[np.ndarray, np.ndarray]:
    """A grey picture and its mask of 0 homogeneous, 1 edge, 2 junction, 3 texture, as uint8."""
    rng = np.random.default_rng(seed)
    collage = _Collage(rng, side)
    collage.paste(np.array([(-1, -1), (side, -1), (side, side), (-1, side)], float))
    radii = [log_uniform(rng, 14, 110) for _ in range(rng.integers(8, 30) * side**2 // 256**2)]
    for radius in sorted(radii, reverse=True):
        angle, centre = rng.uniform(0, 2 * np.pi), rng.uniform(0, side, 2)
        rotation = _directions(np.array([angle, angle + np.pi / 2]))
        for outline in _outlines(rng, radius):
            collage.paste(outline @ rotation + centre)
    blur, grain = log_uniform(rng, 0.25, 1.8), log_uniform(rng, 0.2, 3)
    photo = photograph(rng, collage.tone + collage.texture, blur, grain, int(rng.integers(60, 101)))
    return photo, collage.labels(blur)
