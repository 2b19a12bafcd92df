"""The name and version that everything we store carries."""

import json
from typing import Any

from dask_structures.errors import StructuresError
from dask_structures.io.location import Location

FORMAT_VERSION = 1
_PREFIX = "dask-structures "


def format_stamp(kind: str) -> dict[str, Any]:
    return {"format": _PREFIX + kind, "format_version": FORMAT_VERSION}


def parse_json(content: bytes | None) -> dict[str, Any]:
    """A JSON object, or an empty one for anything else."""
    try:
        parsed = json.loads(content or b"")
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def kind_of(attributes: dict[str, Any]) -> str | None:
    """Which of our things these attributes describe, if any."""
    name = str(attributes.get("format"))
    return name.removeprefix(_PREFIX) if name.startswith(_PREFIX) else None


def check_format(attributes: dict[str, Any], kind: str, place: Location) -> None:
    found = kind_of(attributes)
    if found != kind:
        instead = f", but a {found}" if found else ""
        raise StructuresError(f"{place} is not a dask-structures {kind}{instead}")
    if attributes.get("format_version") != FORMAT_VERSION:
        raise StructuresError(
            f"{place} is a {kind} of format {attributes.get('format_version')}, and this release "
            f"reads format {FORMAT_VERSION}: upgrade dask-structures"
        )
