"""A place on any file system, with the credentials that reach it and a name that hides them."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import fsspec

from dask_structures.errors import StructuresError

# Python gives the bytes of a file name that is not UTF-8 as lone surrogates, which JSON, zarr and
# Parquet refuse. Private-use characters stand in for them, and lead back to the same file.
_TO_TEXT = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_TO_SYSTEM = {text: system for system, text in _TO_TEXT.items()}

# A password may hold a slash, but `host:8000/photo@2x.png` holds no password.
_LOGIN = re.compile(r"(?<=://)(?:[^/:[]*:(?!\d*/)[^@]*@(?:[^/]*@)?|[^/]*@)")
_MARK = "\U0010fe00"
_S3_CONFIG = {"max_pool_connections": 64}  # botocore's 10 would queue overlapping reads


def as_text(name: str) -> str:
    """A file system's name in valid Unicode."""
    return name if name.isascii() else name.translate(_TO_TEXT)


def as_system(name: str) -> str:
    """The inverse of `as_text`."""
    return name if name.isascii() else name.translate(_TO_SYSTEM)


def split_query(url: str) -> tuple[str, str]:
    """A URL and its query. Off the web, a `?` without `key=value` after it is a wildcard."""
    query = re.search(r"\?.*" if url.startswith("http") else r"\?[^/=]*=.*", url)
    return (url[: query.start()], query.group()) if query else (url, "")


@dataclass(frozen=True, repr=False)
class Location:
    """An absolute local path or an fsspec URL. `str` and `repr` hold no credentials."""

    url: str
    storage_options: dict[str, Any] = field(default_factory=dict, hash=False)

    @classmethod
    def of(
        cls,
        place: "str | os.PathLike[str] | Location",
        storage_options: dict[str, Any] | None = None,
    ) -> "Location":
        if isinstance(place, Location):
            return cls(place.url, place.storage_options | (storage_options or {}))
        url = as_system(os.fspath(place)).removeprefix("file://").removeprefix("local://")
        if "://" not in url:
            url = os.path.abspath(os.path.expanduser(url)).replace(os.sep, "/")
        return cls(url, dict(storage_options or {}))

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def fs(self) -> fsspec.AbstractFileSystem:
        """The file system. Its `cat`, `get`, `put`, `copy` and `rm` expand brackets in a path:
        use `cat_file`, `pipe_file`, `rm_file` and `open`, which do not."""
        return self._resolve()[0]

    @property
    def path(self) -> str:
        """The path that `fs` takes. It may hold credentials."""
        return self.url if self.is_local else self._resolve()[1]

    @property
    def name(self) -> str:
        """The last part of the path."""
        return as_text(self._around_path()[1].rstrip("/").rpartition("/")[2])

    @property
    def parent(self) -> "Location":
        before, path, after = self._around_path()
        folder = path.rstrip("/").rpartition("/")[0]
        return Location(before + folder + after or "/", self.storage_options)

    def __truediv__(self, name: str) -> "Location":
        before, path, after = self._around_path()
        folder = path.removesuffix("/") + "/" if path else ""
        return Location(before + folder + as_system(name) + after, self.storage_options)

    def paths_below(self) -> Callable[[str], str]:
        """A function from a name to `(self / name).path`, quick enough for every file."""
        folder, _, query = (self / _MARK).path.rpartition(_MARK)
        return lambda name: folder + as_system(name) + query

    def explain(self, error: BaseException) -> str:
        """A file system's error in words that hold none of this URL's secrets."""
        if status := getattr(error, "status", None):
            return f"status {status}"
        if self.is_local or str(self) == self.url:
            return getattr(error, "strerror", None) or str(error) or type(error).__name__
        return type(error).__name__

    def __str__(self) -> str:
        if self.is_local:
            return as_text(self.url)
        return "::".join(_without_secrets(link) for link in self.url.split("::"))

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    def _around_path(self) -> tuple[str, str, str]:
        """The URL as what precedes its path, the path, and a query or the rest of a chain."""
        if self.is_local:
            return "", self.url, ""
        start = self.url.index("://") + 3
        link = self.url[:start] + self.url[start:].partition("::")[0]
        stop = len(split_query(link)[0])
        return self.url[:start], self.url[start:stop], self.url[stop:]

    def _resolve(self) -> tuple[fsspec.AbstractFileSystem, str]:
        if self.is_local:
            return fsspec.filesystem("file"), self.url
        options = dict(self.storage_options)
        if self.url.startswith(("s3://", "s3a://")):
            options["config_kwargs"] = _S3_CONFIG | options.get("config_kwargs", {})
        try:
            return fsspec.url_to_fs(self.url, **options)
        except (ImportError, ValueError) as error:
            reason = str(error).replace(self.url, str(self))
            raise StructuresError(f"cannot open {self}: {reason}") from None


def _without_secrets(url: str) -> str:
    url = split_query(url)[0]
    # Azure writes its container where others write a user.
    if url.startswith(("abfs://", "abfss://", "az://")) and not urlsplit(url).password:
        return url
    return _LOGIN.sub("", url, count=1)
