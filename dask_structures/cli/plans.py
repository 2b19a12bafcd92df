"""What `--dry-run` prints."""

from typing import TYPE_CHECKING

import click

from dask_structures.cli.output import images

if TYPE_CHECKING:
    from dask_structures.jobs.fill import Filling


def report_plan(plan: "Filling") -> None:
    from dask.utils import format_bytes, format_time

    from dask_structures.jobs.estimate import estimate

    to_read = format_bytes(int(plan.images.sizes[plan.todo].sum()))
    click.echo(f"{images(len(plan.images))}, {plan.done.sum():,} done already")
    click.echo(f"To do: {images(len(plan.todo))}, {to_read} to read")
    if found := estimate(plan):
        click.echo("Estimated from trying a few:")
        click.echo(f"  parts:             {found.parts:,}")
        click.echo(f"  time on one core:  {format_time(found.core_seconds)}")
        click.echo(f"  memory per worker: {format_bytes(found.worker_bytes)}")
        click.echo(f"  added to the store: {format_bytes(found.store_bytes)} before compression")
    elif len(plan.todo):
        click.echo("None of the few that were tried can be used.")
    click.echo("Nothing was written.")
