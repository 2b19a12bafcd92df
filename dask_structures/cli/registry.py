import json
from dataclasses import asdict
from typing import Any

import click

from dask_structures.cli import options

_registry_argument = click.argument("place", metavar="REGISTRY")


def _open(place: str, store_options: dict[str, Any]) -> Any:
    from dask_structures.io.location import Location
    from dask_structures.io.registry import Registry

    return Registry.open(Location.of(place, store_options))


@click.group()
def registry() -> None:
    """List the versions that retrain has made, or roll back."""


@registry.command("list")
@_registry_argument
@click.option("--json", "as_json", is_flag=True, help="Print settings and all scores, as JSON.")
@options.store_option
def list_versions(place: str, as_json: bool, store_options: dict[str, Any]) -> None:
    """List the versions, each with its score on the holdout of its day."""
    history = _open(place, store_options).history()
    if as_json:
        versions = [asdict(v) | {"state": history.state(v)} for v in history.versions]
        current = history.current and history.current.number
        listing = {"current": current, "held": history.held, "versions": versions}
        return click.echo(json.dumps(listing, indent=1))
    rows = [["version", "state", "made", "model", "training", "holdout", "score"]]
    for version in history.versions:
        metric = version.settings["gate"]["metric"]
        cells = [version.number, history.state(version), version.time, version.model]
        cells += [version.data["training"], version.data["holdout"]]
        rows.append([*map(str, cells), f"{version.scores[metric]:.4f} {metric}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@registry.command()
@_registry_argument
@click.argument("version", type=int, required=False)
@options.store_option
def rollback(place: str, version: int | None, store_options: dict[str, Any]) -> None:
    """Make VERSION current, or else the one before, and hold it until released."""
    held = _open(place, store_options).rollback(version)
    click.echo(f"Version {held.number} is current, and held until `registry release`")


@registry.command()
@_registry_argument
@options.store_option
def release(place: str, store_options: dict[str, Any]) -> None:
    """End a rollback's hold, so that retrain may promote again."""
    current = _open(place, store_options).release()
    click.echo(f"Version {current.number} is current, until retrain promotes another")
