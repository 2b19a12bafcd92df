"""Landscapes with buildings, from which a block model can learn natural against man-made."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from dask_structures.model.scenes.paint import Region, coverage, fractal, noise, photograph

_SKIES = [(70, 125, 205), (110, 160, 220), (150, 165, 185), (95, 110, 170)]
_HAZES = [(205, 220, 235), (235, 225, 210), (225, 228, 230)]
_GROUNDS = [(95, 125, 55), (70, 105, 50), (160, 145, 85), (135, 115, 90), (120, 135, 70)]
_LEAVES = [(50, 85, 40), (70, 105, 45), (40, 70, 45), (135, 105, 45), (95, 120, 55)]
_WALLS = [(215, 205, 185), (165, 95, 70), (150, 150, 150), (230, 228, 220), (190, 165, 120)]
_ROOFS = [(140, 70, 50), (75, 75, 85), (105, 85, 70)]


def _box(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


class _Town:
    def __init__(self, rng: np.random.Generator, size: tuple[int, int]) -> None:
        self.rng, self.size = rng, size
        self.rgb = np.zeros((*size, 3))
        self.built = np.zeros(size, np.uint8)
        self.horizon = size[0] * rng.uniform(0.45, 0.7)
        self.unit = min(*size, 320) / 256
        self.weathering = 1 + 0.035 * fractal(rng, size, 0.7)
        self.foliage = 1 + 0.3 * fractal(rng, size, 0.8)
        self.raggedness = fractal(rng, size, 1.2)

    def pick(self, colours: list[tuple[int, int, int]]) -> np.ndarray:
        return self.rng.choice(colours) * self.rng.uniform(0.8, 1.1) + self.rng.normal(0, 5, 3)

    def lay(
        self, box: Region, alpha: np.ndarray, colour: ArrayLike, shade: np.ndarray, built: int
    ) -> None:
        self.rgb[box] += alpha[..., None] * (shade[box][..., None] * colour - self.rgb[box])
        self.built[box][alpha > 0.5] = built

    def sky_and_land(self) -> None:
        rng, size, everywhere = self.rng, self.size, (slice(None), slice(None))
        y = np.arange(size[0])[:, None]
        haze, sky = self.pick(_HAZES), self.pick(_SKIES)
        self.rgb[:] = sky + (haze - sky) * np.minimum(y / self.horizon, 1)[..., None]
        billows = noise(rng, size, 11, 3) + 0.3 * fractal(rng, size, 2)
        clouds = np.clip(0.6 * billows - rng.uniform(0, 0.6), 0, 0.9)
        self.lay(everywhere, clouds, (245, 245, 248), np.ones(size), 0)
        for distance in 0.65, 0.35:
            ridge = noise(rng, size, 22)[0] + 0.12 * self.raggedness[rng.integers(size[0])]
            ridge = self.horizon - size[0] * distance * (0.22 + 0.09 * ridge)
            colour = distance * haze * (0.75, 0.85, 1) + (1 - distance) * self.pick(_GROUNDS)
            relief = 1 + 0.16 * (1 - distance) * fractal(rng, size, 1, 4)
            self.lay(everywhere, np.clip(y - ridge, 0, 1), colour, relief, 0)
        nearness = np.clip((y - self.horizon) / (size[0] - self.horizon), 0, 1)
        blades = noise(rng, size, 0.6, rng.uniform(1, 3), rng.normal(np.pi / 2, 0.3))
        grass = 1 + 0.07 * noise(rng, size, 1.5, 6) + 0.06 * fractal(rng, size, 1)
        brow = np.clip(y - self.horizon - 2 * noise(rng, size, 15)[0], 0, 1)
        self.lay(everywhere, brow, self.pick(_GROUNDS), grass + 0.16 * nearness * blades, 0)

    def tree(self, x: float, foot: float) -> None:
        rng = self.rng
        radius = self.unit * rng.uniform(10, 36)
        middle = foot - radius * rng.uniform(0.3, 1.5)
        trunk = _box(x - radius / 14, middle, x + radius / 14, foot)
        self.lay(*coverage(trunk, self.size), (70, 55, 40), self.foliage, 0)
        box, _ = coverage(_box(-1, -1, 1, 1) * 1.8 * radius + (x, middle), self.size)
        down, across = np.ogrid[box]
        down, across = (down - middle) / radius, (across - x) / radius / rng.uniform(0.7, 1.2)
        crown = np.clip(12 * (1 - np.hypot(down, across) + 0.16 * self.raggedness[box]), 0, 1)
        light = 1 - 0.25 * np.clip(down + across, -1.5, 1.5)
        self.lay(box, crown, light[..., None] * self.pick(_LEAVES), self.foliage, 0)

    def building(self, x: float, foot: float) -> None:
        rng = self.rng
        storey, bay = self.unit * rng.uniform(13, 24), self.unit * rng.uniform(11, 20)
        floors, bays = int(rng.integers(2, 7)), int(rng.integers(3, 8))
        wall, roof, glass = self.pick(_WALLS), self.pick(_ROOFS), self.pick([(50, 60, 75)])
        pane, pitch = rng.uniform(0.17, 0.33), rng.choice([0, 1.2]) * (floors < 5)
        side, depth = rng.choice([-1, 1]), int(rng.integers(2, 5))
        for towards, columns, light in (-0.6 * side, depth, 0.65), (side, bays, 1):
            # From bays and floors to pixels; the darker wall recedes faster.
            axes = np.array([(towards * bay, -bay * rng.uniform(0, 1.1 - light) / 2), (0, -storey)])
            faces = [(_box(0, 0, columns, floors), wall)]
            for floor in range(floors):
                faces.append((_box(0, floor + 0.95, columns, floor + 1), wall * 0.8))
                for column in range(columns):
                    window = _box(-pane, 0.25, pane, 0.78) + np.array([column + 0.5, floor])
                    frame = window + _box(-0.06, -0.06, 0.06, 0.04)
                    faces += [(frame, wall * 1.15), (window, glass * rng.uniform(0.6, 1.5))]
            top = _box(-0.2, floors, columns + 0.2, floors + 0.2 + pitch)
            top[2, 0] -= pitch
            for outline, colour in [*faces, (top, roof)]:
                box, alpha = coverage(outline @ axes + (x, foot), self.size)
                self.lay(box, alpha, colour * light, self.weathering, 1)


def render_town(seed: int, size: tuple[int, int] = (256, 384)) -> tuple[np.ndarray, np.ndarray]:
    """An RGB picture and its mask of 0 natural, 1 man-made. Both are uint8."""
    rng = np.random.default_rng(seed)
    town = _Town(rng, size)
    town.sky_and_land()
    crowd = max(round(size[1] / town.unit / 384), 1)
    things = [town.building] * rng.integers(1, 4) * crowd + [town.tree] * rng.integers(
        4, 10
    ) * crowd
    for index, depth in zip(
        rng.permutation(len(things)), np.sort(rng.uniform(0.05, 0.8, len(things))), strict=True
    ):
        foot = town.horizon + depth * (size[0] - town.horizon)
        things[index](size[1] * rng.uniform(0.08, 0.92), foot)
    # OpenCV's JPEG coder expects blue first.
    bgr = cv2.cvtColor(town.rgb.astype(np.float32), cv2.COLOR_RGB2BGR)
    photo = photograph(rng, bgr, rng.uniform(0.3, 0.7), rng.uniform(0.5, 2.5), 92)
    return cv2.cvtColor(photo, cv2.COLOR_BGR2RGB), town.built
