from typing import Any

import click

from dask_structures.cli import options
from dask_structures.cli.output import images


@click.command()
@click.argument("store")
@options.dry_run_option
@options.store_option
@options.compute_options
def prune(
    store: str, dry_run: bool, store_options: dict[str, Any], compute: options.Compute
) -> None:
    """Delete vanished images' results, and superseded ones.

    STORE is a label store, a corpus, a feature cache or a registry that no other job is using.
    A registry keeps all its versions.
    """
    from dask_structures.io.location import Location
    from dask_structures.io.registry import Registry, is_registry
    from dask_structures.jobs.prune import prune_store
    from dask_structures.jobs.prune_registry import prune_registry

    place = Location.of(store, store_options)
    with compute.start():
        if is_registry(place):
            pruned = prune_registry(Registry.open(place), dry_run)
        else:
            pruned = prune_store(place, dry_run)
    verb = "Would delete" if dry_run else "Deleted"
    click.echo(
        f"{verb} {pruned.parts:,} old parts; vanished from the source: {images(pruned.vanished)}"
    )
