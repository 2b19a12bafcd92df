"""What jobs read images from, and the commonest kind: files."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dask_structures.errors import BadImage, StructuresError
from dask_structures.io.images import ImageReader, Selection, read_images
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask


@dataclass(frozen=True, eq=False)
class Images(ABC):
    """Named images, sorted by name. A few of them are small enough to send to a task."""

    root: Location | None
    """None for arrays in memory."""
    names: list[str]
    sizes: np.ndarray
    """Bytes to read for each."""
    stamps: np.ndarray
    """A uint64 each, which changes when the image may have."""
    selection: Selection

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indices: np.ndarray) -> Self:
        """The images at these ascending positions."""
        names = [self.names[index] for index in indices.tolist()]
        return replace(self, names=names, sizes=self.sizes[indices], stamps=self.stamps[indices])

    @abstractmethod
    def readers(self) -> Iterator[ImageReader | BadImage]:
        """For each image in order, a reader that lasts until the next, or why there is none."""

    def own_masks(self) -> list[Mask | None] | None:
        """The masks that are stored with the images, if any are."""
        return None

    def check_visible(self) -> None:
        """On a worker without the source, every file would otherwise count as missing."""
        root = self.root
        if root is not None and root.is_local and not root.fs.exists(root.path):
            raise StructuresError(
                f"a worker cannot see {root}: use a path that all machines share, or a URL"
            )


@dataclass(frozen=True, eq=False)
class Files(Images):
    root: Location

    def readers(self) -> Iterator[ImageReader | BadImage]:
        return read_images(self.root, self.names, self.sizes.tolist(), self.selection)
