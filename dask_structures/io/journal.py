"""Numbered JSON entries that are only ever added. Of two writers of one number, one wins."""

import json
import os
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dask_structures.errors import StructuresError
from dask_structures.io.files import names_in, read_if_there
from dask_structures.io.formats import parse_json
from dask_structures.io.location import Location


@dataclass(frozen=True)
class Journal:
    """It takes no lock, so a killed writer leaves nothing to clear."""

    folder: Location

    def entries(self) -> list[dict[str, Any]]:
        count = max((int(name) for name in names_in(self.folder) if name.isdecimal()), default=0)
        with ThreadPoolExecutor(16) as pool:
            return list(pool.map(self._read, range(1, count + 1)))

    def add(self, number: int, entry: dict[str, Any]) -> bool:
        """Write a whole entry, unless another has this number already."""
        file, content = self._file(number), json.dumps(entry, indent=1).encode()
        try:
            if file.is_local:
                _create(Path(file.path), content)
            else:
                file.fs.makedirs(file.parent.path, exist_ok=True)
                file.fs.pipe_file(file.path, content, mode="create")
        except OSError:
            # Servers tell a loser in different ways, and a winner's reply may have been lost.
            if (found := read_if_there(file)) is None:
                raise
            return found == content
        return True

    def _file(self, number: int) -> Location:
        return self.folder / f"{number:06d}/entry.json"

    def _read(self, number: int) -> dict[str, Any]:
        entry = parse_json(read_if_there(self._file(number)))
        if not entry:
            raise StructuresError(f"{self._file(number)} is missing or damaged: restore it")
        return entry


def _create(file: Path, content: bytes) -> None:
    """A folder cannot be renamed onto a full one, even on disks without locks or hard links."""
    partial = file.parent.with_name(f".{uuid.uuid4().hex}.partial")
    partial.mkdir(parents=True)
    try:
        with open(partial / file.name, "wb") as opened:
            opened.write(content)
            opened.flush()
            os.fsync(opened.fileno())
        partial.rename(file.parent)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
