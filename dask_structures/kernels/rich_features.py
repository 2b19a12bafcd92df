"""Orientation, texture and colour statistics of every block, in one pass down the image."""

import numpy as np

from dask_structures.kernels import cells, gradients, histograms, lanes, windows
from dask_structures.kernels.jit import inline, kernel, subroutine
from dask_structures.kernels.lanes import WIDTH, Lanes, fabs, load, log, sqrt, store
from dask_structures.kernels.windows import CELL

WINDOWS = 4
BINS = 48
CONTEXT_DISTANCE = 2
WIDEST_MARGIN = 4
STATISTICS = (
    *("contrast", "peak", "vertical", "horizontal", "sharpness", "right angles", "weaker arm"),
    *("upright", "aligned", "square", "crossed"),
    *("grey", "grey spread", "dark", "bright", "detail", "detail sign"),
    *("sparse", "edgy", "flat", "lit from", "level", "level spread", "coherent", "very coherent"),
    *("vertical lines", "horizontal lines", "vertical ridges", "horizontal ridges"),
    *("edge grey", "edge detail"),
    *("red", "red spread", "red texture", "red edges"),
    *("yellow", "yellow spread", "yellow texture", "yellow edges"),
)
"""Of each window. Feature `statistic * WINDOWS + window` holds one; the context comes after."""
_COUNT = len(STATISTICS)
_FIRST_TEXTURE, _FIRST_COLOUR = STATISTICS.index("grey"), STATISTICS.index("red")
_ANGLES = np.arange(BINS) * np.pi / BINS
_HARMONICS = np.array([wave(k * _ANGLES) for k in (2, 4) for wave in (np.cos, np.sin)], np.float32)


@kernel
def rich_features(
    image: np.ndarray, width: int, taps: np.ndarray, bin_taps: np.ndarray, context: np.ndarray
) -> np.ndarray:
    """Each feature listed in `context` adds four more: its values two blocks away."""
    height = len(image)
    rows, columns = windows.blocks_in(height), windows.blocks_in(width)
    scan, strip = gradients.start_scan(width, BINS, taps), cells.start_strip(width)
    pool = windows.start_pool(height, width, BINS + cells.CHANNELS, WINDOWS)
    smoothed = lanes.zeros(BINS, WIDTH)
    statistics = lanes.zeros(_COUNT, WINDOWS * columns)
    out = np.empty((_COUNT * WINDOWS + 4 * len(context) + 3, rows, columns), np.float32)

    lag = windows.corners_beyond(WINDOWS - 1)
    for row in range(rows + lag):
        for cell_row in range(2 * row, 2 * row + 2):
            sums, top = pool.cells[cell_row % 3], cell_row * CELL
            windows.clear(sums)
            for y in range(top, min(top + CELL, height)):
                gradients.vote_row(image, y, scan, sums)
                cells.keep_row(image, y, scan, strip)
            if top < height:
                cells.sum_strip(strip, min(CELL, height - top), width, sums[BINS:])
        windows.fold_cells(pool, row)
        if row >= lag:
            windows.window_means(pool, row - lag)
            _describe(pool.means, bin_taps, smoothed, statistics)
            _write_row(statistics, row - lag, out)
    _add_context(context, out)
    _add_margins(out[-3:])
    return out


@subroutine
def _describe(means: np.ndarray, taps: np.ndarray, smoothed: np.ndarray, out: np.ndarray) -> None:
    for lane in range(0, out.shape[1], WIDTH):
        contrast = histograms.smooth(means, lane, taps, smoothed) * BINS
        _store_each(out, 0, lane, _orientation(smoothed, contrast))
        _store_each(out, _FIRST_TEXTURE, lane, _texture(means[BINS:], lane, contrast))
        for axis in range(2):
            chroma = means[BINS + cells.CHROMA + axis * cells.PER_CHROMA :]
            _store_each(out, _FIRST_COLOUR + 4 * axis, lane, _colour(chroma, lane, contrast))


@inline
def _store_each(out: np.ndarray, first: int, lane: int, values: tuple) -> None:
    for i in range(len(values)):
        store(out, (first + i, lane), values[i])


@inline
def _signed_root(value: Lanes, floor: float) -> Lanes:
    return value / sqrt(fabs(value) + floor)


@inline
def _prominence(histogram: np.ndarray, b: int) -> Lanes:
    """How far a bin stands above those 11 degrees to either side."""
    sides = load(histogram, ((b + 3) % BINS, 0)) + load(histogram, ((b + BINS - 3) % BINS, 0))
    return load(histogram, (b, 0)) - 0.5 * sides


@inline
def _orientation(histogram: np.ndarray, contrast: Lanes) -> tuple:
    """The shape of a histogram that is scaled to a mean of 1, or of less where it is faint."""
    peak = arm = sharpness = right = cos2 = sin2 = cos4 = sin4 = lanes.splat(0)
    for b in range(BINS // 2):
        here, across = load(histogram, (b, 0)), load(histogram, (b + BINS // 2, 0))
        above, across_above = _prominence(histogram, b), _prominence(histogram, b + BINS // 2)
        peak, arm = max(max(here, across), peak), max(min(here, across), arm)
        sharpness += above * above + across_above * across_above
        right += above * across_above
        cos2 += _HARMONICS[0, b] * (here - across)
        sin2 += _HARMONICS[1, b] * (here - across)
        cos4 += _HARMONICS[2, b] * (here + across)
        sin4 += _HARMONICS[3, b] * (here + across)
    share = 1 / (contrast + 0.02)
    scale = share * BINS
    return (
        log(contrast + 0.1),
        log(peak * scale + 0.5),
        log(load(histogram, (0, 0)) * scale + 0.1),
        log(load(histogram, (BINS // 2, 0)) * scale + 0.1),
        log(sharpness * scale * share + 0.003),
        _signed_root(_signed_root(2 * right * scale * share, 0.01), 1.0),
        log(arm * scale + 0.3),
        cos2 * share,
        sqrt(cos2 * cos2 + sin2 * sin2) * share,
        cos4 * share,
        sqrt(cos4 * cos4 + sin4 * sin4) * share,
    )


@inline
def _variance(means: np.ndarray, channel: int, lane: int) -> Lanes:
    """Of a channel whose squares are the next one."""
    mean = load(means, (channel, lane))
    return max(load(means, (channel + 1, lane)) - mean * mean, 0)


@inline
def _texture(means: np.ndarray, lane: int, contrast: Lanes) -> tuple:
    def mean(channel: int) -> Lanes:
        return load(means, (channel, lane))

    return (
        mean(cells.GREY) / 64,
        log(_variance(means, cells.GREY, lane) + 4),
        sqrt(mean(cells.DARK)),
        sqrt(mean(cells.BRIGHT)),
        log((mean(cells.DETAIL) + 0.03) / (contrast + 0.1)),
        mean(cells.DETAIL_SIGNED) / (mean(cells.DETAIL_SQUARED) + 0.1),
        log(sqrt(mean(cells.ENERGY)) / (contrast + 0.1) + 0.1),
        mean(cells.EDGY),
        mean(cells.FLAT),
        mean(cells.DOWNWARD) / (mean(cells.ENERGY) + 1),
        mean(cells.LOG_ENERGY),
        sqrt(_variance(means, cells.LOG_ENERGY, lane) + 0.01),
        mean(cells.COHERENCE),
        sqrt(mean(cells.COHERENCE_FOURTH)),
        mean(cells.VERTICAL_LINE) / (mean(cells.ACROSS) + 0.1),
        mean(cells.HORIZONTAL_LINE) / (mean(cells.DOWN) + 0.1),
        mean(cells.VERTICAL_RIDGE) / (mean(cells.DETAIL) + 0.05),
        mean(cells.HORIZONTAL_RIDGE) / (mean(cells.DETAIL) + 0.05),
        (mean(cells.EDGE_GREY) / (mean(cells.ENERGY) + 1) + 128 - mean(cells.GREY)) / 64,
        mean(cells.EDGE_DETAIL) / (mean(cells.ENERGY) + 1),
    )


@inline
def _colour(means: np.ndarray, lane: int, contrast: Lanes) -> tuple:
    """All exactly 0 in a grey image."""
    return (
        _signed_root(load(means, (0, lane)), 0.02),
        log(1 + 50 * sqrt(_variance(means, 0, lane))),
        log(1 + 50 * load(means, (2, lane))),
        load(means, (3, lane)) / (contrast + 0.1),
    )


@subroutine
def _write_row(statistics: np.ndarray, row: int, out: np.ndarray) -> None:
    for statistic in range(len(statistics)):
        for window in range(WINDOWS):
            source = statistics[statistic, window * out.shape[2] :]
            lanes.copy(source, out[statistic * WINDOWS + window, row])


@subroutine
def _add_context(context: np.ndarray, out: np.ndarray) -> None:
    """Copy features from above and below, and the larger and smaller of those to either side."""
    _, rows, columns = out.shape
    for i in range(len(context)):
        source, first = out[context[i]], _COUNT * WINDOWS + 4 * i
        for row in range(rows):
            lanes.copy(source[max(row - CONTEXT_DISTANCE, 0)], out[first, row])
            lanes.copy(source[min(row + CONTEXT_DISTANCE, rows - 1)], out[first + 1, row])
            here, larger, smaller = source[row], out[first + 2, row], out[first + 3, row]
            for x in range(columns):
                left = here[np.uint64(max(x - CONTEXT_DISTANCE, 0))]
                right = here[np.uint64(min(x + CONTEXT_DISTANCE, columns - 1))]
                larger[x], smaller[x] = max(left, right), min(left, right)


@subroutine
def _add_margins(out: np.ndarray) -> None:
    """Blocks to the image's top, bottom and nearer side: how much of the windows was cut off."""
    _, rows, columns = out.shape
    for row in range(rows):
        for x in range(columns):
            out[0, row, x] = min(row, WIDEST_MARGIN)
            out[1, row, x] = min(rows - 1 - row, WIDEST_MARGIN)
            out[2, row, x] = min(x, columns - 1 - x, WIDEST_MARGIN)
