"""`JOB.toml`: what `retrain` trains on, how, and what a model must score to be promoted."""

import difflib
import json
import math
import os
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dask_structures.errors import StructuresError
from dask_structures.io.location import Location
from dask_structures.io.reading import Selection
from dask_structures.model.encoding_options import EncodingOptions

METRICS = ("mean_iou", "mean_recall", "accuracy", "average_precision")
CLASS_FIGURES = ("recall", "precision", "iou")


@dataclass(frozen=True)
class Gate:
    metric: str = "mean_iou"
    tolerance: float = 0.01
    """How far a candidate may score below the best earlier version."""
    floors: dict[str, dict[str, float]] = field(default_factory=dict)
    """The least recall, precision or IoU, by class name."""
    min_skill: float = 0.2
    """0 is guessing and 1 no mistake. Where classes tend to lie in the frame can give 0.1."""
    max_unreadable: float = 0.02
    """The share of labelled images that may fail."""
    max_vanished: float = 0.3
    """The share of the current version's labelled images that may be gone."""


class Labelled(NamedTuple):
    images: Location
    masks: Location | None
    """None for a corpus that was ingested with its masks."""


@dataclass(frozen=True)
class RetrainJob:
    data: Labelled
    holdout: Labelled | float
    """A set of its own, or a share of `data`."""
    encoding: EncodingOptions
    selection: Selection
    train: dict[str, Any]
    """The keys of `[train]` that were given."""
    gate: Gate


class _Kind(NamedTuple):
    wanted: str
    fits: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_list(value: Any, fits: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and bool(value) and all(map(fits, value))


def _is_marks(value: Any) -> bool:
    return type(value) in (int, str) or _is_list(value, lambda mark: type(mark) in (int, str))


def _is_classes(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_marks, value.values()))
    return isinstance(value, str) or _is_list(value, _TEXT.fits)


_TEXT = _Kind("text in quotes", lambda value: isinstance(value, str))
# In double quotes, the \t of data\train is a tab.
_PATH = _Kind(
    "a path or URL in quotes, with / between folders",
    lambda value: isinstance(value, str) and min(value, default="") >= " ",
)
_FLAG = _Kind("true or false", lambda value: isinstance(value, bool))
_COUNT = _Kind("a whole number from 1", lambda value: type(value) is int and value > 0)
_SHARE = _Kind("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)
_OPTIONS = _Kind("a table", lambda value: isinstance(value, dict))
_ANY_NAME = "*"

_SCHEMA: dict[str, Any] = {
    "registry": _PATH,
    "data": {
        "images": _PATH,
        "masks": _PATH,
        "classes": _Kind("a list of names, or a table of each one's mask values", _is_classes),
        "ignore": _Kind("mask values, colours or region names", _is_marks),
        "outside": _TEXT,
        "attribute": _TEXT,
        "complete_layer": _FLAG,
        "palette_ids": _FLAG,
        "bands": _Kind("a list of band numbers", lambda value: _is_list(value, _COUNT.fits)),
        "page": _COUNT,
    },
    "holdout": {
        "share": _Kind("a number between 0 and 1", lambda v: _is_number(v) and 0 < v < 1),
        "images": _PATH,
        "masks": _PATH,
    },
    "train": {
        "preset": _TEXT,
        "overhead": _FLAG,
        "longest_side": _COUNT,
        "intensity_range": _Kind("[LOW, HIGH]", lambda v: _is_list(v, _is_number) and len(v) == 2),
        "priors": _Kind(
            '"learned", "equal" or a list of weights',
            lambda value: value in ("learned", "equal") or _is_list(value, _is_number),
        ),
        "seed": _Kind("a whole number from 0", lambda value: type(value) is int and value >= 0),
        "note": _TEXT,
    },
    "gate": {
        "metric": _Kind(f"one of {', '.join(METRICS)}", lambda value: value in METRICS),
        "tolerance": _SHARE,
        "floors": {_ANY_NAME: dict.fromkeys(CLASS_FIGURES, _SHARE)},
        "min_skill": _SHARE,
        "max_unreadable": _SHARE,
        "max_vanished": _SHARE,
    },
    "source_options": _OPTIONS,
    "store_options": _OPTIONS,
}


class JobFile:
    """A parsed file, whose registry can be known even if the rest is wrong.

    Messages never quote a value, which may be a secret. Given options override the file's.
    """

    def __init__(
        self, file: Location, source_options: dict[str, Any], store_options: dict[str, Any]
    ) -> None:
        self.file, self._document = file, _parse(file)
        self._given = {"source_options": source_options, "store_options": store_options}

    def registry(self) -> Location:
        if "registry" not in self._document:
            self._check(self._document, _SCHEMA)
            raise self._error('it names no registry: begin it with registry = "FOLDER"')
        needed = self._document.keys() & {"registry", "store_options"}
        self._check({key: self._document[key] for key in needed}, _SCHEMA)
        return self._place(self._document["registry"], "store_options")

    def job(self) -> RetrainJob:
        self._check(self._document, _SCHEMA)
        data, holdout, train, gate = (
            self._document.get(table, {}) for table in ("data", "holdout", "train", "gate")
        )
        if "share" in holdout and len(holdout) > 1:
            raise self._error("give holdout.share or holdout.images, not both")
        said = {key: data[key] for key in data.keys() - {"images", "masks", "bands", "page"}}
        try:
            encoding = EncodingOptions.parse(**said)
            selection = Selection(data.get("bands"), data.get("page"))
        except StructuresError as error:
            raise self._error(f"in [data], {error}") from None
        is_own_set = holdout.keys() & {"images", "masks"}
        return RetrainJob(
            self._labelled("data"),
            self._labelled("holdout") if is_own_set else holdout.get("share", 0.2),
            encoding,
            selection,
            train,
            Gate(**gate),
        )

    def _labelled(self, name: str) -> Labelled:
        table = self._document.get(name, {})
        if "images" not in table:
            raise self._error(f'{name}.images is missing: add images = "FOLDER" under [{name}]')
        masks = self._place(table["masks"], "source_options") if "masks" in table else None
        return Labelled(self._place(table["images"], "source_options"), masks)

    def _place(self, text: str, side: str) -> Location:
        if "://" not in text:
            text = os.path.join(self.file.parent.path, os.path.expanduser(text.replace("\\", "/")))
        return Location.of(text, self._document.get(side, {}) | self._given[side])

    def _check(self, table: dict[str, Any], schema: dict[str, Any], prefix: str = "") -> None:
        for key, value in table.items():
            kind = schema.get(key, schema.get(_ANY_NAME))
            if kind is None:
                raise self._error(f"unknown key {prefix}{key}: {_advice(key, schema)}")
            if isinstance(kind, _Kind):
                if not kind.fits(value):
                    raise self._error(f"{prefix}{key} must be {kind.wanted}")
            elif isinstance(value, dict):
                self._check(value, kind, f"{prefix}{key}.")
            else:
                keys = "class names" if _ANY_NAME in kind else ", ".join(kind)
                raise self._error(f"{prefix}{key} must be a table of {keys}")

    def _error(self, problem: str) -> StructuresError:
        return StructuresError(f"{self.file}: {problem}")


def _parse(file: Location) -> dict[str, Any]:
    if not file.is_local or not os.path.isfile(file.path):
        raise StructuresError(f"there is no job file at {file}: name a TOML file on this machine")
    content = file.fs.cat_file(file.path)
    try:
        return tomllib.loads(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError:
        raise StructuresError(f"{file} is not Unicode text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = "; in paths, write / for \\" * (b"\\" in content)
        raise StructuresError(f"{file} is not valid TOML: {error}{hint}") from None


def _advice(key: str, schema: dict[str, Any]) -> str:
    homes = [name for name, keys in _SCHEMA.items() if isinstance(keys, dict) and key in keys]
    if homes or key == "registry":
        return f"it belongs under [{homes[0]}]" if homes else "it belongs above the first table"
    close = difflib.get_close_matches(key.lower(), schema, 1)
    return f"did you mean {close[0]}?" if close else f"the keys here are {', '.join(schema)}"
