"""Stages as JSON beside named arrays, and the fingerprints that follow from that form."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.model.stages import stage_class


def encode(value: Any, arrays: dict[str, np.ndarray], path: str = "") -> Any:
    """The JSON form of a stage. Its arrays go into `arrays`, under their paths."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"$array": path}
    if is_dataclass(value):
        kind = getattr(type(value), "kind", None)
        if kind is None or stage_class(kind).__qualname__ != type(value).__qualname__:
            raise StructuresError(f"decorate {type(value).__name__} with register_stage")
        settings = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        return {"$stage": kind, **encode(settings, arrays, path)}
    if isinstance(value, Mapping):
        prefix = f"{path}." if path else ""
        return {key: encode(item, arrays, f"{prefix}{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item, arrays, f"{path}.{index}") for index, item in enumerate(value)]
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise StructuresError(f"a model holds arrays, JSON and stages, but {path} is {type(value)}")


def decode(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Undo `encode`. Lists come back as tuples."""
    if isinstance(value, list):
        return tuple(decode(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return arrays[value["$array"]]
    items = {key: decode(item, arrays) for key, item in value.items() if key != "$stage"}
    return stage_class(value["$stage"])(**items) if "$stage" in value else items


def fingerprint(value: Any) -> str:
    """Sixteen hex digits that change with any setting or array of stages or JSON values."""
    arrays: dict[str, np.ndarray] = {}
    digest = hashlib.blake2b(json.dumps(encode(value, arrays)).encode(), digest_size=8)
    for array in arrays.values():
        digest.update(f"{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
