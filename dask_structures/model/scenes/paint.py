"""What the renderers share: noise, smooth-edged shapes and a camera."""

import cv2
import numpy as np

_SUBPIXELS = 4

Region = tuple[slice, slice]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def noise(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    grain: float,
    stretch: float = 1,
    angle: float = 0,
) -> np.ndarray:
    """Unit noise, smoothed over `grain` pixels and `stretch` times as far along `angle`."""
    height, width = (cv2.getOptimalDFTSize(max(int(side), 8 * int(grain), 16)) for side in shape)
    down, across = np.fft.fftfreq(height)[:, None], np.fft.rfftfreq(width)
    along = (across * np.cos(angle) + down * np.sin(angle)) * stretch
    aside = down * np.cos(angle) - across * np.sin(angle)
    gain = np.exp(-2 * (np.pi * grain) ** 2 * (along**2 + aside**2))
    white = rng.standard_normal((height, width))
    field = np.fft.irfft2(np.fft.rfft2(white) * gain, white.shape)
    return ((field - field.mean()) / (field.std() + 1e-9))[: shape[0], : shape[1]]


def fractal(
    rng: np.random.Generator, shape: tuple[int, ...], grain: float, octaves: int = 3
) -> np.ndarray:
    """Unit noise with equal parts at `grain` and at coarser scales."""
    layers = [noise(rng, shape, grain * 2.5**octave) for octave in range(octaves)]
    return np.sum(layers, axis=0) / np.sqrt(octaves)


def coverage(outline: np.ndarray, shape: tuple[int, ...]) -> tuple[Region, np.ndarray]:
    """A box about the polygon of `(x, y)` points, and how much of each pixel there it covers."""
    last = np.array(shape[1::-1])
    low = np.clip(np.floor(outline.min(axis=0)), 0, last - 1).astype(int)
    high = np.clip(np.ceil(outline.max(axis=0)) + 1, low + 1, last).astype(int)
    width, height = high - low
    fine = np.zeros((height * _SUBPIXELS, width * _SUBPIXELS), np.float32)
    points = np.rint((outline - low + 0.5) * _SUBPIXELS - 0.5).astype(np.int32)
    cv2.fillPoly(fine, [points], (1.0,))
    covered = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)
    return (slice(low[1], high[1]), slice(low[0], high[0])), covered


def photograph(
    rng: np.random.Generator, scene: np.ndarray, blur: float, grain: float, quality: int
) -> np.ndarray:
    """The uint8 image after a lens's blur, a sensor's noise and JPEG."""
    blurred = cv2.GaussianBlur(scene, (0, 0), blur)
    exposed = np.clip(np.rint(blurred + rng.normal(0, grain, scene.shape)), 0, 255)
    _, data = cv2.imencode(".jpg", exposed.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED))
