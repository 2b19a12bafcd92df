"""The report's lists of images, which stay short however large the corpus."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
from markupsafe import escape

from dask_structures.io.table import FAILED, OK
from dask_structures.jobs.ranking import ImageRows
from dask_structures.report.facts import labelled_sites
from dask_structures.report.plot.style import commonest
from dask_structures.report.ranks import Ranking
from dask_structures.report.text import percent, shown

MOST_ROWS = 5000
_NAME_BYTES = 1_500_000
_MOST_REASONS = 20
_NAMES_PER_REASON = 25


class Failure(NamedTuple):
    reason: str
    total: int
    names: list[str]


class ImageTable(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, ...]]


def failures(images: ImageRows) -> list[Failure]:
    """The commonest reasons, each with its first images, and then all the others as one."""
    failed = images.column("status") == FAILED
    names, reasons = images.column("name")[failed], images.column("reason")[failed]
    groups, rest = [], np.ones(len(names), bool)
    for reason, total in Counter(reasons.tolist()).most_common(_MOST_REASONS):
        own = reasons == reason
        groups.append(Failure(reason, total, names[own][:_NAMES_PER_REASON].tolist()))
        rest &= ~own
    if rest.any():
        first = np.flatnonzero(rest)[:_NAMES_PER_REASON]
        listed = [f"{names[index]}: {reasons[index]}" for index in first]
        groups.append(Failure("other reasons", int(rest.sum()), listed))
    return groups


def image_table(
    images: ImageRows, classes: Sequence[str], rankings: Sequence[Ranking]
) -> ImageTable:
    """Every labelled image or, of too many, those that lead each ranking. The first orders them."""
    labelled = np.flatnonzero(images.column("status") == OK)
    leaders = zip_longest(*(ranking.top(MOST_ROWS) for ranking in rankings))
    wanted = dict.fromkeys(chain(*leaders, labelled[:MOST_ROWS].tolist()))
    chosen = np.array([at for at in wanted if at is not None][:MOST_ROWS], np.intp)
    names = images.column("name")
    lengths = np.cumsum([len(escape(shown(name)).encode()) for name in names[chosen]])
    chosen = np.sort(chosen[lengths <= _NAME_BYTES])
    chosen = chosen[np.argsort(-rankings[0].values[chosen], kind="stable")]

    shares = images.mean("share")[chosen]
    numbers = [(ranking.measure, ranking.values[chosen]) for ranking in rankings[1:]]
    numbers += [(classes[c], shares[:, c]) for c in commonest(labelled_sites(images.table))]
    sizes = [(side, map(str, images.column(side)[chosen])) for side in ("width", "height")]
    columns = [(title, map(percent, values.tolist())) for title, values in numbers]
    titles, cells = zip(("name", map(shown, names[chosen])), *columns, *sizes, strict=True)
    return ImageTable(list(titles), list(zip(*cells, strict=True)))
