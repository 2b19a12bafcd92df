from typing import Any

import click

from dask_structures.cli import options
from dask_structures.cli.output import report_run
from dask_structures.cli.plans import report_plan


@click.command()
@click.argument("source", metavar="IMAGES")
@click.argument("store", metavar="CORPUS.zarr")
@click.option("--masks", metavar="MASKS", help="Masks or regions to store with the images.")
@click.option(
    "--attribute", metavar="NAME", help="The property that names a GeoJSON layer's regions."
)
@options.selection_options
@options.sample_option
@options.dry_run_option
@options.moved_option
@options.timeout_option
@options.source_option
@options.store_option
@options.compute_options
def ingest(source: str, store: str, compute: options.Compute, **given: Any) -> None:
    """Decode images into a zarr corpus that xarray opens.

    This is optional: train and label read files too.
    """
    from dask_structures.api.corpus import Corpus
    from dask_structures.io.location import Location
    from dask_structures.io.opening import as_place
    from dask_structures.jobs.fill import RunOptions
    from dask_structures.jobs.ingest import plan_ingest
    from dask_structures.model.encoding import EncodingOptions

    root, drawn = (as_place(text, given["source_options"]) for text in (source, given["masks"]))
    corpus = Corpus(root, drawn, EncodingOptions(attribute=given["attribute"]), given["selection"])
    images = corpus.list_images()
    plan = plan_ingest(
        images,
        Location.of(store, given["store_options"]),
        corpus.list_masks(images),
        RunOptions(False, given["moved"], given["sample"], given["image_timeout"]),
    )
    if given["dry_run"]:
        return report_plan(plan)
    with compute.start(len(plan.todo), plan.may_crash):
        summary = plan.run("ingest")
    report_run("Ingested", summary, plan.store.place)
