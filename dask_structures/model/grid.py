"""Where an image's sites lie in its own pixels."""

from typing import NamedTuple

import numpy as np


class Window(NamedTuple):
    """A rectangle of pixels or of sites."""

    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


class Grid(NamedTuple):
    """Square sites laid from the top left of the image as the model sees it."""

    size: tuple[int, int]
    """Height and width of the upright original."""
    working_size: tuple[int, int]
    """Height and width at the model's scale."""
    site: int
    """A site's side in working pixels."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of sites. A part-filled last one counts."""
        height, width = self.working_size
        return -(-height // self.site), -(-width // self.site)

    def edges(self, axis: int) -> np.ndarray:
        """The sites' boundaries along an axis, from 0 to the original's size."""
        working = self.working_size[axis]
        edges = np.minimum(np.arange(self.shape[axis] + 1) * self.site, working)
        return edges * self.size[axis] / working

    def centres(self, axis: int) -> np.ndarray:
        """The sites' centres along an axis, as indices of the original's pixels."""
        edges = self.edges(axis)
        return (edges[:-1] + edges[1:] - 1) / 2

    def site_of_pixel(self, axis: int) -> np.ndarray:
        """For each of the original's rows or columns, the site that holds its centre."""
        return np.searchsorted(self.edges(axis)[1:-1], np.arange(self.size[axis]) + 0.5, "right")
