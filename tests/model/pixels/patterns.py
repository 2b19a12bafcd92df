"""Ideal patterns about the centre of a small image, and the class each should get."""

import numpy as np

HOMOGENEOUS, EDGE, JUNCTION, TEXTURE = range(4)
SIDE = 65
CENTRE = SIDE // 2, SIDE // 2
# Each shape's class, and the tones of its four quadrants.
SHAPES = {
    "flat": (HOMOGENEOUS, (0.5, 0.5, 0.5, 0.5)),
    "edge": (EDGE, (1, 1, 0, 0)),
    "L": (JUNCTION, (1, 0, 0, 0)),
    "T": (JUNCTION, (1, 0.5, 0, 0)),
    "fork": (JUNCTION, (1, 0, 0.5, 0.5)),
    "X": (JUNCTION, (1, 0, 1, 0)),
}


def quadrants(shape, angle, contrast, subpixels=4):
    places = (np.arange(SIDE * subpixels) + 0.5) / subpixels - SIDE / 2 + 1e-3
    bearing = np.degrees(np.arctan2(places[:, None], places)) - angle
    tones = np.take(SHAPES[shape][1], (bearing // 90).astype(int) % 4)
    tones = tones.reshape(SIDE, subpixels, SIDE, subpixels).mean(axis=(1, 3))
    return np.rint(127.5 + contrast * (tones - 0.5)).astype(np.uint8)


def white_noise(seed, contrast):
    tones = np.random.default_rng(seed).random((SIDE, SIDE))
    return np.rint(127.5 + contrast * (tones - 0.5)).astype(np.uint8)
