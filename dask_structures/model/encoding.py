"""Which class each mask value, colour or region name stands for."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, groupby

from dask_structures.errors import StructuresError
from dask_structures.model.encoding_options import IGNORE, EncodingOptions
from dask_structures.model.marks import BIT, BYTES, OUTSIDE, UNNAMED, Mark, MaskSurvey
from dask_structures.model.stages import UNLABELLED, register_stage

__all__ = ["Encoding", "EncodingOptions", "MaskSurvey", "settle_encoding"]

BACKGROUND = "background"


@register_stage("encoding")
@dataclass(frozen=True)
class Encoding:
    classes: tuple[str, ...]
    table: dict[str, int] = field(default_factory=dict)
    """From values, colours and region names to class ids or `UNLABELLED`. Besides these, 255 is
    ignored unless colours are mapped, and a region belongs to the class of its own name."""
    outside: int | None = None
    """The class of whatever lies in no region, once that is settled."""
    palette: dict[str, str] = field(default_factory=dict)
    """The colour that each index had in the training masks."""
    attribute: str | None = None
    complete_layer: bool = False
    palette_ids: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(self.classes))  # JSON gives a list

    @classmethod
    def of_ids(cls, classes: tuple[str, ...]) -> "Encoding":
        """The encoding of masks that hold the class ids themselves."""
        return cls(classes, {str(index): index for index in range(len(classes))})

    @cached_property
    def by_colour(self) -> bool:
        return any(key.startswith("#") for key in self.table)

    def class_of(self, mark: Mark, file: str) -> int:
        """The class id of a mark in `file`, or `UNLABELLED`."""
        found = self._look_up(mark)
        if found is None:
            names = ", ".join(self.classes)
            cure = "--outside CLASS or --outside ignore"
            if mark.kind != "outside":
                key = self._key(mark)
                cure = f"--classes 'CLASS={key},...' or leave it out with --ignore '{key}'"
                if key.isdecimal() and int(key) < len(self.classes):
                    cure = f"--classes {','.join(self.classes)} for class ids, or {cure}"
            raise StructuresError(f"{file}: {mark} is none of the classes ({names}): use {cure}")
        return found

    def check(self, survey: MaskSurvey) -> None:
        """Stop at a new mark, or one whose meaning is in doubt given all the other masks."""
        if not (self.by_colour or self.palette_ids):
            _check_palettes(survey, self.palette)
        seen = {mark: self.class_of(mark, file) for mark, file in sorted(survey.examples.items())}
        numbers = {mark.text for mark in survey.marks("value", "index")}
        white = BYTES[255]
        unsaid = white in seen and "255" not in self.table and not self.by_colour
        if unsaid and numbers <= {"0", "255"}:
            first, second = self.classes[:2]
            raise StructuresError(
                f"{survey.examples[white]}: the masks hold only 0 and 255, so 255 may be a class "
                f"or 'ignore': say which, with --classes {first}=0,{second}=255 or --ignore 255"
            )
        if BIT in seen and {"1", "255"} <= numbers and seen[BIT] != seen.get(white, seen[BIT]):
            raise StructuresError(
                f"{survey.examples[BIT]}: its white may mean 1 or 255, as other masks hold both: "
                "save it with 8 bits"
            )
        if OUTSIDE in seen and self.outside is None and BACKGROUND not in self.classes:
            for mark in survey.marks("region"):
                if seen[mark] == seen[OUTSIDE]:
                    raise StructuresError(
                        f"{survey.examples[mark]}: {self.classes[0]!r} is drawn as regions, so the "
                        "rest is in doubt: use --outside CLASS or --outside ignore"
                    )

    def reused(self, options: EncodingOptions) -> "Encoding":
        """The same classes, for other masks. Follow with `check` once those are surveyed."""
        table, palette = dict(self.table), self.palette
        ids = {name: index for index, name in enumerate(self.classes)}
        if options.classes:
            unnamed = all(name.isdecimal() for name in self.classes)
            if unnamed and len(options.classes) == len(ids) and not ids.keys() & options.classes:
                ids = {name: index for index, name in enumerate(options.classes)}
            binary = len(options.classes) == 2 and self.table.keys() == {"0", "255"}
            members = options.members or _in_order(options.classes, options.ignore, binary)
            table = {key: _id_of(name, ids) for key, name in members}
            palette = {}
        return Encoding(
            self.classes,
            table | dict.fromkeys(options.ignore, UNLABELLED),
            self.outside if options.outside is None else _outside_id(options.outside, ids),
            palette,
            options.attribute or self.attribute,
            options.complete_layer or self.complete_layer,
            options.palette_ids or self.palette_ids,
        )

    def describe(self) -> str:
        """One line, such as `natural = 0-4, 6; man-made = 5; ignored = 7, 255`."""
        table = dict(self.table)
        if not self.by_colour and any(key.isdecimal() for key in table):
            table.setdefault("255", UNLABELLED)
        parts = []
        for index, name in [*enumerate(self.classes), (UNLABELLED, "ignored")]:
            members = _with_ranges([key for key in table if table[key] == index])
            if index == self.outside:
                members.append("outside the regions")
            if members:
                parts.append(f"{'class ' * name.isdecimal()}{name} = {', '.join(members)}")
        return "; ".join(parts)

    def _key(self, mark: Mark) -> str:
        if mark == BIT:
            return "255" if "1" not in self.table and "255" in self.table else "1"
        return mark.colour if mark.kind == "index" and self.by_colour else mark.text

    def _look_up(self, mark: Mark) -> int | None:
        if mark.kind == "beyond":
            return self._look_up(OUTSIDE) if self.complete_layer else UNLABELLED
        if mark.kind == "outside":
            return self._outside(mark.text)
        key = self._key(mark)
        if key in self.table:
            return self.table[key]
        if mark.kind == "region":
            if key in self.classes:
                return self.classes.index(key)
            return 1 if mark == UNNAMED and len(self.classes) == 2 else None
        return UNLABELLED if mark.kind == "void" or (key == "255" and not self.by_colour) else None

    def _outside(self, named: str) -> int | None:
        if named and self.outside != UNLABELLED:
            found = self._look_up(Mark("region", named))
            return self.outside if found is None else found
        if self.outside is not None:
            return self.outside
        if BACKGROUND in self.classes:
            return self.classes.index(BACKGROUND)
        return 0 if len(self.classes) == 2 else None


def settle_encoding(
    survey: MaskSurvey, options: EncodingOptions, default_classes: tuple[str, ...] = ()
) -> Encoding:
    """Decide what training masks mean. `default_classes` names ids, if there are just so many."""
    by_colour = any(key.startswith("#") for key, _ in options.members)
    if not (by_colour or options.palette_ids):
        _check_palettes(survey, {})
    names, members = list(options.classes), list(options.members)
    if not members:
        members = _numbered_members(survey, options, default_classes)
        names = names or [name for _, name in members]
    taken = {key for key, _ in members} | set(options.ignore)
    regions = [mark.text for mark in survey.marks("region") if mark.text not in taken]
    if not options.classes:
        new = [name for name in regions if name not in names]
        if names and new:
            raise StructuresError(
                f"{survey.examples[Mark('region', new[0])]}: other masks hold numbers, so the "
                f"region name {new[0]!r} needs one: list the names in order of id with --classes"
            )
        names += new
        _check_spelling(names, survey)
    elif UNNAMED.text in regions and UNNAMED.text not in names and len(names) <= 2:
        members.append((UNNAMED.text, names[-1]))
    members += [(name, name) for name in regions if name in names]

    outside = options.outside
    if outside is None and survey.marks("outside", *["beyond"] * options.complete_layer):
        marks = {mark.text for mark in survey.marks("region")}
        outside = _default_outside(survey, names, {name for key, name in members if key in marks})
    if outside not in (None, IGNORE) and not (options.classes and outside in names):
        names = [str(outside), *(name for name in names if name != outside)]
    if len(names) > UNLABELLED:
        raise StructuresError(f"{len(names)} classes are too many: group them with --classes")

    ids = {name: index for index, name in enumerate(names)}
    encoding = Encoding(
        tuple(names),
        {key: ids[name] for key, name in members} | dict.fromkeys(options.ignore, UNLABELLED),
        None if outside is None else _outside_id(outside, ids),
        attribute=options.attribute,
        complete_layer=options.complete_layer,
        palette_ids=options.palette_ids,
    )
    _check_examples(encoding, survey)
    encoding.check(survey)
    if by_colour:
        return encoding
    return replace(encoding, palette={mark.text: mark.colour for mark in survey.marks("index")})


def _numbered_members(
    survey: MaskSurvey, options: EncodingOptions, default_classes: tuple[str, ...]
) -> list[tuple[str, str]]:
    """Each class id with its name, where the user has mapped nothing."""
    if colours := [mark for mark in survey.marks("colour") if mark.text not in options.ignore]:
        listed = ", ".join(mark.text for mark in colours[:8]) + ", ..." * (len(colours) > 8)
        raise StructuresError(
            f"{survey.examples[colours[0]]}: the masks are in colour ({listed}): name each one, "
            f"as in --classes 'road={colours[0].text},...'"
        )
    files = {mark.text: survey.examples[mark] for mark in survey.marks("value", "index")}
    if BIT in survey.examples:
        white = "255" if files.keys() - {"0"} == {"255"} else "1"
        files.setdefault(white, survey.examples[BIT])
    values = sorted(int(key) for key in files if key not in options.ignore)
    if not values:
        return []
    binary = values == [0, 255] and len(options.classes) in (0, 2)
    if options.classes:
        return _in_order(options.classes, options.ignore, binary)
    if not binary:
        values = [value for value in values if value != 255]
    numbers = tuple(str(value) for value in values)
    members = _in_order(numbers, options.ignore, binary)
    for key, number in members:
        if key != number:
            raise StructuresError(
                f"{files[number]}: it holds the value {number}, but class {key} has no examples: "
                f"map the values ({', '.join(_with_ranges(list(files)))}), as in "
                f"--classes a={numbers[0]},b={numbers[-1]}"
            )
    if len(default_classes) == len(numbers) and numbers[:1] == ("0",):
        return list(zip(numbers, default_classes, strict=True))
    return [("0", "0"), ("255", "1")] if binary else members


def _in_order(
    names: tuple[str, ...], ignore: tuple[str, ...], binary: bool
) -> list[tuple[str, str]]:
    keys = ("0", "255") if binary else (key for key in map(str, count()) if key not in ignore)
    return list(zip(keys, names, strict=False))


def _default_outside(survey: MaskSurvey, names: list[str], drawn: set[str]) -> str:
    named = [mark.text for mark in survey.marks("outside") if mark.text]
    if BACKGROUND in names:
        return BACKGROUND
    if names and names[0] not in drawn:
        return names[0]
    return named[0] if named else BACKGROUND


def _id_of(name: str, ids: dict[str, int]) -> int:
    if name not in ids:
        raise StructuresError(f"the model has no class {name!r}, only {', '.join(ids)}")
    return ids[name]


def _outside_id(name: str, ids: dict[str, int]) -> int:
    return UNLABELLED if name == IGNORE else _id_of(name, ids)


def _check_palettes(survey: MaskSurvey, known: dict[str, str]) -> None:
    """Programs that shrink PNG files renumber their colours, and then an index means nothing."""
    colours = {index: (colour, "the training masks") for index, colour in known.items()}
    for mark in survey.marks("index"):
        file = survey.examples[mark]
        colour, other = colours.setdefault(mark.text, (mark.colour, file))
        if colour != mark.colour:
            raise StructuresError(
                f"{file}: {mark} has the colour {colour} in {other}: name the colours, as in "
                f"--classes 'road={mark.colour},...', or pass --palette-ids if indices are ids"
            )


def _check_spelling(names: list[str], survey: MaskSurvey) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(name.casefold(), name)
        if other != name:
            raise StructuresError(
                f"{survey.examples[Mark('region', name)]}: regions are named both {name!r} and "
                f"{other!r}: join them with --classes '{name}={name}+{other},...'"
            )


def _check_examples(encoding: Encoding, survey: MaskSurvey) -> None:
    found = {encoding.class_of(mark, file) for mark, file in sorted(survey.examples.items())}
    where = f"the masks ({min(survey.examples.values(), default='none')} and the rest)"
    notes = "".join(f"; {note}" for note in survey.notes())
    if found <= {UNLABELLED}:
        raise StructuresError(f"{where} label nothing{notes}")
    for index, name in enumerate(encoding.classes):
        if index not in found:
            cure = "add some, or change --classes" + " or --outside" * (OUTSIDE in survey.examples)
            raise StructuresError(f"class {name!r} has no examples in {where}: {cure}{notes}")
    if len(encoding.classes) < 2:
        cure = "add examples of another"
        if survey.marks("beyond"):
            cure += ", or pass --complete-layer if all the rest of the scenes is background"
        raise StructuresError(
            f"{where} hold only class {encoding.classes[0]!r}, and a second class has no "
            f"examples: {cure}{notes}"
        )


def _with_ranges(keys: list[str]) -> list[str]:
    numbers = sorted(int(key) for key in keys if key.isdecimal())
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return spans + [key for key in keys if not key.isdecimal()]
