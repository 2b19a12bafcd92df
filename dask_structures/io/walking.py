"""The files below a folder, one at a time, each with a number that changes when it does."""

import hashlib
import os
from collections.abc import Callable, Iterator
from stat import S_ISDIR
from typing import Any

from dask_structures.errors import StructuresError
from dask_structures.io.location import Location, as_system, as_text

Entry = tuple[str, int, int]
"""A file's name below the root, its size and its version. A missing file has 0 for both."""

_LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_LITTER |= {"Thumbs.db", "desktop.ini"}
# What fsspec's file systems call a checksum or, failing that, the time of the last change.
_VERSION_KEYS = ["ETag", "etag", "generation", "CRC"]
_VERSION_KEYS += ["mtime", "LastModified", "last_modified", "Last-Modified", "modify", "created"]


def is_litter(part: str) -> bool:
    """Whether a file or folder is hidden, a store, or left by an operating system."""
    return part.startswith(".") or part.endswith(".zarr") or part in _LITTER


def walk(root: Location, wanted: Callable[[str], object], depth: int | None) -> Iterator[Entry]:
    """The files whose names are `wanted`, at most `depth` levels down, in any order."""
    if root.is_local:
        yield from _walk_local(root.path, "", wanted, depth, frozenset())
        return
    fs, prefix = root.fs, root.path.rstrip("/") + "/"
    if hasattr(fs, "call_s3") and not fs.version_aware and depth is None:
        infos = _s3_objects(fs, prefix)
    else:
        infos = iter(fs.find(root.path, maxdepth=depth, detail=True).values())
    for info in infos:
        name = info["name"].removeprefix(prefix)
        if wanted(name) and not any(map(is_litter, name.split("/"))):
            yield as_text(name), *_size_and_version(info)


def describe(root: Location, name: str) -> Entry | None:
    """One file's entry, whether it exists or not. None for a folder."""
    if root.is_local:
        try:
            status = os.stat(f"{root.url}/{as_system(name)}")
        except (OSError, ValueError):
            return name, 0, 0
        return None if S_ISDIR(status.st_mode) else (name, status.st_size, status.st_mtime_ns)
    file = root / name
    try:
        info = file.fs.info(file.path)
    except FileNotFoundError as error:
        raise_unless_absent(error)
        return name, 0, 0
    return None if info["type"] == "directory" else (name, *_size_and_version(info))


def raise_unless_absent(error: OSError) -> None:
    """Over HTTP, fsspec calls every failure "not found". Raise the failure if it is another."""
    cause = error.__cause__
    is_http = type(cause).__module__.startswith("aiohttp")
    if cause and is_http and getattr(cause, "status", None) not in (404, 410):
        raise cause from None


def _walk_local(
    folder: str,
    prefix: str,
    wanted: Callable[[str], object],
    depth: int | None,
    ancestors: frozenset[tuple[int, int]],
) -> Iterator[Entry]:
    subfolders = []
    try:
        status = os.stat(folder)
        identity = status.st_dev, status.st_ino
        if identity in ancestors:
            return
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_litter(entry.name):
                    continue
                name = prefix + as_text(entry.name)
                try:
                    if entry.is_dir():
                        subfolders.append((entry.path, name + "/"))
                    elif wanted(name):
                        status = entry.stat()
                        if entry.is_file():
                            yield name, status.st_size, status.st_mtime_ns
                except OSError:  # a link to nothing, which fails with its reason when it is read
                    if wanted(name):
                        yield name, 0, 0
    except OSError as error:
        raise StructuresError(f"cannot list {as_text(folder)}: {error.strerror}") from None
    if depth != 1:
        for path, name in subfolders:
            yield from _walk_local(path, name, wanted, depth and depth - 1, ancestors | {identity})


def _s3_objects(fs: Any, prefix: str) -> Iterator[dict[str, Any]]:
    """Page by page, since `find` would hold a gigabyte for a million objects."""
    bucket, _, key = prefix.partition("/")
    page_options = dict(fs.req_kw)
    while True:
        page = fs.call_s3("list_objects_v2", Bucket=bucket, Prefix=key, **page_options)
        for item in page.get("Contents", ()):
            yield item | {"name": f"{bucket}/{item['Key']}", "size": item["Size"]}
        if not page.get("IsTruncated"):
            return
        page_options["ContinuationToken"] = page["NextContinuationToken"]


def _size_and_version(info: dict[str, Any]) -> tuple[int, int]:
    version = next((info[key] for key in _VERSION_KEYS if info.get(key)), "")
    digest = hashlib.blake2b(str(version).encode(), digest_size=8).digest()
    return info.get("size") or 0, int.from_bytes(digest, signed=True)
