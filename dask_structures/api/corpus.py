"""Images to train on or to label, and `ingest`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from dask_structures.errors import StructuresError
from dask_structures.io.images import Selection
from dask_structures.io.ingested import Ingested
from dask_structures.io.location import Location
from dask_structures.io.masks import Mask
from dask_structures.io.opening import Place, as_place, open_source, pair_masks
from dask_structures.io.sources import Images
from dask_structures.jobs.fill import RunOptions, RunSummary
from dask_structures.jobs.ingest import plan_ingest
from dask_structures.jobs.progress import log
from dask_structures.model.encoding import EncodingOptions

if TYPE_CHECKING:
    import xarray as xr


@dataclass(eq=False, repr=False)
class Corpus:
    """Images, and perhaps their masks. Nothing is decoded until a job needs it."""

    source: Any
    masks: Any = None
    encoding: EncodingOptions = field(default_factory=EncodingOptions)
    selection: Selection = field(default_factory=Selection)
    _listed: Images | None = None

    @property
    def names(self) -> list[str]:
        """The images' names, sorted, as of the last listing."""
        return (self._listed or self.list_images()).names

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        where = self.source if isinstance(self.source, Location) else "an array"
        masks = f", masks in {self.masks}" if isinstance(self.masks, Location) else ""
        return f"<Corpus of {len(self):,} images in {where}{masks}>"

    def _repr_html_(self) -> str:
        from dask_structures.report.displays import corpus_html

        return corpus_html(self, self._listed or self.list_images())

    def list_images(self) -> Images:
        """Every job lists anew, so that it sees files that have changed since the last."""
        self._listed = open_source(self.source, self.selection)
        return self._listed

    def list_masks(self, images: Images) -> list[Mask | None] | None:
        if self.masks is None:
            return images.own_masks()
        return pair_masks(self.masks, images.names, self.encoding.attribute)

    def to_datatree(self) -> "xr.DataTree":
        """An ingested corpus, lazily: one node of `pixels(image, y, x, channel)` for each size."""
        import xarray as xr

        from dask_structures.jobs.lazy import corpus_stacks

        images = self.list_images()
        if not isinstance(images, Ingested):
            raise StructuresError("only an ingested corpus opens in xarray: call ingest first")
        nodes: dict[str, xr.Dataset] = {}
        for header, names, pixels in corpus_stacks(images):
            size = "{1}x{0}".format(*header.size)
            attributes = header.georeference._asdict() if header.georeference else {}
            variable = ("image", "y", "x", "channel"), pixels, attributes
            name = f"{size}-{len(nodes)}" if size in nodes else size
            nodes[name] = xr.Dataset({"pixels": variable}, {"image": names})
        return xr.DataTree.from_dict(nodes)

    def to_xarray(self) -> "xr.DataArray":
        """An ingested corpus of one size, as a lazy `(image, y, x, channel)` array."""
        nodes = list(self.to_datatree().children.values())
        if len(nodes) != 1:
            raise StructuresError(f"the images have {len(nodes)} sizes or kinds: use to_datatree()")
        return nodes[0].to_dataset()["pixels"]


def as_corpus(source: Any, masks: Any = None, storage_options: Any = None) -> Corpus:
    if not isinstance(source, Corpus):
        source = Corpus(as_place(source, storage_options))
    return source if masks is None else replace(source, masks=as_place(masks, storage_options))


def open_images(
    source: Any,
    masks: Any = None,
    *,
    bands: Sequence[int] | None = None,
    page: int | None = None,
    storage_options: dict[str, Any] | None = None,
    **encoding: Any,
) -> Corpus:
    """List a folder, glob, image, text file of paths, URL, ingested corpus, or stack of images.

    `bands` and `page` count from 1. `classes`, `ignore`, `outside`, `attribute`, `complete_layer`
    and `palette_ids` say what the masks mean.
    """
    corpus = Corpus(
        as_place(source, storage_options),
        as_place(masks, storage_options),
        EncodingOptions.parse(**encoding),
        Selection(None if bands is None else tuple(bands), page),
    )
    corpus.list_images()
    return corpus


def ingest(
    source: Any,
    store: Place,
    masks: Any = None,
    *,
    sample: int | None = None,
    moved: bool = False,
    image_timeout: float = RunOptions.image_timeout,
    storage_options: dict[str, Any] | None = None,
) -> Corpus:
    """Decode new and changed images, with their masks, into a zarr corpus, and open that."""
    corpus, place = as_corpus(source, masks), Location.of(store, storage_options)
    images = corpus.list_images()
    options = RunOptions(moved=moved, sample=sample, image_timeout=image_timeout)
    log_failures(plan_ingest(images, place, corpus.list_masks(images), options).run("ingest"))
    return Corpus(place, encoding=corpus.encoding)


def log_failures(summary: RunSummary) -> None:
    if summary.failed:
        name, reason = summary.first_failures[0]
        log.warning(
            "%d of %d images failed, such as %s: %s", summary.failed, summary.images, name, reason
        )
