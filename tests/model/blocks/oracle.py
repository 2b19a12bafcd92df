"""The block features in plain NumPy and SciPy, window by window."""

import numpy as np
from scipy import ndimage


def grey_of(image):
    image = image.astype(float)
    return image if image.ndim == 2 else image @ np.array([77, 150, 29]) / 256


def bell(sigma):
    weights = np.exp(-0.5 * (np.arange(-2, 3) / sigma) ** 2)
    return weights / weights.sum()


def gradients(grey, sigma):
    """The x and y derivatives, scaled so that a ramp gives its slope."""
    slope = np.arange(-2, 3) * bell(sigma)
    slope /= slope @ np.arange(-2, 3)
    filters = np.outer(bell(sigma), slope), np.outer(slope, bell(sigma))
    return [ndimage.correlate(grey, weights, mode="nearest").round(9) for weights in filters]


def window_of(row, column, side):
    top, left = 16 * row + 8 - side // 2, 16 * column + 8 - side // 2
    return slice(max(top, 0), top + side), slice(max(left, 0), left + side)


def histogram(dx, dy, bins, bin_sigma):
    nearest = np.round(np.arctan2(dy, dx) / np.pi * bins).astype(int) % bins
    raw = np.bincount(nearest.ravel(), np.hypot(dx, dy).ravel(), bins) / dx.size
    return ndimage.correlate1d(raw, bell(bin_sigma), mode="wrap")


def heaved_moment(heights):
    above = np.maximum(heights - heights.mean(), 0)
    return (above**3).sum() / above.sum() if above.any() else 0.0


def peaks(heights):
    """The bins of the local maxima, highest first."""
    found = np.flatnonzero((heights > np.roll(heights, 1)) & (heights >= np.roll(heights, -1)))
    return found[np.argsort(-heights[found], kind="stable")]


def paper_features(image, settings):
    dx, dy = gradients(grey_of(image), settings.sigma)
    shape = -(-dx.shape[0] // 16), -(-dx.shape[1] // 16)
    out = np.empty((14, *shape))
    for row, column in np.ndindex(shape):
        values, highest = [], []
        for side in 16, 32, 64:
            window = window_of(row, column, side)
            heights = histogram(dx[window], dy[window], settings.bins, settings.bin_sigma)
            angles = peaks(heights) * np.pi / settings.bins
            highest.append(angles[0] if len(angles) else 0.0)
            values += [
                np.log(heights.mean() + 0.06),
                np.log(heaved_moment(heights) + 0.03),
                abs(np.sin(angles[0] - angles[1])) if len(angles) > 1 else 0.0,
                np.sqrt(abs(np.sin(2 * highest[-1]))),
            ]
        out[:, row, column] = [*values, *np.abs(np.cos(2 * np.diff(highest)))]
    return out


def signed_root(value, floor):
    return value / np.sqrt(abs(value) + floor)


def per_cell(function, *planes):
    """Each pixel gets `function` of its 8x8 cell."""
    out = np.empty(planes[0].shape)
    for row, column in np.ndindex(-(-out.shape[0] // 8), -(-out.shape[1] // 8)):
        cell = np.s_[8 * row : 8 * row + 8, 8 * column : 8 * column + 8]
        out[cell] = function(*(plane[cell] for plane in planes))
    return out


def along(plane, axis):
    return per_cell(lambda cell: abs(cell.mean(axis)).mean(), plane)


def coherence(dx, dy):
    """From the eigenvalues of the structure tensor."""
    small, large = np.linalg.eigvalsh(np.tensordot([dx, dy], [dx, dy], ([1, 2], [1, 2])))
    return (large - small) / (large + small + 4 * dx.size)


def orientation_statistics(heights):
    contrast = heights.sum()
    shape = heights * 48 / (contrast + 0.02)
    prominence = shape - (np.roll(shape, 3) + np.roll(shape, -3)) / 2
    _, first, second = np.fft.fft(shape)[:3] / 48
    return {
        "contrast": np.log(contrast + 0.1),
        "peak": np.log(shape.max() + 0.5),
        "vertical": np.log(shape[0] + 0.1),
        "horizontal": np.log(shape[24] + 0.1),
        "sharpness": np.log((prominence**2).mean() + 0.003),
        "right angles": signed_root(
            signed_root((prominence * np.roll(prominence, 24)).mean(), 0.01), 1
        ),
        "weaker arm": np.log(np.minimum(shape, np.roll(shape, 24)).max() + 0.3),
        "upright": first.real,
        "aligned": abs(first),
        "square": second.real,
        "crossed": abs(second),
    }


def window_statistics(image):
    """A function from a window's slices to its statistics, by name."""
    grey = grey_of(image)
    dx, dy = gradients(grey, 0.75)
    detail = grey - ndimage.correlate(grey, np.outer(bell(0.75), bell(0.75)), mode="nearest")
    magnitude = np.hypot(dx, dy)
    energy = magnitude**2
    level = per_cell(lambda cell: np.log(cell.mean() + 0.1) / 2, energy)
    coherent = per_cell(coherence, dx, dy)
    lines = along(dx, 0), along(dy, 1), along(detail, 0), along(detail, 1)
    red, green, blue = np.broadcast_to(np.atleast_3d(image).T, (3, *grey.shape[::-1])) * 1.0
    light = np.maximum(grey, 0) + 10
    chromas = {"red": (red - green).T / light, "yellow": ((red + green) / 2 - blue).T / light}
    textures = {name: per_cell(np.std, chroma) for name, chroma in chromas.items()}

    def statistics(window):
        def mean(plane):
            return plane[window].mean()

        contrast = mean(magnitude) + 0.1
        found = orientation_statistics(histogram(dx[window], dy[window], 48, 0.7)) | {
            "grey": mean(grey) / 64,
            "grey spread": np.log(grey[window].var() + 4),
            "dark": np.sqrt(mean(np.maximum(80 - grey, 0))),
            "bright": np.sqrt(mean(np.maximum(grey - 176, 0))),
            "detail": np.log((mean(abs(detail)) + 0.03) / contrast),
            "detail sign": mean(detail * abs(detail)) / (mean(detail**2) + 0.1),
            "sparse": np.log(np.sqrt(mean(energy)) / contrast + 0.1),
            "edgy": mean(energy / (energy + 64)),
            "flat": mean(1 / (energy + 1)),
            "lit from": mean(dy * abs(dy)) / (mean(energy) + 1),
            "level": mean(level),
            "level spread": np.sqrt(level[window].var() + 0.01),
            "coherent": mean(coherent),
            "very coherent": np.sqrt(mean(coherent**4)),
            "vertical lines": mean(lines[0]) / (mean(abs(dx)) + 0.1),
            "horizontal lines": mean(lines[1]) / (mean(abs(dy)) + 0.1),
            "vertical ridges": mean(lines[2]) / (mean(abs(detail)) + 0.05),
            "horizontal ridges": mean(lines[3]) / (mean(abs(detail)) + 0.05),
            "edge grey": (mean(energy * (grey - 128)) / (mean(energy) + 1) - mean(grey - 128)) / 64,
            "edge detail": mean(magnitude * detail) / (mean(energy) + 1),
        }
        for name, chroma in chromas.items():
            found[name] = signed_root(mean(chroma), 0.02)
            found[f"{name} spread"] = np.log1p(50 * chroma[window].std())
            found[f"{name} texture"] = np.log1p(50 * mean(textures[name]))
            found[f"{name} edges"] = mean(chroma * magnitude) / contrast
        return found

    return statistics


def rich_features(image):
    """Each feature's `(y, x)` array, by name. Every statistic gets its context."""
    statistics, out = window_statistics(image), {}
    shape = -(-image.shape[0] // 16), -(-image.shape[1] // 16)
    for row, column in np.ndindex(shape):
        for side in 16, 32, 64, 128:
            for name, value in statistics(window_of(row, column, side)).items():
                out.setdefault(f"{name} {side}", np.empty(shape))[row, column] = value
    for name in [name for name in out if name.endswith(" 32")]:
        around = np.pad(out[name], 2, mode="edge")
        left, right = around[2:-2, :-4], around[2:-2, 4:]
        out[f"{name} above"], out[f"{name} below"] = around[:-4, 2:-2], around[4:, 2:-2]
        out[f"{name} beside, larger"] = np.maximum(left, right)
        out[f"{name} beside, smaller"] = np.minimum(left, right)
    rows, columns = np.minimum(np.indices(shape), 4)
    out["margin above"], out["margin below"] = rows, rows[::-1]
    return out | {"margin beside": np.minimum(columns, columns[:, ::-1])}
