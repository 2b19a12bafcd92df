from typing import Any

import click

from dask_structures.cli import options
from dask_structures.cli.export import moved_source_option
from dask_structures.cli.mask_options import mask_options
from dask_structures.cli.output import printable


@click.command()
@click.argument("store", metavar="LABELS.zarr")
@click.argument("file", metavar="REPORT.html")
@mask_options
@options.threshold_option
@options.class_option
@moved_source_option
@click.option("--overwrite", is_flag=True, help="Replace a file that is not such a report.")
@options.unfinished_option
@options.source_option
@options.store_option
@options.compute_options
def report(
    store: str, file: str, store_options: dict[str, Any], compute: options.Compute, **given: Any
) -> None:
    """Write one HTML page of counts, galleries, a table and, with masks, scores."""
    from dask_structures.api.labels import as_labels
    from dask_structures.report.page import write_report

    labels = as_labels(store, store_options)
    with compute.start(len(labels) if given["masks"] else 0):
        path = write_report(labels, file, storage_options=store_options, **given)
    click.echo(printable(f"Wrote the report: {path}"))
