import json
from typing import Any

import click

from dask_structures.cli import options
from dask_structures.cli.mask_options import mask_options


@click.command()
@click.argument("store", metavar="LABELS.zarr")
@mask_options
@click.option(
    "--json", "as_json", is_flag=True, help="Print JSON, with curves and scores per image."
)
@click.option(
    "--detection",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.7213,
    show_default=True,
    metavar="RATE",
    help="The recall at which to count false positives.",
)
@options.threshold_option
@options.class_option
@options.unfinished_option
@options.source_option
@options.store_option
@options.compute_options
def evaluate(
    store: str,
    masks: str | None,
    as_json: bool,
    source_options: dict[str, Any],
    store_options: dict[str, Any],
    compute: options.Compute,
    **given: Any,
) -> None:
    """Score labels against masks."""
    if masks is None:
        raise click.UsageError("Missing option '--masks'.")
    from dask_structures.api import evaluation
    from dask_structures.api.labels import as_labels

    labels = as_labels(store, store_options)
    with compute.start(len(labels)):
        result = evaluation.evaluate(labels, masks, storage_options=source_options, **given)
    click.echo(json.dumps(result.to_dict()) if as_json else repr(result))
