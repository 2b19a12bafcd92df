"""A model on disk: `model.json`, beside the one file of arrays that it names."""

import io
import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from dask_structures.errors import StructuresError
from dask_structures.io.files import is_vacant, names_in, read_if_there, remove, write_whole
from dask_structures.io.formats import check_format, format_stamp, parse_json
from dask_structures.io.location import Location
from dask_structures.model import presets  # noqa: F401  (registers the built-in stages)
from dask_structures.model.model import Model
from dask_structures.model.serial import decode, encode, fingerprint

SHIPPED = Path(__file__).parents[1] / "shipped"
_DESCRIPTION = "model.json"
_ARRAYS = re.compile(r"arrays-[0-9a-f]{16}\.npz")


def model_id(model: Model) -> str:
    """The same for any two models that label alike, wherever they were trained."""
    return fingerprint(replace(model, provenance={}))


def shipped_models() -> list[str]:
    return sorted(file.parent.name for file in SHIPPED.glob(f"*/{_DESCRIPTION}"))


def holds_model(folder: Location) -> bool:
    return folder.fs.isfile((folder / _DESCRIPTION).path)


def check_destination(folder: Location, overwrite: bool) -> None:
    """Refuse to write over another's files, or over a model unless asked to."""
    if holds_model(folder):
        _read_description(folder)
        if not overwrite:
            raise StructuresError(f"{folder} already holds a model: pass --overwrite to replace it")
    elif not is_vacant(folder) and not all(map(_ARRAYS.fullmatch, names_in(folder) or [""])):
        raise StructuresError(f"{folder} exists and is not a model: choose another path")


def write_model(model: Model, folder: Location, overwrite: bool = False) -> None:
    same = holds_model(folder) and _read_description(folder).get("id") == model_id(model)
    check_destination(folder, overwrite or same)
    arrays: dict[str, np.ndarray] = {}
    stages = encode(model, arrays)
    packed, name = io.BytesIO(), f"arrays-{fingerprint(arrays)}.npz"
    np.savez(packed, allow_pickle=False, **arrays)
    write_whole(folder / name, packed.getvalue())
    description = {**format_stamp("model"), "id": model_id(model), "arrays": name, "model": stages}
    write_whole(folder / _DESCRIPTION, (json.dumps(description, indent=1) + "\n").encode())
    for other in names_in(folder):
        if other != name and _ARRAYS.fullmatch(other):
            remove(folder / other)


def read_model(folder: Location) -> Model:
    description = _read_description(folder)
    try:
        if not _ARRAYS.fullmatch(description["arrays"]):
            raise ValueError("it names a file that is not its own")
        file = folder / description["arrays"]
        with np.load(io.BytesIO(file.fs.cat_file(file.path)), allow_pickle=False) as arrays:
            model = decode(description["model"], arrays)
        # The kernels trust the arrays' shapes.
        if model_id(model) != description["id"]:
            raise ValueError("its content does not match its id")
    except StructuresError:
        raise
    except (
        KeyError,
        TypeError,
        ValueError,
        EOFError,
        FileNotFoundError,
        zipfile.BadZipFile,
    ) as error:
        raise StructuresError(f"the model in {folder} is damaged: {error}") from None
    return model


def _read_description(folder: Location) -> dict:
    content = read_if_there(folder / _DESCRIPTION)
    if content is None:
        raise StructuresError(
            f"there is no model at {folder}; the shipped ones are {', '.join(shipped_models())}"
        )
    description = parse_json(content)
    check_format(description, "model", folder)
    return description
