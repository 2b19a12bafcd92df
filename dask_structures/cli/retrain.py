from typing import TYPE_CHECKING, Any

import click

from dask_structures.cli import options
from dask_structures.cli.output import images, printable

if TYPE_CHECKING:
    from dask_structures.io.run_record import RunRecord

EXIT_CODES = {"promoted": 0, "nothing new": 4, "rejected": 5, "held": 5}
_FAILURES_SHOWN = 5


@click.command()
@click.argument("job", metavar="JOB.toml")
@click.option("--record", metavar="FILE", help="Copy the run's JSON record here.")
@options.timeout_option
@options.source_option
@options.store_option
@options.compute_options
def retrain(job: str, compute: options.Compute, **given: Any) -> None:
    """Train on today's labels, and promote the model if it passes.

    Exits with 0 if it is promoted, 4 if there is nothing new, 5 if it is rejected or a rollback
    holds, and 1 if the run fails.
    """
    from dask_structures.api import retrain as api

    record = api.retrain(job, start=compute.start, **given)
    for line in _summary(record):
        click.echo(printable(line))
    if record.unreadable:
        click.echo(f"{images(len(record.unreadable))} failed, and had no say:", err=True)
    for name, reason in list(record.unreadable.items())[:_FAILURES_SHOWN]:
        click.echo(printable(f"  {name}: {reason}"), err=True)
    raise click.exceptions.Exit(EXIT_CODES[record.outcome])


def _summary(record: "RunRecord") -> list[str]:
    verdict = record.outcome.capitalize() + f" version {record.version}" * bool(record.version)
    if record.outcome != "promoted":
        verdict += f"; version {record.current} stays" if record.current else "; none is current"
    lines = [verdict, *(f"  {reason}" for reason in record.reasons)]
    if record.scores and record.metric:
        lines.append(f"  {record.metric} {record.scores[record.metric]:.4f} on the holdout")
        if best := record.best_earlier:
            lines[-1] += (
                f", against {best['scores'][record.metric]:.4f} of version {best['version']}"
            )
    words = {
        "training": "to train on",
        "holdout": "held out",
        "new": "new",
        "changed": "changed",
        "withdrawn": "withdrawn",
        "cached": "with cached features",
        "kept_apart": "left out as copies from the other side",
    }
    counts = [f"{n:,} {text}" for key, text in words.items() if (n := record.images.get(key))]
    return [*lines, f"  images: {', '.join(counts)}"]
