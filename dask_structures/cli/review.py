from typing import Any

import click

from dask_structures.cli import options
from dask_structures.cli.export import (
    min_area_option,
    moved_source_option,
    overwrite_option,
    report_unexported,
)
from dask_structures.cli.mask_options import mask_options
from dask_structures.cli.output import images, printable


@click.command()
@click.argument("store", metavar="LABELS.zarr")
@click.argument("folder", metavar="DIR")
@click.option(
    "--top",
    type=click.IntRange(1),
    default=50,
    show_default=True,
    metavar="N",
    help="How many images.",
)
@click.option(
    "--by",
    type=click.Choice(["uncertainty", "errors"]),
    help="Images without a mask that the model is least sure of, or masks that it disputes most.  "
    "[default: errors if there are --masks]",
)
@mask_options
@min_area_option
@moved_source_option
@overwrite_option
@options.unfinished_option
@options.source_option
@options.store_option
@options.compute_options
def review(
    store: str, folder: str, store_options: dict[str, Any], compute: options.Compute, **given: Any
) -> None:
    """Queue the images most worth labelling, for LabelMe."""
    from dask_structures.io.location import Location
    from dask_structures.io.results import Snapshot
    from dask_structures.jobs import review as job

    labels = Snapshot.open(Location.of(store, store_options))
    with compute.start(len(labels.table) if given["masks"] else given["top"]):
        queue = job.review(labels, Location.of(folder, store_options), **given)
    click.echo(printable(f"Queued {images(len(queue.names))} by {queue.by}: {queue.path}"))
    for name, score in zip(queue.names[:5], queue.scores, strict=False):
        click.echo(printable(f"  {score:.3f}  {name}"))
    if queue.names:
        click.echo(
            "Open the folder in LabelMe, correct each image, and tick 'confirmed' under Flags."
        )
        click.echo("Training leaves out the files that are not confirmed.")
    report_unexported(queue.failures)
