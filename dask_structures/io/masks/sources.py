"""Finding masks, and pairing them with images."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol
from unicodedata import normalize

from dask_structures.errors import StructuresError
from dask_structures.io.fetching import fetch_ahead
from dask_structures.io.images import SMALL_RASTER
from dask_structures.io.listing import IMAGE_SUFFIXES, Listing, list_files
from dask_structures.io.location import Location
from dask_structures.io.masks.base import Mask, read_json
from dask_structures.io.masks.coco import CocoMask, coco_masks
from dask_structures.io.masks.geojson import LayerMask
from dask_structures.io.masks.images import ImageMask
from dask_structures.io.masks.labelme import LabelMeMask

_REGION_SUFFIXES = (".json", ".geojson")


class MaskSource(Protocol):
    def pair(self, names: Sequence[str]) -> list[Mask | None]:
        """The mask of each of a corpus's images, or None. Give all the names at once."""


def open_masks(
    place: str | os.PathLike[str] | Location,
    attribute: str | None = None,
    storage_options: dict[str, Any] | None = None,
) -> MaskSource:
    """Open mask images or LabelMe files (a folder, a glob or one), a COCO file or a GeoJSON layer.

    `attribute` is the property that names a layer's regions.
    """
    location = Location.of(place, storage_options)
    listing = list_files(location, (*IMAGE_SUFFIXES, *_REGION_SUFFIXES))
    if not listing.names:
        raise StructuresError(f"no masks in {location}: looked for images, JSON and GeoJSON files")
    single = listing.root / listing.names[0] == location
    if single and location.name.lower().endswith(_REGION_SUFFIXES):
        document = read_json(location)
        keys = document.keys() if isinstance(document, dict) else set()
        if "annotations" in keys:
            return _Coco(location, coco_masks(document, str(location)))
        if "type" in keys:
            return _Layer(listing, attribute)
        if "shapes" not in keys:
            raise StructuresError(f"{location} is not a LabelMe, COCO or GeoJSON file")
    return _Files(listing, attribute, single)


def read_ahead(masks: Sequence[Mask]) -> Iterator[Mask]:
    """The masks in order, each with the remote files of the next already under way."""
    root = getattr(masks[0], "root", None) if masks else None
    if root is None or root.is_local:
        yield from masks
        return
    whole = {
        index: mask
        for index, mask in enumerate(masks)
        if isinstance(mask, ImageMask | LabelMeMask)
        and mask.root == root
        and mask.size <= SMALL_RASTER
    }
    files = list(whole.values())
    contents = fetch_ahead(root, [m.file for m in files], [m.size for m in files])
    for index, mask in enumerate(masks):
        yield replace(whole[index], fetching=next(contents)) if index in whole else mask


def _entry(listing: Listing, index: int) -> tuple[Location, str, int, int]:
    return listing.root, listing.names[index], listing.sizes.item(index), listing.stamps.item(index)


def without_suffix(name: str) -> str:
    head, dot, suffix = name.rpartition(".")
    return head if dot and "/" not in suffix else name


def _stem(name: str) -> str:
    return _spelled(without_suffix(name))


def _spelled(name: str) -> str:
    """With accents spelled alike on macOS and elsewhere."""
    return name if name.isascii() else normalize("NFC", name)


@dataclass(frozen=True)
class _Files:
    listing: Listing
    attribute: str | None
    single: bool

    def pair(self, names: Sequence[str]) -> list[Mask | None]:
        if self.single and len(names) == 1:
            return [self._mask(0, names[0])]
        files, root = self.listing.names, self.listing.root
        # LabelMe saves beside the images or their JPEG copies, and those are then no masks.
        drawn = {_stem(file) for file in files if file.lower().endswith(_REGION_SUFFIXES)}
        beside = drawn and any(_stem(name) in drawn or _spelled(name) in drawn for name in names)
        images = set(names) if beside else set()
        by_stem: dict[str, int] = {}
        rivals: dict[int, int] = {}
        for index, file in enumerate(files):
            if beside and (file in images or file.lower().endswith((".jpg", ".jpeg"))):
                continue
            if (first := by_stem.setdefault(_stem(file), index)) != index:
                rivals[first] = index

        masks: list[Mask | None] = []
        owners: list[str | None] = [None] * len(files)
        for name in names:
            found = by_stem.get(_spelled(name), by_stem.get(_stem(name)))
            if found is None:
                masks.append(None)
                continue
            if found in rivals:
                raise StructuresError(
                    f"{root / files[found]} and {files[rivals[found]]} could both be the mask of "
                    f"{name}: remove one"
                )
            if owners[found] is not None:
                raise StructuresError(
                    f"{root / files[found]} could be the mask of {owners[found]} or of {name}: "
                    f"name it after the whole file, as in {name}.{files[found].rpartition('.')[2]}"
                )
            owners[found] = name
            masks.append(self._mask(found, name))
        if names and not any(masks):
            layers = [file for file in files if file.lower().endswith(_REGION_SUFFIXES)]
            raise StructuresError(
                f"no mask in {root} pairs with an image: the mask of {names[0]} would be "
                f"{_stem(names[0])}.png or .json, and the first there is {files[0]}"
                + " (for COCO or GeoJSON, name the file itself)"
                * bool(layers)
            )
        return masks

    def _mask(self, index: int, image: str) -> Mask:
        file = self.listing.names[index]
        where = _entry(self.listing, index)
        if file.lower().endswith(".geojson"):
            return LayerMask(*where, self.attribute, image)
        return LabelMeMask(*where) if file.lower().endswith(".json") else ImageMask(*where)


@dataclass(frozen=True)
class _Layer:
    listing: Listing
    attribute: str | None

    def pair(self, names: Sequence[str]) -> list[Mask | None]:
        where = _entry(self.listing, 0)
        return [LayerMask(*where, self.attribute, name) for name in names]


@dataclass(frozen=True)
class _Coco:
    location: Location
    masks: list[CocoMask]

    def pair(self, names: Sequence[str]) -> list[Mask | None]:
        """Tools write paths from folders of their own choice, so one may end with the other."""
        by_leaf = defaultdict(list)
        for mask in self.masks:
            by_leaf[_stem(mask.file).rpartition("/")[2]].append(mask)
        exact = {_spelled(mask.file): mask for mask in self.masks}
        if len(exact) < len(self.masks):
            twice = next(mask for mask in self.masks if exact[_spelled(mask.file)] is not mask)
            raise StructuresError(f"{self.location} lists {twice.file} twice: merge the entries")
        paired: list[Mask | None] = [exact.get(_spelled(name)) for name in names]
        taken = {id(mask) for mask in paired}
        owners: dict[str, str] = {}
        for index, name in enumerate(names):
            if paired[index] is not None:
                continue
            found = [
                mask
                for mask in by_leaf.get(_stem(name).rpartition("/")[2], ())
                if id(mask) not in taken and _nested(_stem(mask.file), _stem(name))
            ]
            found = [mask for mask in found if _nested(mask.file, name)] or found
            if len(found) > 1:
                raise StructuresError(
                    f"{self.location}: {found[0].file} and {found[1].file} could both be {name}: "
                    "give the folder that these paths start from"
                )
            if found and (owner := owners.setdefault(found[0].file, name)) != name:
                raise StructuresError(
                    f"{self.location}: {found[0].file} could be {owner} or {name}: "
                    "give the folder that this path starts from"
                )
            paired[index] = found[0] if found else None
        if names and not any(paired):
            raise StructuresError(f"{self.location} lists none of the images, such as {names[0]}")
        return paired


def _nested(path: str, other: str) -> bool:
    return f"/{path}".endswith(f"/{other}") or other.endswith(f"/{path}")
