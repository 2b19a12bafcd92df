from typing import Any

import click

from dask_structures.cli import options
from dask_structures.cli.output import SOME_IMAGES_FAILED, images, printable

FORMATS = ("png", "overlay", "geotiff", "geojson", "coco", "labelme", "parquet", "csv")

min_area_option = click.option(
    "--min-area", type=click.IntRange(0), default=0, metavar="PIXELS", help="Drop smaller regions."
)
moved_source_option = click.option(
    "--source", metavar="SOURCE", help="The images, if they are not where they were labelled."
)
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace files that are edited, or not this model's export."
)


@click.command()
@click.argument("store", metavar="LABELS.zarr")
@click.argument("folder", metavar="DIR")
@click.option("--format", type=click.Choice(FORMATS), default="png", show_default=True)
@options.threshold_option
@options.class_option
@click.option(
    "--by",
    type=click.Choice(["share", "confidence"]),
    default="share",
    show_default=True,
    help="An image's score: its share of the class of interest, or its mean top probability.",
)
@click.option(
    "--min-score", type=click.FloatRange(0, 1), metavar="S", help="Only images that score so much."
)
@click.option(
    "--top", type=click.IntRange(1), metavar="N", help="Only the N images that score most."
)
@click.option(
    "--min-region-score",
    type=click.FloatRange(0, 1),
    default=0,
    metavar="P",
    help="Drop regions of a lower mean probability.",
)
@min_area_option
@click.option(
    "--longest-side",
    type=click.IntRange(1),
    default=4096,
    show_default=True,
    metavar="PIXELS",
    help="Shrink larger overlays.",
)
@moved_source_option
@overwrite_option
@options.unfinished_option
@options.source_option
@options.store_option
@options.compute_options
def export(
    store: str, folder: str, store_options: dict[str, Any], compute: options.Compute, **given: Any
) -> None:
    """Write labels as masks, overlays, regions or a table."""
    from dask_structures.io.location import Location
    from dask_structures.io.results import Snapshot
    from dask_structures.jobs import export as job

    labels = Snapshot.open(Location.of(store, store_options))
    only_table = given["format"] in ("parquet", "csv") and given["threshold"] is None
    with compute.start(0 if only_table else given["top"] or len(labels.table)):
        done = job.export(labels, Location.of(folder, store_options), **given)
    click.echo(printable(f"Exported {images(done.images)}: {done.path}"))
    report_unexported(done.failures)


def report_unexported(failures: list[tuple[str, str]]) -> None:
    if failures:
        click.echo(f"{images(len(failures))} could not be exported:", err=True)
        for name, reason in failures[:5]:
            click.echo(printable(f"  {name}: {reason}"), err=True)
        raise click.exceptions.Exit(SOME_IMAGES_FAILED)
