"""What the user says about the meaning of masks. Light to import: the command line needs it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any
from unicodedata import normalize

from dask_structures.errors import StructuresError
from dask_structures.model.marks import colour_key

IGNORE = "ignore"
_MOST_VALUES = 65536


@dataclass(frozen=True)
class EncodingOptions:
    classes: tuple[str, ...] = ()
    """Class names, in the order of their ids."""
    members: tuple[tuple[str, str], ...] = ()
    """Pairs of a value, colour or region name, and the class that it belongs to."""
    ignore: tuple[str, ...] = ()
    outside: str | None = None
    """The class of whatever lies in no region, or `ignore`."""
    attribute: str | None = None
    """The property that names the regions of a GeoJSON layer."""
    complete_layer: bool = False
    """Whether a GeoJSON layer has every region of every scene."""
    palette_ids: bool = False
    """Whether palette indices are class ids even where the files' palettes differ."""

    @classmethod
    def parse(
        cls,
        classes: str | Iterable[str] | Mapping[str, Any] | None = None,
        ignore: Any = None,
        outside: str | None = None,
        attribute: str | None = None,
        complete_layer: bool = False,
        palette_ids: bool = False,
    ) -> "EncodingOptions":
        """Read command-line text or Python values.

        `classes` is `"natural,man-made"`, `"natural=0-4+6,man-made=5"`, a list of names, or a
        mapping from each name to a value, `range`, colour or region name, or a list of those.
        A colour is `"#3c1098"`, `"(60,16,152)"` or a tuple of three numbers.
        """
        entries = _entries(classes)
        names = tuple(name for name, _ in entries)
        members = tuple((key, name) for name, keys in entries for key in dict.fromkeys(keys))
        if isinstance(ignore, str):
            ignore = _split(ignore, ",+")
        ignored = tuple(dict.fromkeys(_keys(ignore)))
        if "" in names or len(names) > 255:
            raise StructuresError("--classes takes up to 255 names, as in natural,man-made")
        for listed in (names, (*(key for key, _ in members), *ignored)):
            for text, count in Counter(listed).items():
                if count > 1:
                    raise StructuresError(f"{text!r} is given twice in --classes and --ignore")
        return cls(names, members, ignored, outside, attribute, complete_layer, palette_ids)


def _entries(classes: Any) -> list[tuple[str, list[str]]]:
    if classes is None:
        return []
    if isinstance(classes, Mapping):
        return [(str(name), _keys(members)) for name, members in classes.items()]
    if not isinstance(classes, str):
        return [(str(name), []) for name in classes]
    entries = (entry.partition("=") for entry in _split(classes, ","))
    return [
        (name.strip(), _keys(_split(members, "+")) if equals else [])
        for name, equals, members in entries
    ]


def _split(text: str, separators: str) -> list[str]:
    """Split, though not between brackets."""
    return re.split(rf"[{separators}](?![^(]*\))", text)


def _keys(members: Any) -> list[str]:
    """Values, colours and region names, spelled as marks spell them."""
    if members is None:
        return []
    if isinstance(members, Integral):
        return [str(int(members))]
    if isinstance(members, str):
        return _text_keys(members.strip())
    if not isinstance(members, Iterable):
        raise StructuresError(f"{members!r} is not a whole number, a colour or a region's name")
    if (
        isinstance(members, tuple)
        and [isinstance(part, Integral) for part in members] == [True] * 3
    ):
        return _text_keys("({},{},{})".format(*members))
    return [key for member in members for key in _keys(member)]


def _text_keys(text: str) -> list[str]:
    if not text:
        raise StructuresError("a value is missing: write --classes natural=0-4+6,man-made=5")
    if span := re.fullmatch(r"(\d+) *- *(\d+)", text):
        values = range(int(span[1]), int(span[2]) + 1)
        if not values or values.stop > _MOST_VALUES:
            raise StructuresError(f"{text} is not a range of mask values, such as 0-4")
        return [str(value) for value in values]
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        return [colour_key(*bytes.fromhex(text[1:]))]
    if triple := re.fullmatch(r"(?:rgb)?\( *(\d+) *, *(\d+) *, *(\d+) *\)", text):
        levels = [int(level) for level in triple.groups()]
        if max(levels) > 255:
            raise StructuresError(f"{text} is not a colour: levels go up to 255")
        return [colour_key(*levels)]
    return [normalize("NFC", text)]
