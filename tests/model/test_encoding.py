import json

import numpy as np
import pytest

from dask_structures.errors import StructuresError
from dask_structures.model import serial
from dask_structures.model.encoding import Encoding, EncodingOptions, MaskSurvey, settle_encoding
from dask_structures.model.marks import BEYOND, BIT, OUTSIDE, UNCONFIRMED, UNNAMED, Mark

parse = EncodingOptions.parse
SHIPPED = Encoding.of_ids(("natural", "man-made"))


def mark(thing):
    if isinstance(thing, Mark):
        return thing
    kind = "value" if isinstance(thing, int) else "colour" if thing[0] == "#" else "region"
    return Mark(kind, str(thing))


def survey(*things, name="a.png"):
    return MaskSurvey.of([mark(thing) for thing in things], name)


def ids(encoding, *things):
    encoding.check(survey(*things))
    return [encoding.class_of(mark(thing), "a.png") for thing in things]


@pytest.mark.parametrize(
    ("things", "options", "classes", "expected"),
    [
        ((0, 1, 255), {}, ("natural", "man-made"), [0, 1, 255]),
        ((0, 255), {}, ("natural", "man-made"), [0, 1]),
        ((0, BIT), {}, ("natural", "man-made"), [0, 1]),
        ((0, BIT, 255), {}, ("natural", "man-made"), [0, 1, 1]),
        ((0, 255), {"classes": "sea,ship"}, ("sea", "ship"), [0, 1]),
        ((0, 1, 2), {}, ("0", "1", "2"), [0, 1, 2]),
        ((0, 1, 2), {"ignore": 0}, ("1", "2"), [255, 0, 1]),
        ((0, 1, 2), {"classes": ["a", "b"], "ignore": "0"}, ("a", "b"), [255, 0, 1]),
        (
            (0, 4, 5, 6, 7, 255),
            {"classes": "rest=0-4+6, house=5", "ignore": "7"},
            ("rest", "house"),
            [0, 0, 1, 0, 255, 255],
        ),
        (
            ("#3c1098", 155, Mark("index", "0", "#8429f6")),
            {"classes": "land=(132, 41, 246),house=#3C1098", "ignore": "rgb(155,155,155)"},
            ("land", "house"),
            [1, 255, 0],
        ),
        ((OUTSIDE, "road", "house"), {}, ("background", "house", "road"), [0, 2, 1]),
        ((OUTSIDE, "road", "house"), {"outside": "ignore"}, ("house", "road"), [255, 1, 0]),
        ((OUTSIDE, "house"), {"outside": "wild"}, ("wild", "house"), [0, 1]),
        (
            (OUTSIDE, "house"),
            {"classes": "house,wild", "outside": "wild"},
            ("house", "wild"),
            [1, 0],
        ),
        ((OUTSIDE, "hut", "barn"), {"classes": "b=hut+barn"}, ("background", "b"), [0, 1, 1]),
        ((OUTSIDE, BEYOND, UNNAMED), {"classes": "wild,house"}, ("wild", "house"), [0, 255, 1]),
        ((BEYOND, UNNAMED), {"complete_layer": True}, ("background", "region"), [0, 1]),
        ((0, 1, OUTSIDE, "roof"), {"classes": "wild,roof"}, ("wild", "roof"), [0, 1, 0, 1]),
        ((Mark("outside", "wild"), "house"), {}, ("wild", "house"), [0, 1]),
        ((Mark("outside", "wild"), OUTSIDE, "house"), {}, ("wild", "house"), [0, 0, 1]),
    ],
)
def test_settling(things, options, classes, expected):
    encoding = settle_encoding(survey(*things), parse(**options), ("natural", "man-made"))
    assert encoding.classes == classes
    assert ids(encoding, *things) == expected
    stored = serial.decode(json.loads(json.dumps(serial.encode(encoding, {}))), {})
    assert stored == encoding
    assert ids(stored.reused(parse()), *things) == expected
    assert ids(stored.reused(parse(**options)), *things) == expected


@pytest.mark.parametrize(
    ("things", "options", "message"),
    [
        ((0, 2), {}, "class 1 has no examples"),
        ((0,), {}, "second class has no examples"),
        ((255,), {}, "label nothing"),
        ((UNCONFIRMED,), {}, "ticked 'confirmed': 1"),
        ((0, 1), {"classes": "a,b,c"}, "'c' has no examples"),
        ((0, 1, 2), {"classes": "a,b"}, "value 2 is none of the classes"),
        ((0, "#ff0000"), {}, "in colour"),
        ((0, "#ff0000", 255), {"classes": "a=0,b=#ff0000"}, "value 255 is none"),
        ((0, 1, 255, BIT), {}, "may mean 1 or 255"),
        ((OUTSIDE, "Roof", "roof"), {}, "named both"),
        ((OUTSIDE, "roof", "rooof"), {"classes": "wild,roof"}, "'rooof' is none"),
        ((OUTSIDE, "roof"), {"classes": "roof,road"}, "'road' has no examples"),
        ((0, 1, OUTSIDE, "roof"), {}, "other masks hold numbers"),
        ((BEYOND, UNNAMED), {}, "--complete-layer"),
        ((Mark("index", "0", "#ff0000"), Mark("index", "0", "#00ff00")), {}, "--palette-ids"),
    ],
)
def test_doubt_stops_training_and_names_a_file(things, options, message):
    with pytest.raises(StructuresError, match=message) as caught:
        settle_encoding(survey(*things), parse(**options))
    assert "a.png" in str(caught.value) and "\n" not in str(caught.value)


def test_a_zero_one_model_stops_at_zero_255_masks_until_told():
    with pytest.raises(StructuresError, match="natural=0,man-made=255 or --ignore 255"):
        ids(SHIPPED.reused(parse()), 0, 255)
    assert ids(SHIPPED.reused(parse("natural=0,man-made=255")), 0, 255) == [0, 1]
    assert ids(SHIPPED.reused(parse(ignore=255)), 0, 255) == [0, 255]
    assert ids(SHIPPED, 0, 1, 255) == [0, 1, 255]


def test_a_zero_255_model_stops_at_ids():
    encoding = settle_encoding(survey(0, 255), parse())
    assert ids(encoding, 0, BIT) == [0, 1]
    with pytest.raises(StructuresError, match="value 1 is none"):
        ids(encoding, 0, 1, 255)


def test_classes_are_matched_by_name():
    assert ids(SHIPPED.reused(parse("man-made,natural")), 0, 1) == [1, 0]
    assert ids(SHIPPED, OUTSIDE, "man-made", UNNAMED) == [0, 1, 1]
    assert ids(SHIPPED.reused(parse("man-made=roof")), OUTSIDE, "roof") == [0, 1]
    assert ids(Encoding.of_ids(("0", "1")).reused(parse("sea=3,ship=4")), 3, 4) == [0, 1]
    with pytest.raises(StructuresError, match="no class 'ship'"):
        SHIPPED.reused(parse("natural,ship"))


def test_the_outside_is_not_guessed_for_a_model_that_never_saw_one():
    with pytest.raises(StructuresError, match="--outside"):
        ids(SHIPPED, OUTSIDE, "natural")
    with pytest.raises(StructuresError, match="--outside"):
        ids(Encoding.of_ids(("sky", "road", "house")), OUTSIDE, "house")


def test_a_palette_that_was_renumbered_since_training_is_noticed():
    red, green = Mark("index", "0", "#ff0000"), Mark("index", "1", "#00ff00")
    encoding = settle_encoding(survey(red, green), parse())
    swapped = Mark("index", "0", "#00ff00")
    with pytest.raises(StructuresError, match="in the training masks"):
        ids(encoding.reused(parse()), swapped)
    assert ids(encoding.reused(parse(palette_ids=True)), swapped) == [0]


def test_python_values_and_text_say_the_same():
    classes = {"a": [range(5), np.uint8(6)], "b": (60, 16, 152), "c": "flat roof"}
    assert parse(classes, [7, "#9b9b9b"]) == parse("a=0-4+6,b=#3c1098,c=flat roof", "7,155")


@pytest.mark.parametrize("classes", ["a,a", "a,,b", "a=1,b=1", "a=", "a=4-1", "a=(1,2,300)"])
def test_bad_options_are_refused(classes):
    with pytest.raises(StructuresError):
        parse(classes)


def test_surveys_add_up_in_any_order():
    parts = [survey(0, name="b"), survey(0, 1, name="a"), survey(BEYOND), survey(BEYOND)]
    total = sum(parts, MaskSurvey())
    assert total == sum(reversed(parts), MaskSurvey())
    assert total.examples[mark(0)] == "a" and total.blank == {BEYOND: 2}


def test_description():
    encoding = settle_encoding(survey(*range(8)), parse("natural=0-4+6,man-made=5", 7))
    assert encoding.describe() == "natural = 0-4, 6; man-made = 5; ignored = 7, 255"
