"""From what the user calls a source to the sorted names of its files."""

import json
import posixpath
import re
from array import array
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from fsspec.utils import glob_translate

from dask_structures.errors import StructuresError
from dask_structures.io.location import Location, as_text, split_query
from dask_structures.io.walking import Entry, describe, is_litter, raise_unless_absent, walk

RASTER_SUFFIXES = (".tif", ".tiff", ".btf", ".gtiff")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif"),
    *(".heic", ".heif", ".avif", ".pbm", ".pgm", ".ppm", ".pnm", *RASTER_SUFFIXES),
)
LIST_SUFFIXES = (".txt", ".lst", ".list")

_WILDCARD = re.compile(r"[*?[]")
_REQUESTS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Listing:
    root: Location
    names: list[str]
    """Paths below the root, with `/`, sorted."""
    sizes: np.ndarray
    """Bytes, as int64. 0 for a file that is missing or whose server does not say."""
    stamps: np.ndarray
    """A uint64 per file that changes when its content may have."""

    def __len__(self) -> int:
        return len(self.names)


def list_images(source: Location) -> Listing:
    """The images of a folder, a glob, a text file of paths, or the one image that is named."""
    listing = list_files(source, IMAGE_SUFFIXES)
    if not listing.names:
        raise StructuresError(
            f"no images in {source}: looked for JPEG, PNG, TIFF, WebP, BMP, GIF, HEIC and AVIF"
        )
    return listing


def list_files(source: Location, suffixes: Collection[str]) -> Listing:
    """Like `list_images`, for files with these lower-case suffixes, and possibly empty.

    A file that is named, alone or in a list, counts whatever its suffix.
    """
    try:
        return _list(source, tuple(suffixes))
    except StructuresError:
        raise
    except Exception as error:
        if source.is_local and not isinstance(error, OSError):
            raise
        # Each remote file system has errors of its own, for no network or no credentials.
        raise StructuresError(f"cannot list {source}: {source.explain(error)}") from None


def list_named(root: Location, names: list[str]) -> Listing:
    """The listing of just these files. A missing one has size and stamp 0."""
    return _collect(root, describe_all(root, names))


def _list(source: Location, endings: tuple[str, ...]) -> Listing:
    source.fs.invalidate_cache()
    kind = _kind(source)
    if kind == "directory":
        return _collect(source, walk(source, lambda name: name.lower().endswith(endings), None))
    if kind is None:
        return _list_matches(source, endings)
    if source.name.lower().endswith(LIST_SUFFIXES):
        return _list_paths(source)
    return list_named(source.parent, [source.name])


def _kind(place: Location) -> str | None:
    """Whether this is a "directory" or a "file". None if there is nothing of that very name."""
    fs, path = place.fs, place.path
    try:
        if "http" in fs.protocol:  # where every address that answers is a file to `info`
            fs.info(path)
            return "directory" if split_query(path)[0].endswith("/") else "file"
        return "directory" if fs.info(path)["type"] == "directory" or fs.isdir(path) else "file"
    except (FileNotFoundError, NotADirectoryError) as error:
        raise_unless_absent(error)
        return None


def _list_matches(source: Location, endings: tuple[str, ...]) -> Listing:
    """The root is the pattern's fixed part, so no name changes when files are added."""
    root, parts = source, list[str]()
    while _has_wildcard(root) and _kind(root) is None:
        parts.insert(0, root.name)
        root = root.parent
    if _kind(root) is None:
        raise StructuresError(f"{root} does not exist")
    if not _WILDCARD.search(parts[0]):
        raise StructuresError(f"{root / parts[0]} does not exist")
    pattern = "/".join(parts)
    brackets_as_written = pattern.replace("[", "[[]")
    matches = re.compile(f"{glob_translate(pattern)}|{glob_translate(brackets_as_written)}").match
    depth = None if "**" in parts else len(parts)
    entries = walk(root, lambda name: name.lower().endswith(endings) and matches(name), depth)
    return _collect(root, entries)


def _has_wildcard(place: Location) -> bool:
    return place != place.parent and bool(
        _WILDCARD.search(place.name) or _has_wildcard(place.parent)
    )


def _list_paths(file: Location) -> Listing:
    """The root is the list's folder if all lie below it, or else the deepest that holds all."""
    home, query = split_query(file.parent.url) if not file.is_local else (file.parent.url, "")
    urls, queries = set(), set()
    for line in _read_lines(file):
        url, tail = _resolve(line, home, query)
        if not is_litter(url.rpartition("/")[2]):
            urls.add(url)
            queries.add(tail)
    if not urls:
        return _collect(file.parent, [])
    if len(queries) > 1:
        raise StructuresError(
            f"{file} lists URLs with different query strings, which cannot be names: list plain "
            "URLs, and give any credentials as storage options"
        )
    if len({url.rpartition("://")[0] for url in urls}) > 1:
        raise StructuresError(f"{file} mixes file systems: make one list for each")

    shared = posixpath.commonprefix([min(urls), max(urls)])
    folder = home.removesuffix("/") + "/"
    if not shared.startswith(folder):
        folder = shared[: shared.rfind("/") + 1]
    if folder.endswith("://") and any(str(Location(url)) != url for url in urls):
        raise StructuresError(f"{file} holds logins for several servers: make one list for each")
    root = Location.of(folder + queries.pop(), file.storage_options)
    listing = list_named(root, [as_text(url[len(folder) :]) for url in urls])
    if listing.names and not listing.stamps.any():
        raise StructuresError(
            f"none of the files in {file} exists, such as {root / listing.names[0]}: "
            "its paths must be absolute or relative to its own folder"
        )
    return listing


def _read_lines(file: Location) -> list[str]:
    content = file.fs.cat_file(file.path)
    try:
        text = content.decode(json.detect_encoding(content))  # UTF-8 or, from PowerShell, UTF-16
    except UnicodeDecodeError:
        raise StructuresError(f"{file} is not Unicode text: save it as UTF-8") from None
    # Explorer's "Copy as path" adds the quotes.
    lines = (line.strip().strip('"').replace("\\", "/") for line in text.split("\n"))
    return [line for line in lines if line]


def _resolve(line: str, home: str, home_query: str) -> tuple[str, str]:
    """A line of a list as an absolute path or URL, and its query."""
    if "://" in line and not line.startswith("file://"):
        return split_query(line)
    if "://" not in home or line.startswith(("/", "~/", "file://")):
        absolute = line.startswith(("~/", "file://")) or line[1:3] == ":/"
        return Location.of(line if absolute else posixpath.join(home, line)).url, ""
    protocol, mark, folder = home.partition("://")
    return protocol + mark + posixpath.normpath(posixpath.join(folder, line)), home_query


def describe_all(root: Location, names: list[str]) -> Iterator[Entry]:
    """The entries of these files in order, leaving out folders."""
    if root.is_local:
        yield from filter(None, (describe(root, name) for name in names))
        return
    batch = 64 * _REQUESTS_AT_ONCE
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        for start in range(0, len(names), batch):
            yield from filter(None, pool.map(partial(describe, root), names[start : start + batch]))


def _collect(root: Location, entries: Iterable[Entry]) -> Listing:
    names, numbers = [], array("q")
    for name, size, version in entries:
        names.append(name)
        numbers.append(size)
        numbers.append(version)
    order = sorted(range(len(names)), key=names.__getitem__)
    sizes, versions = np.array(numbers, np.int64).reshape(-1, 2)[order].T.copy()
    # An odd multiplier, so that a change of either number alone always changes the stamp.
    stamps = sizes.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + versions.view(np.uint64)
    return Listing(root, [names[index] for index in order], sizes, stamps)
