"""The folder of an export: safe names within it, and which of its files we may replace."""

import os
import re
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unicodedata import normalize

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.files import read_if_there, write_whole
from dask_structures.io.listing import describe_all
from dask_structures.io.location import Location
from dask_structures.io.masks.base import digest
from dask_structures.io.masks.sources import without_suffix

RECORD = ".dask-structures-exports"
"""Eight bytes for each file that we wrote, from its name, size and time, and what made it."""

_LONGEST_PART = 230  # bytes, which leaves room for a hash and a suffix
_UNSAFE = re.compile(r"[\x00-\x1f\\]|:(?=:)" + r'|[:*?"<>|]' * (os.name == "nt"))
_NO_NAME = re.compile(r"(?<![^/])\.{0,2}(?![^/])")  # an empty part of a path, `.` or `..`


def file_stems(names: Sequence[str]) -> list[str]:
    """For each image, a path within the folder, less a suffix, that no other image has.

    That is the image's own stem, so that masks pair with it. Where two share one, even on a disk
    that ignores case, each keeps its suffix: `a.jpg` gives `a.jpg.png`.
    """
    stems = [_safe(without_suffix(name)) for name in names]
    for rename in (_safe, lambda name: f"{_safe(name)}~{digest(name.encode()):016x}"):
        keys = [normalize("NFC", stem).casefold() for stem in stems]
        shared = {key for key, count in Counter(keys).items() if count > 1}
        if not shared:
            break
        for index, key in enumerate(keys):
            if key in shared:
                stems[index] = rename(names[index])
    return stems


def _safe(path: str) -> str:
    path = _NO_NAME.sub("_", _UNSAFE.sub("_", path))
    if len(path.encode()) <= _LONGEST_PART:
        return path
    *folders, leaf = path.split("/")
    return "/".join([*folders, leaf.encode()[: _LONGEST_PART - 17].decode(errors="ignore")])


@contextmanager
def claim(folder: Location, files: Sequence[str], maker: str, overwrite: bool) -> Iterator[None]:
    """Check that `files` may be written, and afterwards record those that were.

    Unless told to overwrite, we replace only what the same `maker` wrote and nobody has changed.
    """
    if folder.fs.isfile(folder.path):
        raise StructuresError(f"{folder} is a file: name a folder to export into")
    recorded = np.frombuffer(read_if_there(folder / RECORD) or b"", "<u8")
    before = _signatures(folder, files, maker)
    foreign = np.flatnonzero((before != 0) & ~np.isin(before, recorded))
    if len(foreign) and not overwrite:
        more = f" and {len(foreign) - 1:,} more" if len(foreign) > 1 else ""
        raise StructuresError(
            f"{folder / files[foreign[0]]}{more} would be replaced, but is not an unchanged export "
            "of this model: choose another folder, or pass --overwrite"
        )
    try:
        yield
    finally:
        after = _signatures(folder, files, maker)
        changed = after != before
        if changed.any():
            kept = recorded[~np.isin(recorded, before[changed])]
            write_whole(folder / RECORD, np.concatenate([kept, after[changed]]).tobytes())


def _signatures(folder: Location, files: Sequence[str], maker: str) -> np.ndarray:
    """A number for each file, and 0 where there is none."""
    signatures = np.zeros(len(files), "<u8")
    folder.fs.invalidate_cache()
    if folder.fs.exists(folder.path):
        index = 0
        for name, size, version in describe_all(folder, list(files)):
            index = files.index(name, index)
            if size or version:
                signatures[index] = digest(f"{maker} {name} {size} {version}".encode())
    return signatures


@contextmanager
def local_file(file: Location) -> Iterator[Path]:
    """A path to write to. It becomes `file` only once it is whole."""
    if not file.is_local:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch, "export")
            file.fs.makedirs(file.parent.path, exist_ok=True)
            file.fs.put_file(str(Path(scratch, "export")), file.path)
        return
    partial = Path(file.path).with_name(f".{uuid.uuid4().hex}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield partial
        partial.replace(file.path)
    finally:
        partial.unlink(missing_ok=True)
