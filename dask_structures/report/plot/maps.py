"""One image's labels: over the image, as probabilities, or alone.

`labels` is an image's Dataset, or a part of it cut with `sel` or `isel`. The axes count the
original's pixels, and only as much is read as a screen can show.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.exports.labelled import background
from dask_structures.io.exports.pictures import fitted, shown_pixels
from dask_structures.io.images import ArrayReader, ImageReader, Selection
from dask_structures.io.location import Location
from dask_structures.io.opening import as_place, open_source
from dask_structures.io.resampling import cropped
from dask_structures.io.stacks import single_image
from dask_structures.jobs import gallery
from dask_structures.model.grid import Grid, Window
from dask_structures.model.threshold import class_of_interest
from dask_structures.report.plot import style

if TYPE_CHECKING:
    import xarray as xr

_SIDE = 1600
_LEVELS = np.linspace(0, 1, 256)
# Clear where the class is unlikely, so that the image shows.
_HEAT = ListedColormap(colormaps["YlOrRd"](0.15 + 0.75 * _LEVELS, alpha=0.72 * _LEVELS**0.6))


def overlay(image: Any, labels: "xr.Dataset", *, ax: Axes | None = None) -> Axes:
    """Tint and outline each class but the background. `image` is an array or a file."""
    sites = _Sites.of(labels)
    pixels, label = sites.pixels(image), sites.labels["label"].values
    ax = sites.show(ax, gallery.overlaid(pixels, label, sites.classes, sites.grid))
    tinted = [c for c in sites.present(label) if c != background(sites.classes)]
    style.class_key(ax, sites.classes, tinted)
    return ax


def posterior(
    image: Any, labels: "xr.Dataset", class_name: str | int | None = None, *, ax: Axes | None = None
) -> Axes:
    """A class's probability, over the image in grey. Of two classes, the second is meant."""
    sites = _Sites.of(labels)
    if "probability" not in labels:
        raise StructuresError("these labels have no probabilities: pass probabilities=True")
    chosen = class_of_interest(sites.classes, class_name)
    pixels = sites.pixels(image)
    ax = sites.show(ax, gallery.grey(pixels), cmap="gray", vmin=0, vmax=255)
    probability = sites.labels["probability"].isel(category=chosen).values
    heat = ax.imshow(probability, _HEAT, vmin=0, vmax=1, **sites.site_placing)
    ax.set(**sites.limits)
    name = style.literal(sites.classes[chosen])
    bar = ax.figure.colorbar(
        heat, ax.inset_axes((1.02, 0, 0.03, 1)), label=f"probability of {name}"
    )
    bar.outline.set_visible(False)
    return ax


def class_map(labels: "xr.Dataset", *, ax: Axes | None = None) -> Axes:
    """Each site in its class's colour, such as the four classes of the `local` model."""
    sites = _Sites.of(labels)
    label = sites.labels["label"].values
    ax = sites.show(ax, gallery.class_map(label, len(sites.classes)), **sites.site_placing)
    style.class_key(ax, sites.classes, sites.present(label))
    return ax


class _Span(NamedTuple):
    """Where sites lie along an axis, in pixels. The last may be part-filled."""

    start: float
    step: float
    stop: float

    @classmethod
    def of(cls, centres: np.ndarray, length: int) -> "_Span":
        middles, count = centres + 0.5, len(centres)
        if count:
            # The spacing of one or two says nothing, unless they are all that there are.
            step = middles[1] - middles[0] if count > 2 else 2 * middles[0]
            start = middles[0] - step / 2
            stop = 2 * middles[-1] - start - step * (count - 1)
            if step > 0 and (count > 2 or abs(stop - length) < 0.5):
                return cls(max(start, 0), step, min(stop, length))
        raise StructuresError("a part of an image needs three sites or more each way, in order")


class _Sites(NamedTuple):
    labels: "xr.Dataset"
    """Thinned to what a screen can show."""
    down: _Span
    across: _Span

    @classmethod
    def of(cls, labels: "xr.Dataset") -> "_Sites":
        if "label" not in getattr(labels, "data_vars", ()) or labels["label"].dims != ("y", "x"):
            raise StructuresError("expected one image's labels, as in store['a.jpg'] or predict(a)")
        stride = -(-max(labels["label"].shape) // _SIDE)
        down = _Span.of(labels["y"].values, labels.attrs["height"])
        across = _Span.of(labels["x"].values, labels.attrs["width"])
        thinned = labels.isel(y=slice(None, None, stride), x=slice(None, None, stride))
        return cls(thinned, *(span._replace(step=span.step * stride) for span in (down, across)))

    @property
    def classes(self) -> list[str]:
        return self.labels["category"].values.tolist()

    @property
    def grid(self) -> Grid:
        """With the same proportions, on a scale fine enough to place the part-filled sites."""
        site, shape = 1 << 12, self.labels["label"].shape
        height, width = (
            int(np.clip((stop - start) / step * site, (count - 1) * site + 1, count * site))
            for (start, step, stop), count in zip((self.down, self.across), shape, strict=True)
        )
        return Grid((height, width), (height, width), site)

    @property
    def limits(self) -> dict[str, Any]:
        down, across = self.down, self.across
        return {
            "xlim": (across.start - 0.5, across.stop - 0.5),
            "ylim": (down.stop - 0.5, down.start - 0.5),
        }

    @property
    def site_placing(self) -> dict[str, Any]:
        """For `imshow` of a value per site. The limits cut the part-filled ones short."""
        (top, tall, _), (left, wide, _) = self.down, self.across
        rows, columns = self.labels["label"].shape
        edges = np.array([left, left + wide * columns, top + tall * rows, top])
        return {"extent": tuple(edges - 0.5)}

    def present(self, label: np.ndarray) -> list[int]:
        count = len(self.classes)
        return style.commonest(np.bincount(label.ravel(), minlength=count)[:count])

    def show(self, ax: Axes | None, picture: np.ndarray, **options: Any) -> Axes:
        (left, right), (bottom, top) = self.limits.values()
        width, height = style.picture_size((bottom - top, right - left))
        ax = style.axes_or_new(ax, width, height + 0.35)
        options.setdefault("extent", (left, right, bottom, top))
        ax.imshow(picture, **options)
        ax.set(**self.limits)
        ax.set_axis_off()
        return ax

    def pixels(self, image: Any) -> np.ndarray:
        """uint8, of the part of the image that the sites cover."""
        place = None if hasattr(image, "getexif") else as_place(image)
        if not isinstance(place, Location):
            return self._read(single_image(image))
        found = open_source(place, Selection())
        if len(found) != 1:
            raise StructuresError(f"{place} holds {len(found):,} images, not one")
        readers = found.readers()  # a reader lasts only as long as this does
        reader = next(readers)
        if isinstance(reader, BadImage):
            raise StructuresError(f"{place}: {reader}")
        return self._read(reader)

    def _read(self, reader: ImageReader) -> np.ndarray:
        own = self.labels.attrs["height"], self.labels.attrs["width"]
        if reader.header.size != own:
            raise StructuresError(
                "the image is {1} x {0} pixels, but the labels are of one of {3} x {2}".format(
                    *reader.header.size, *own
                )
            )
        start, _, stop = np.array([self.down, self.across]).T
        size = fitted(own, round(_SIDE * max(own) / (stop - start).max()))
        start, stop = (np.round(edge * size / own).astype(int) for edge in (start, stop))
        window = Window(*start.tolist(), *np.maximum(stop - start, 1).tolist())
        if reader.header.windowed:
            pixels, valid = reader.read(size, window)
        else:
            pixels, valid = cropped(reader.read(size), window)
        if valid is not None:
            pixels = np.ma.array(pixels, mask=np.broadcast_to(~valid.T, pixels.T.shape).T)
        return shown_pixels(ArrayReader(pixels), window[2:], window[2:])
