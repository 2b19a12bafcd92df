"""`label`, and the store of results that it returns."""

import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dask_structures.api.corpus import as_corpus, log_failures
from dask_structures.api.datasets import labels_dataset
from dask_structures.io.location import Location
from dask_structures.io.model_lookup import DEFAULT_MODEL, Scale, adjusted, find_model
from dask_structures.io.mosaic import Mosaic
from dask_structures.io.opening import Place
from dask_structures.io.results import SiteReader, Snapshot
from dask_structures.io.table import FAILED, OK, Table
from dask_structures.jobs.fill import RunOptions, RunSummary
from dask_structures.jobs.label import plan_labelling
from dask_structures.jobs.ranking import ImageRows
from dask_structures.model.model import Sites
from dask_structures.model.threshold import Threshold

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_READ_AHEAD = 128


class LabelStore(Mapping[str, "xr.Dataset"]):
    """Each labelled image's Dataset, by name. A tiled image's is backed by Dask."""

    def __init__(self, snapshot: Snapshot, threshold: Threshold | None = None) -> None:
        self.snapshot, self.threshold = snapshot, threshold
        self._ahead: dict[int, Sites] = {}
        last = snapshot.attributes.get("summary")
        self.summary = RunSummary(**last) if last else None
        """What the run that gave this object, or else the last to finish, found and did."""

    @property
    def classes(self) -> tuple[str, ...]:
        return self.snapshot.classes

    @property
    def complete(self) -> bool:
        """False while a run is under way, after one was cut short, and for a sample."""
        return bool(self.snapshot.attributes["complete"])

    @cached_property
    def table(self) -> "pd.DataFrame":
        """One row per image, failed ones too: status, reason, size, class shares, confidence."""
        import pandas as pd

        return pd.DataFrame(ImageRows(self.snapshot.table).summary(self.classes)).set_index("name")

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each image that could not be labelled."""
        rows = self.snapshot.table.with_status(FAILED)
        return dict(zip(rows["name"], rows["reason"], strict=True))

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        found = self._find(name)
        return bool(found) and self._rows(found[:1])["status"][0] == OK

    def __getitem__(self, name: str) -> "xr.Dataset":
        if not (found := self._find(name)):
            raise KeyError(name)
        rows = self._rows(found)
        if rows["status"][0] != OK:
            raise KeyError(f"{name}: {rows['reason'][0] or 'it has left the source'}")
        if len(rows) == 1:
            label, probability = self._sites(found[0])
            probability = None if probability is None else probability.transpose(1, 2, 0)
        else:
            label, probability = self._tiled(self.snapshot.reader(self.threshold), rows)
        return labels_dataset(label, probability, rows.grid(0), self.classes, rows["model"][0])

    def __repr__(self) -> str:
        state = "" if self.complete else ", unfinished"
        return (
            f"<LabelStore at {self.snapshot.store.place}, of size {len(self):,}: "
            f"{', '.join(self.classes)}{state}>"
        )

    def _repr_html_(self) -> str:
        from dask_structures.report.displays import labels_html

        return labels_html(self)

    @cached_property
    def _names(self) -> list[str]:
        table = self.snapshot.table
        first = table.image_bounds()[:-1]
        return table["name"][first[table["status"][first] == OK]].tolist()

    def _find(self, name: object) -> range:
        return self.snapshot.table.find(name) if isinstance(name, str) else range(0)

    def _rows(self, rows: range) -> Table:
        return self.snapshot.table.take(slice(rows.start, rows.stop))

    def _sites(self, row: int) -> Sites:
        """Reads a small image's successors with it, at no more cost, for a loop to find."""
        ahead = self._ahead
        if (sites := ahead.pop(row, None)) is None:
            rows = self._rows(range(row, row + _READ_AHEAD))
            is_near = (rows["part"] == rows["part"][0]) & (rows["status"] == OK)
            near = np.flatnonzero(is_near & (rows["length"].cumsum() - rows["length"][0] < 1 << 18))
            read = self.snapshot.reader(self.threshold)(rows.take(near))
            ahead = dict(zip((row + near).tolist(), read, strict=True))
            sites, self._ahead = ahead.pop(row), ahead
        return sites

    def _tiled(self, read: SiteReader, rows: Table) -> tuple[Any, Any]:
        from dask_structures.jobs.lazy import lazy_mosaic

        shape, windows = rows.grid(0).shape, [rows.window(tile) for tile in range(len(rows))]
        read_labels = partial(_read_labels, self.snapshot.reader(self.threshold, False), rows)
        label = lazy_mosaic(Mosaic(shape, np.dtype(np.uint8), windows, read_labels))
        if not read.with_probability:
            return label, None
        layered, read_tile = (*shape, len(self.classes)), partial(_read_probability, read, rows)
        return label, lazy_mosaic(Mosaic(layered, np.dtype(np.float32), windows, read_tile))


def _read_labels(read: SiteReader, rows: Table, tile: int, window: Any) -> np.ndarray:
    return next(read(rows.take(slice(tile, tile + 1)))).label[window]


def _read_probability(read: SiteReader, rows: Table, tile: int, window: Any) -> np.ndarray:
    return read.store.read_rows(rows.take(slice(tile, tile + 1)), "probability")[0][window]


def open_labels(
    store: Place,
    *,
    threshold: float | None = None,
    class_name: str | int | None = None,
    storage_options: dict[str, Any] | None = None,
) -> LabelStore:
    """Open a label store as it is now.

    With a `threshold`, a site has `class_name` (of two classes, the second) where its stored
    probability is at least that.
    """
    snapshot = Snapshot.open(Location.of(store, storage_options))
    labels = LabelStore(snapshot, snapshot.threshold(threshold, class_name))
    if not labels.complete and not snapshot.attributes.get("sample"):
        warnings.warn(snapshot.notes(allow_unfinished=True)[-1], stacklevel=2)
    return labels


def as_labels(labels: LabelStore | Place, storage_options: Any = None) -> LabelStore:
    if isinstance(labels, LabelStore):
        return labels
    return LabelStore(Snapshot.open(Location.of(labels, storage_options)))


def label(
    source: Any,
    store: Place,
    model: Any = DEFAULT_MODEL,
    *,
    scale: Scale = None,
    intensity_range: tuple[float, float] | None = None,
    prior: bool = True,
    probabilities: bool | None = None,
    sample: int | None = None,
    relabel: bool = False,
    moved: bool = False,
    image_timeout: float = RunOptions.image_timeout,
    storage_options: dict[str, Any] | None = None,
) -> LabelStore:
    """Label a corpus's new, changed and failed images into a zarr store, and open that.

    `model` is a fitted classifier, a shipped name, a path or a registry. `storage_options` are
    the store's; give the source's to `open_images`. The rest are the command's options.
    """
    found = adjusted(find_model(model, storage_options), scale, intensity_range, prior)
    place, options = (
        Location.of(store, storage_options),
        RunOptions(relabel, moved, sample, image_timeout),
    )
    plan = plan_labelling(as_corpus(source).list_images(), place, found, options, probabilities)
    summary = plan.run("label")
    log_failures(summary)
    labels = as_labels(place)
    labels.summary = summary
    return labels
