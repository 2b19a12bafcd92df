"""Whole small files, on any file system."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dask_structures.io.location import Location

_PARTIAL = ".partial"


@contextmanager
def _named_if_refused(place: Location) -> Iterator[None]:
    """An object store's refusal does not say which place, and so which credentials, it means."""
    try:
        yield
    except PermissionError as error:
        raise PermissionError(f"cannot use {place}: {place.explain(error).rstrip('.')}") from None


def write_whole(file: Location, content: bytes) -> None:
    """Write so that a reader, or a run after a crash, finds the old content or the new."""
    if not file.is_local:
        with _named_if_refused(file):
            file.fs.makedirs(file.parent.path, exist_ok=True)
            file.fs.pipe_file(file.path, content)
        return
    path = Path(file.path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{_PARTIAL}")
    try:
        partial.write_bytes(content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def read_if_there(file: Location) -> bytes | None:
    try:
        with _named_if_refused(file):
            return file.fs.cat_file(file.path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def names_in(folder: Location) -> list[str]:
    """What a folder holds now, sorted, without what an interrupted `write_whole` left."""
    folder.fs.invalidate_cache()
    try:
        with _named_if_refused(folder):
            paths = folder.fs.ls(folder.path, detail=False)
    except FileNotFoundError:
        return []
    names = (path.rstrip("/").rpartition("/")[2] for path in paths if not path.endswith("/"))
    return sorted(name for name in names if not name.endswith(_PARTIAL))


def is_vacant(place: Location) -> bool:
    """Whether there is nothing here, or only an empty folder."""
    return not place.fs.isfile(place.path) and set(names_in(place)) <= {".DS_Store"}


def remove(place: Location) -> None:
    """Delete a file or a whole folder, if it is there. Its name is never read as a pattern."""
    fs, path = place.fs, place.path
    fs.invalidate_cache()
    if place.is_local and os.path.isdir(path):
        shutil.rmtree(path)
        return
    for file in fs.find(path):
        fs.rm_file(file)
