"""What masks hold, before anybody has said which class it stands for."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple


class Mark(NamedTuple):
    """One thing that a mask can say of a pixel."""

    kind: str
    """One of:

    - `value`: a number, or a grey colour as its level;
    - `colour`: any other colour, as `#rrggbb`;
    - `index`: a place in a palette, with its `colour`;
    - `bit`: white in a 1-bit file, which stands for 1 or for 255;
    - `region`: inside a region of this name;
    - `outside`: in no region, with a class's name if the file gives one;
    - `beyond`: past the area that a GeoJSON layer covers;
    - `void`: no label, for the reason in the text.
    """
    text: str = ""
    colour: str = ""

    def __str__(self) -> str:
        return {
            "index": f"palette index {self.text} (colour {self.colour})",
            "bit": "the white of a 1-bit mask",
            "region": f"the region name {self.text!r}",
            "outside": "the area outside the regions",
        }.get(self.kind, f"{self.kind} {self.text}")


BIT = Mark("bit")
OUTSIDE = Mark("outside")
BEYOND = Mark("beyond")
UNNAMED = Mark("region", "region")
TRANSPARENT = Mark("void", "transparent")
NO_LABEL = Mark("void", "unlabelled")
UNCONFIRMED = Mark("void", "unconfirmed")
BYTES = tuple(Mark("value", str(value)) for value in range(256))


def colour_key(red: int, green: int, blue: int) -> str:
    """A colour as text. A grey is its level, so an id mask saved as RGB is still an id mask."""
    return str(red) if red == green == blue else f"#{red:02x}{green:02x}{blue:02x}"


@dataclass(frozen=True)
class MaskSurvey:
    """The marks in some masks. Surveys add up to the same result in any order."""

    examples: dict[Mark, str] = field(default_factory=dict)
    """For each mark, the first by name of the files that hold it."""
    blank: Counter[Mark] = field(default_factory=Counter)
    """How many masks hold nothing but `UNCONFIRMED`, or nothing but `BEYOND`."""

    @classmethod
    def of(cls, marks: list[Mark], name: str) -> "MaskSurvey":
        examples = dict.fromkeys(marks, name)
        if len(examples) == 1 and marks[0] in (UNCONFIRMED, BEYOND):
            return cls(examples, Counter(marks[:1]))
        return cls(examples)

    def __add__(self, other: "MaskSurvey") -> "MaskSurvey":
        examples = dict(self.examples)
        for mark, name in other.examples.items():
            examples[mark] = min(name, examples.get(mark, name))
        return MaskSurvey(examples, self.blank + other.blank if other.blank else self.blank)

    def marks(self, *kinds: str) -> list[Mark]:
        return sorted(mark for mark in self.examples if mark.kind in kinds)

    def notes(self) -> list[str]:
        """Lines for a run's summary, about masks that label nothing."""
        reasons = {
            UNCONFIRMED: "LabelMe files left out because nobody has ticked 'confirmed'",
            BEYOND: "scenes or tiles that the GeoJSON layer does not reach",
        }
        return [f"{text}: {self.blank[mark]}" for mark, text in reasons.items() if self.blank[mark]]
