import random

import pytest

from dask_structures.jobs.contents import Content
from dask_structures.jobs.holdout import Split


def pictures(side):
    return {content.pixels for content in side.values()}


@pytest.mark.parametrize("seed", range(10))
def test_no_picture_is_ever_on_both_sides(seed):
    """Whatever is added, withdrawn, copied or brought back, and however the job changes."""
    draw, split, trained, held = random.Random(seed), Split(), set(), set()

    def some_files():
        return {
            f"{draw.randrange(80)}.jpg": Content(f"{draw.randrange(200)}", "") for _ in range(30)
        }

    for _ in range(20):
        if draw.random() < 0.7:
            split = split.with_share(some_files(), draw.uniform(0.05, 0.9))
        else:
            split = split.with_own_set(some_files(), some_files())
        trained |= pictures(split.training)
        held |= pictures(split.holdout)
    assert trained and held and not trained & held


def test_the_holdout_keeps_its_share_as_data_grow():
    split = Split()
    for count, held in (2, 1), (10, 2), (50, 10), (200, 40):
        split = split.with_share({f"{n}.jpg": Content(f"{n}", "") for n in range(count)}, 0.2)
        assert (len(split.training), len(split.holdout)) == (count - held, held)


def test_a_file_that_is_saved_again_keeps_its_side():
    first = Split().with_share({f"{n}.jpg": Content(f"{n}", "") for n in range(20)}, 0.3)
    second = first.with_share({f"{n}.png": Content(f"{-n - 1}", "") for n in range(20)}, 0.5)
    assert list(second.holdout) == [name.replace("jpg", "png") for name in first.holdout]
